"""Writing files so that a crash or a full disk never leaves half of one."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial-"
_FORMULA = re.compile(r"[=+\-@\t\r]")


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


def write_sealed(path: Path, content: bytes) -> None:
    """Write a file that ends in the checksum of its content."""
    with atomic(path) as partial:
        partial.write_bytes(content + hashlib.sha256(content).digest())


def read_sealed(path: Path) -> bytes | None:
    """Return the content that `write_sealed` got, or None if the file is absent or damaged."""
    whole = path.read_bytes() if path.exists() else b""
    content, seal = whole[:-32], whole[-32:]
    return content if hashlib.sha256(content).digest() == seal else None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    with atomic(path) as partial:
        table.map(as_text).rename(columns=as_text).to_csv(partial, index=False)
