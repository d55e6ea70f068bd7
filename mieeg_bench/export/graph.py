"""From a function of one input to an ONNX file that takes a batch, and running it."""

import json
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper

from mieeg_bench import __version__
from mieeg_bench.export.eigen import TRANSLATIONS
from mieeg_bench.export.linear import Step

_OPSET = 20


def to_onnx(step: Step, shape: tuple[int, int], metadata: dict[str, Any]) -> bytes:
    """Return the file that applies `step`, from `shape` to (classes,), to each input of a batch."""
    model = _traced(step, shape)
    # Many networks fix the batch's size when they are traced. A loop over it suits them all.
    scan = helper.make_node("Scan", ["eeg"], ["probabilities"], body=model.graph, num_scan_inputs=1)
    sizes = {"eeg": shape, "probabilities": [len(metadata["classes"])]}
    eeg, probabilities = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *size])
        for name, size in sizes.items()
    )
    model.graph.CopyFrom(helper.make_graph([scan], "decoder", [eeg], [probabilities]))
    _drop_notes(model)
    model.producer_name, model.producer_version = "mieeg-bench", __version__
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model.SerializeToString()


def run(content: bytes, eeg: np.ndarray) -> np.ndarray:
    """Return a file's probabilities for a batch."""
    onnxruntime.disable_telemetry_events()  # if it started before our switch was set
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    return session.run(None, {"eeg": eeg})[0]


def _traced(step: Step, shape: tuple[int, int]) -> onnx.ModelProto:
    module = torch.nn.Module().eval()
    module.forward = lambda eeg: step(eeg)
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the exporter remarks on its own workings
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                module,
                (torch.ones(shape),),
                opset_version=_OPSET,
                custom_translation_table=TRANSLATIONS,
                verbose=False,
            )
    finally:
        logging.disable(disabled)
    assert program is not None
    return program.model_proto


def _drop_notes(message: Any) -> None:
    """The exporter notes each node's stack trace, with this computer's paths."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                _drop_notes(part)
