"""Noticing a fold's files that are empty, cut or overwritten."""

import json
from collections.abc import Callable, Collection
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pyarrow
from pyarrow import parquet
from safetensors import SafetensorError, safe_open

from mieeg_bench.core.files import checksum
from mieeg_bench.errors import InputError
from mieeg_bench.store.records import FoldRecord

CHECKSUMS = "checksums.json"
TABLES = ("record.json", "predictions.parquet", "calibration.parquet")
MODELS = ("network.safetensors", "steps.skops")


class DamagedFile(InputError):
    def __init__(self, path: Path, cure: str = "") -> None:
        super().__init__(f"{path} is damaged. Run the study again, which makes it anew.{cure}")


def write_checksums(fold: Path) -> None:
    found = {name: checksum(fold / name) for name in (*TABLES, *MODELS) if (fold / name).exists()}
    (fold / CHECKSUMS).write_text(json.dumps(found), encoding="utf-8")


def damaged_file(fold: Path, names: Collection[str] = (*TABLES, *MODELS)) -> Path | None:
    """Return the first of these files that is not as it was written."""
    try:
        stored = dict(json.loads((fold / CHECKSUMS).read_bytes()))
    except FileNotFoundError:  # a fold from before there were checksums
        return next((fold / name for name in names if not _opens(fold / name)), None)
    except (ValueError, TypeError):
        return fold / CHECKSUMS
    changed = (name for name in names if name in stored and checksum(fold / name) != stored[name])
    return next((fold / name for name in changed), None)


_READERS: dict[str, Callable[[Path], object]] = {
    ".json": lambda path: FoldRecord.model_validate_json(path.read_bytes()),
    ".parquet": lambda path: parquet.ParquetFile(path).read(use_threads=False),
    ".skops": ZipFile,
    ".safetensors": lambda path: safe_open(path, "numpy"),
}


def _opens(path: Path) -> bool:
    if not path.exists():
        return path.name not in ("record.json", "predictions.parquet")
    try:
        _READERS[path.suffix](path)
    except (ValueError, OSError, pyarrow.ArrowException, BadZipFile, SafetensorError):
        return False
    return True
