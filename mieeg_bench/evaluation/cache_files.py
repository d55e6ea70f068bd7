"""Files of the trial cache. Each ends in its checksum, which NumPy's reader never reaches."""

import json
import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from mieeg_bench.files import atomic

log = logging.getLogger(__name__)

_CHECKSUM = 4  # bytes
_CHUNK = 2**22


def save(path: Path, content: np.ndarray | dict[str, Any]) -> None:
    with atomic(path) as partial:
        if isinstance(content, np.ndarray):
            np.save(partial, np.ascontiguousarray(content))
        else:
            partial.write_text(json.dumps(content), encoding="utf-8")
        checksum = _checksum(partial, partial.stat().st_size)
        with partial.open("ab") as file:
            file.write(checksum)


def load_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()[:-_CHECKSUM])


def is_whole(path: Path) -> bool:
    """Tell whether a file exists as it was saved. A damaged one is named and removed."""
    if not path.exists():
        return False
    if (size := path.stat().st_size - _CHECKSUM) > 0:
        with path.open("rb") as file:
            file.seek(size)
            if file.read() == _checksum(path, size):
                return True
    discard(path)
    return False


def discard(path: Path) -> None:
    log.warning("The cached file %s is damaged. It is made again.", path)
    path.unlink(missing_ok=True)


def _checksum(path: Path, size: int) -> bytes:
    total = 0
    with path.open("rb") as file:
        for start in range(0, size, _CHUNK):
            total = zlib.crc32(file.read(min(_CHUNK, size - start)), total)
    return total.to_bytes(_CHECKSUM)
