"""Point MNE and MOABB at a data folder through the environment, never the configuration file."""

import fnmatch
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import mne
from moabb.datasets import download
from moabb.datasets.base import BaseDataset

from mieeg_bench.errors import InputError

_PROVIDER = "MOABB_DOWNLOAD_PROVIDER"


@contextmanager
def data_folder(path: str | Path | None) -> Iterator[None]:
    """Make MNE and MOABB read from `path` and download to it.

    With None they keep the user's own folders. The user's MNE configuration file and download
    provider are left alone either way. The setting holds for the whole process; enter it again in
    each worker. It also overrules a dataset's own `MNE_DATASETS_*_PATH`.

    MOABB's own evaluations put their results into the data folder, and record that in the
    configuration file, unless they are given `hdf5_path`.
    """
    settings = _default_folder() if path is None else _folder_settings(Path(path))
    with ExitStack() as undo:
        if not mne.get_config(_PROVIDER):
            # MOABB's default asks its mirror first, even for files that are there. But "upstream"
            # would hide those that it has put into the mirror's store.
            settings[_PROVIDER] = "upstream"
            undo.enter_context(patch.object(BaseDataset, "_sourcedata_store", _store_of))
        undo.callback(os.environ.update, {k: v for k, v in os.environ.items() if k in settings})
        for key, value in settings.items():
            os.environ[key] = value
            undo.callback(os.environ.pop, key, None)
        yield


def in_nemar_store(dataset: BaseDataset, url: str) -> Path | None:
    """Return the copy of this file that MOABB's `dataset.download()` has stored, if any."""
    with download.active_sourcedata_store(dataset._sourcedata_store()):
        found = download._store_lookup(url)
    return Path(found) if found else None


def _store_of(dataset: BaseDataset) -> Path | None:
    if dataset.nemar_id is None:
        return None
    return Path(download.nemar_store(dataset.code, dataset.nemar_id), "sourcedata")


def _folder_settings(path: Path) -> dict[str, str]:
    folder = path.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(
            f"The data folder {folder} is not an existing folder. "
            "Correct the path, or create the folder to download into it."
        )
    # A dataset's own key would win over MNE_DATA.
    keys = fnmatch.filter([*mne.get_config(), *os.environ], "MNE_DATASETS_*_PATH")
    return dict.fromkeys(["MNE_DATA", *keys], str(folder))


def _default_folder() -> dict[str, str]:
    """Without any setting, MOABB would write its default into the configuration file."""
    if mne.get_config("MNE_DATA") is not None:
        return {}
    default = Path.home() / "mne_data"
    with suppress(OSError):  # simulated data must also load under a read-only home
        default.mkdir(exist_ok=True)
    return {"MNE_DATA": str(default)}
