"""Writing files so that a crash or a full disk never leaves half of one."""

import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial-"
_SEAL, _CHUNK = 4, 2**22  # bytes
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)[=+\-@\t\r]")  # a negative number is none


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or a folder, and give it the name `path` once complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        for written in partial.iterdir() if partial.is_dir() else [partial]:
            with written.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Delete a file or a folder if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def checksum(path: Path) -> str | None:
    """Return the SHA-256 of a file, or None if there is none to read."""
    try:
        if path.exists() and not path.is_file():  # reading a pipe would never end
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def seal(path: Path) -> None:
    """Append the checksum of a file's content. NumPy's reader never reaches it."""
    crc = _crc(path, path.stat().st_size)
    with path.open("ab") as file:
        file.write(crc)


def is_sealed(path: Path) -> bool:
    if not path.exists() or (size := path.stat().st_size - _SEAL) <= 0:
        return False
    with path.open("rb") as file:
        file.seek(size)
        return file.read() == _crc(path, size)


def _crc(path: Path, size: int) -> bytes:
    total = 0
    with path.open("rb") as file:
        for start in range(0, size, _CHUNK):
            total = zlib.crc32(file.read(min(_CHUNK, size - start)), total)
    return total.to_bytes(_SEAL)


def write_sealed(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)
        seal(partial)


def read_sealed(path: Path) -> bytes | None:
    """Return the content that `write_sealed` got, or None if the file is absent or damaged."""
    return path.read_bytes()[:-_SEAL] if is_sealed(path) else None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    with atomic(path) as partial:
        for_spreadsheets(table).to_csv(partial, index=False)


def for_spreadsheets(table: "pd.DataFrame") -> "pd.DataFrame":
    """Give text that a spreadsheet would run as a formula a leading apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    return table.map(as_text).rename(columns=as_text)
