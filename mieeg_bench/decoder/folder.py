"""Reading and writing a decoder's folder, and checking the paths that users type."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from mieeg_bench.core.files import atomic, checksum, checksums, remove
from mieeg_bench.core.ledger import LEDGER, Ledger, files_below
from mieeg_bench.core.schema import STORED
from mieeg_bench.decoder.card import FORMAT, Card
from mieeg_bench.decoder.pyfunc import write_mlmodel
from mieeg_bench.errors import InputError
from mieeg_bench.store.damage import MODELS
from mieeg_bench.store.migrations import unedited_decoder_files

CARD = "decoder.json"
PERSONAL = "personal-"  # starts the names of the files that `adapt` adds

_WEIGHTS = (*MODELS, *(PERSONAL + name for name in MODELS))


def check_replaceable(folder: Path) -> None:
    """Refuse a place that cannot be written, or where saving would delete anything but a model."""
    if folder == Path.cwd():
        raise InputError("A model needs a folder of its own. Name one inside the current folder.")
    _put_back(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another name.")
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    ledger = Ledger(folder, "model")
    if names and CARD not in names and not ledger.written:
        raise InputError(f"{folder} is neither empty nor a model. Choose another folder.")
    if ledger.written:
        unedited = list(filter(ledger.may_write, ledger.written))
    else:
        unedited = unedited_decoder_files(folder, _checksums)
    if foreign := names - {LEDGER, *unedited}:
        raise InputError(
            f"Replacing the model in {folder} would delete {min(foreign)}, which `train` did not "
            "write as it is. Move or delete that, or choose another folder."
        )
    check_can_create(folder)


@contextmanager
def new_decoder(folder: Path, card: Card) -> Iterator[Path]:
    """Yield a folder for the weights. It takes the place of `folder` once it is complete."""
    earlier = _set_aside(folder)
    try:
        with atomic(folder) as partial:
            partial.mkdir()
            yield partial
            content = card.model_dump(mode="json")
            text = json.dumps(content | {"sha256": _checksums(partial, content)}, indent=2)
            (partial / CARD).write_text(f"{text}\n", encoding="utf-8")
            write_mlmodel(partial)
            Ledger(partial, "model").record(files_below(partial))
            check_replaceable(folder)  # again, since training takes long
            if folder.exists():
                remove(earlier)
                folder.rename(earlier)
    finally:
        _put_back(folder)
        remove(earlier)


def _set_aside(folder: Path) -> Path:
    """Return where a model waits while a new one takes its place."""
    return folder.with_name(f".earlier-{folder.name}")


def _put_back(folder: Path) -> None:
    """Restore a model that was set aside by a `train` that then failed or was killed."""
    if not folder.exists() and _set_aside(folder).is_dir():
        _set_aside(folder).rename(folder)


def read_card(folder: str | Path) -> Card:
    """Return a decoder's description, if this release can read it and its files are whole."""
    folder = Path(folder).expanduser()
    _put_back(folder.resolve())
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} holds no model. Name the --out folder of `mieeg-bench train`.")
    try:
        content = json.loads((folder / CARD).read_bytes())
        version = content["format"]
        if version <= FORMAT:
            stored = dict(content.pop("sha256"))
            card = Card.model_validate(content, context=STORED)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / CARD} is damaged. Copy the model again.\n{error}") from None
    if version > FORMAT:
        raise InputError(
            f"{folder} has format {version}, and this release reads up to {FORMAT}. "
            "Upgrade mieeg-bench."
        )
    found = _checksums(folder, content)
    for name in (CARD, *_WEIGHTS):
        if found.get(name) != stored.get(name):
            fault = "is damaged or was changed" if name in found else "is missing"
            raise InputError(f"{folder / name} {fault}. Copy or train the model again.")
    return card


def _checksums(folder: Path, card: dict[str, Any]) -> dict[str, str | None]:
    """The card counts by its content, so that other line endings do no harm."""
    return {CARD: checksum(json.dumps(card, sort_keys=True).encode())} | checksums(folder, _WEIGHTS)


def check_can_create(path: Path) -> None:
    """Refuse a path whose nearest existing folder cannot be written."""
    nearest = next(folder for folder in path.parents if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another place."
        ) from None


def check_recording(recording: str | Path) -> Path:
    """Return the path, or refuse one that is no recording's."""
    path = Path(recording).expanduser()
    if not path.is_file() and not (path.is_dir() and path.suffix.lower() in (".mff", ".mefd")):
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
