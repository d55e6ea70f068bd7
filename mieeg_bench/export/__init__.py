"""A saved decoder as one ONNX file, from unfiltered microvolts to probabilities."""

import os

# onnxruntime reads this as it starts, and otherwise reports to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
