"""Point MNE and MOABB at a data folder through the environment, never the configuration file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

import mne

from mieeg_bench.errors import InputError


@contextmanager
def data_folder(path: str | Path | None) -> Iterator[None]:
    """Make MNE and MOABB read from `path` and download to it, in the files' original layout.

    With None they keep the user's own folders. The user's MNE configuration file is left alone
    either way. The setting holds for the whole process; enter it again in each worker.
    """
    settings = _own_folder_settings() if path is None else _folder_settings(Path(path))
    previous = {key: os.environ[key] for key in settings if key in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for key in settings:
            os.environ.pop(key, None)
        os.environ.update(previous)


def _folder_settings(path: Path) -> dict[str, str]:
    folder = path.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(
            f"The data folder {folder} is not an existing folder. "
            "Correct the path, or create the folder to download into it."
        )
    # A dataset's own key would win over MNE_DATA.
    own_keys = [
        key for key in (*mne.get_config(), *os.environ) if fnmatchcase(key, "MNE_DATASETS_*_PATH")
    ]
    settings = dict.fromkeys(["MNE_DATA", *own_keys], str(folder))
    # Any other provider asks a mirror first, even for files that are there.
    return settings | {"MOABB_DOWNLOAD_PROVIDER": "upstream"}


def _own_folder_settings() -> dict[str, str]:
    settings = {"MOABB_DOWNLOAD_PROVIDER": mne.get_config("MOABB_DOWNLOAD_PROVIDER", "upstream")}
    if mne.get_config("MNE_DATA") is None:
        # MOABB would write this default into the configuration file.
        default = Path.home() / "mne_data"
        with suppress(OSError):  # simulated data must also load under a read-only home
            default.mkdir(exist_ok=True)
        settings["MNE_DATA"] = str(default)
    return settings
