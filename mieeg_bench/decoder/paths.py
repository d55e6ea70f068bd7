"""Checks of the paths that users type, made before any heavy library is imported."""

from pathlib import Path
from tempfile import TemporaryFile

from mieeg_bench.errors import InputError
from mieeg_bench.ledger import Ledger


def check_can_create(path: Path) -> None:
    nearest = next(folder for folder in path.parents if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another place."
        ) from None


def check_recording(recording: str | Path) -> Path:
    path = Path(recording).expanduser()
    if not path.is_file():
        fault = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {fault}. Name a recording's file.")
    return path


def check_table_path(out: Path, model: Path) -> Path:
    """Return where to write predictions. They replace only earlier ones that are unedited."""
    path = out.expanduser().resolve()
    if path.is_relative_to(model.expanduser().resolve()):
        raise InputError(f"{out} lies in the model's folder. Choose a place outside it.")
    if not Ledger(path.parent, "predictions").may_write(path.name):
        raise InputError(
            f"{out} exists, and `predict` did not write it as it is. "
            "Choose another name for --out, or delete it."
        )
    check_can_create(path)
    return path
