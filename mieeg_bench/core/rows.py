"""Reading the rows of an array that lies in memory or in a file, or is computed as it is read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

_MAPPED_AT_ONCE = 256  # rows. What was read of a file counts as memory until it is closed


class ComputedRows(Protocol):
    """Trials that would take too much room as an array."""

    @property
    def file(self) -> Path | np.ndarray:
        """What they keep instead."""

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the trials at these positions."""


Rows = Path | np.ndarray | ComputedRows


def opened(array: Rows) -> Any:
    """Return a plain array, which maps a file, or else the computed rows as they are."""
    found = np.load(array, "r") if isinstance(array, Path) else array
    return np.asarray(found) if isinstance(found, np.ndarray) else found


def file_of(array: Rows) -> Path | np.ndarray:
    """Return the file that is the array's own, or an array if it has none."""
    return array if isinstance(array, Path | np.ndarray) else array.file


def read_rows(array: Rows, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield these rows, which must not be changed."""
    for start in range(0, len(rows), _MAPPED_AT_ONCE):
        some, source = rows[start : start + _MAPPED_AT_ONCE], opened(array)
        yield from (
            map(source.__getitem__, some) if isinstance(source, np.ndarray) else source.read(some)
        )
