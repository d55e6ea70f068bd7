"""Noticing a fold's files that are empty, cut or overwritten."""

import json
from collections.abc import Collection
from pathlib import Path

from mieeg_bench.core.files import checksum, checksums
from mieeg_bench.errors import InputError
from mieeg_bench.store.migrations import opens

CHECKSUMS = "checksums.json"
TABLES = ("record.json", "predictions.parquet", "calibration.parquet")
MODELS = ("network.safetensors", "steps.skops")


class DamagedFile(InputError):
    """A stored file is not as it was written."""

    def __init__(self, path: Path, cure: str = "") -> None:
        super().__init__(f"{path} is damaged. Run the study again, which makes it anew.{cure}")


def write_checksums(fold: Path) -> None:
    """List the checksums of a fold's files beside them."""
    (fold / CHECKSUMS).write_text(json.dumps(checksums(fold, (*TABLES, *MODELS))), encoding="utf-8")


def damaged_file(fold: Path, names: Collection[str] = (*TABLES, *MODELS)) -> Path | None:
    """Return the first of these files that is not as it was written."""
    try:
        stored = dict(json.loads((fold / CHECKSUMS).read_bytes()))
    except FileNotFoundError:  # a fold from before there were checksums
        return next((fold / name for name in names if not opens(fold / name)), None)
    except (ValueError, TypeError):
        return fold / CHECKSUMS
    changed = (name for name in names if name in stored and checksum(fold / name) != stored[name])
    return next((fold / name for name in changed), None)
