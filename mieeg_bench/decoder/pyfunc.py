"""What makes a decoder's folder an MLflow model. Saved models name this module, so it stays.

MLflow itself is not imported, so its telemetry never starts on our account.
"""

import platform
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

MLMODEL = "MLmodel"
# MLflow passes on only those keys of `model_config` that the file lists.
_OPTIONS: dict[str, Any] = {
    "events": [],
    "offset": None,
    "bad_channels": [],
    "unit": None,
    "trusted": [],
}


def write_mlmodel(folder: Path) -> None:
    """Write the file that tells MLflow to open the folder with `_load_pyfunc`."""
    flavor = {
        "loader_module": __name__,
        "python_version": platform.python_version(),
        "config": _OPTIONS,
    }
    text = yaml.safe_dump({"flavors": {"python_function": flavor}})
    (folder / MLMODEL).write_text(text, encoding="utf-8")


class _Model:
    def __init__(self, folder: str, trusted: list[str], **options: Any) -> None:
        self.decoder = import_module("mieeg_bench").load_decoder(folder, trusted)
        self.options = options

    def predict(self, data: Any) -> Any:
        """Take what `Decoder.predict` does, or a frame with paths in its column `recording`."""
        if "recording" in getattr(data, "columns", ()):
            data = data["recording"].tolist()
        return self.decoder.predict(data, **self.options)


def _load_pyfunc(folder: str, model_config: Mapping[str, Any] | None = None) -> _Model:
    return _Model(folder, **_OPTIONS | dict(model_config or {}))
