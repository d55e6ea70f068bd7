"""Numba's compiler, with a cache on disk wherever one can be written."""

import logging
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numba import njit

log = logging.getLogger(__name__)

_VERSION = (
    f"{crc32(b''.join(map(Path.read_bytes, sorted(Path(__file__).parent.glob('*.py'))))):08x}"
)

Array = np.ndarray


def compiled(function: Any) -> Any:
    """Compile on first use. Sums may be taken in any order."""
    # Numba notices a change to the function's own file, but not to one that it calls into. The
    # name is part of the cache file's, so any change in this folder gives a new one.
    function.__qualname__ += f"_{_VERSION}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    try:
        kernel = njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written
        return njit(**options)(function)
    _remove_unusable(Path(kernel.stats.cache_path))
    return kernel


@cache
def _remove_unusable(folder: Path) -> None:
    """Numba would keep the files of other versions for ever, and fail on one that was cut short."""
    for file in folder.glob("*.nb[ic]"):
        with suppress(OSError):  # another process was first
            if _VERSION not in file.name:
                file.unlink()
            elif not file.read_bytes().endswith(pickle.STOP):
                log.warning("The compiled file %s is damaged. It is made again.", file)
                file.unlink()
