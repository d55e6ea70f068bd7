"""Benchmark motor-imagery EEG decoders with MOABB."""

import warnings
from importlib import import_module
from typing import Any

__version__ = "0.2.0"
__all__ = [
    "adapt_decoder", "compare_runs", "export_decoder", "get_pipeline", "inspect_data",
    "load_decoder", "load_report", "run_study", "train_decoder", "with_channels",
]  # fmt: skip

# braindecode loads this montage on import. pyproject.toml keeps out the MNE that removes it.
warnings.filterwarnings("ignore", "Montage name 'standard_1020'", FutureWarning)

_MODULES = {
    "adapt_decoder": "decoder.adapting",
    "compare_runs": "report.compare",
    "export_decoder": "export.exporting",
    "get_pipeline": "study.pipelines",
    "load_report": "report",
    "with_channels": "core.inputs",
    "inspect_data": "inspection",
    "load_decoder": "decoder.predicting",
    "run_study": "run",
    "train_decoder": "decoder.training",
}


def __getattr__(name: str) -> Any:
    # Imported late: they bring in torch and MOABB, which `--help` should not wait for.
    if name in _MODULES:
        return getattr(import_module(f"mieeg_bench.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
