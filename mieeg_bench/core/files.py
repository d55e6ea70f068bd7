"""Writing files so that a crash never leaves half of one, and telling later that they are whole.

Every checksum is the SHA-256 that `checksum` gives. A folder lists those of its files, and a file
that stands alone is sealed: it ends in its own.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial-"
_SEAL, _CHUNK = 32, 2**20  # bytes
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


def checksum(content: Path | bytes) -> str | None:
    """Return the SHA-256 of bytes or of a file, or None if there is no file to read."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    try:
        if content.exists() and not content.is_file():  # reading a pipe would never end
            return None
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str | None]:
    """Return the checksum of each of these files that the folder has."""
    return {name: checksum(folder / name) for name in names if (folder / name).is_file()}


def seal(path: Path) -> None:
    """Append the checksum of a file's content. NumPy's reader never reaches it."""
    with path.open("rb+") as file:
        file.write(hashlib.file_digest(file, "sha256").digest())


def is_sealed(path: Path) -> bool:
    """Tell whether a file is as `seal` left it."""
    if not path.exists():
        return False
    total, size = hashlib.sha256(), path.stat().st_size - _SEAL
    with path.open("rb") as file:
        for start in range(0, size, _CHUNK):
            total.update(file.read(min(_CHUNK, size - start)))
        return file.read() == total.digest()


def write_sealed(path: Path, content: bytes) -> None:
    """Write bytes with their checksum."""
    with atomic(path) as partial:
        partial.write_bytes(content)
        seal(partial)


def read_sealed(path: Path) -> bytes | None:
    """Return the content that `write_sealed` got, or None if the file is absent or damaged."""
    return path.read_bytes()[:-_SEAL] if is_sealed(path) else None


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, whole or not at all."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table that a spreadsheet can open safely, whole or not at all."""
    with atomic(path) as partial:
        for_spreadsheets(table).to_csv(partial, index=False)


def for_spreadsheets(table: "pd.DataFrame") -> "pd.DataFrame":
    """Give text that a spreadsheet would run as a formula a leading apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    return table.map(as_text).rename(columns=as_text)
