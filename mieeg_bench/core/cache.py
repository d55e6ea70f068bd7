"""The cache's folder. Each file in it is named by a digest and sealed with a checksum."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from mieeg_bench.core.files import PARTIAL, atomic, is_sealed, read_sealed, seal, write_sealed

log = logging.getLogger(__name__)

_CACHED = re.compile(f"[0-9a-f]{{24}}[.-]|{re.escape(PARTIAL)}")


def cache_folder() -> Path:
    """Return the cache. It is a subfolder, so that clearing it never touches a user's files."""
    chosen = os.environ.get("MIEEG_BENCH_CACHE")
    parent = Path(chosen).expanduser() if chosen else user_cache_path("mieeg-bench")
    return parent.absolute() / "mieeg-trials"


def cached_files() -> list[Path]:
    """Return the files that this package has put into the cache."""
    return sorted(p for p in cache_folder().glob("*") if _CACHED.match(p.name) and p.is_file())


def save(path: Path, content: Any) -> None:
    """Write an array, or what JSON can hold."""
    if not isinstance(content, np.ndarray):
        return write_sealed(path, json.dumps(content).encode())
    with atomic(path) as partial:
        np.save(partial, np.ascontiguousarray(content))
        seal(partial)


def save_rows(path: Path, n_rows: int, rows: Iterator[np.ndarray]) -> None:
    """Write an array row by row, so that it is never in memory."""
    first = next(rows)
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (n_rows, *first.shape)}
    with atomic(path) as partial:
        with partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(row.tobytes() for row in chain([first], rows))
        seal(partial)


def load_json(path: Path) -> Any:
    """Return None for a file that is absent or damaged."""
    return json.loads(read_sealed(path) or b"null") if is_whole(path) else None


def is_whole(path: Path) -> bool:
    """Tell whether a file exists as it was saved. A damaged one is named and removed."""
    if is_sealed(path):
        mark_used(path)
        return True
    if path.exists():
        log.warning("The cached file %s is damaged. It is made again.", path)
        path.unlink(missing_ok=True)
    return False


def mark_used(path: Path) -> None:
    """Make a file the last to be dropped. Systems seldom keep the time of reading, so set that of
    writing. No run notices, since the cache is not watched."""
    with suppress(OSError):  # it is another user's
        os.utime(path)


def format_bytes(size: float) -> str:
    """Return a size in MB, or in GB from 1 GB."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
