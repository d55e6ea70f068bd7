"""BCI Competition II, data set III."""

from pathlib import Path

import mne
import numpy as np
from moabb.datasets.base import BaseDataset
from moabb.datasets.download import get_dataset_path
from numpy.typing import NDArray
from scipy.io import loadmat

from mieeg_bench.core.facts import Facts
from mieeg_bench.datasets.head import MONTAGE
from mieeg_bench.datasets.missing import MissingData
from mieeg_bench.datasets.recordings.epochs import end_to_end
from mieeg_bench.datasets.recordings.reading import BREAK
from mieeg_bench.errors import InputError

_FILES = ("dataset_BCIcomp1.mat", "labels_data_set_iii.mat")
_PAGE = "https://www.bbci.de/competition/ii/"
_CHANNELS = ["C3", "Cz", "C4"]
_CLASSES = {"left_hand": 1, "right_hand": 2}
_SFREQ = 128
_CUE, _END = 3, 9  # seconds into a trial


class GrazII3(BaseDataset):
    """Imagined left against right hand: one subject, 3 bipolar channels, 140 + 140 trials of 6 s.

    The sessions `0train` and `1test` are the competition's two sets.
    """

    facts = Facts(continuous=True)  # its breaks are marked, and its order is not stated

    def __init__(self) -> None:
        super().__init__(
            subjects=[1],
            sessions_per_subject=2,
            events=dict(_CLASSES),
            code="GrazII3",
            interval=[0, _END - _CUE],
            paradigm="imagery",
        )

    def data_path(
        self, subject: int, path: str | None = None, *_: object, **__: object
    ) -> list[Path]:
        """Return the two files, which users fetch themselves under the organisers' terms."""
        folder = Path(get_dataset_path(self.code, path), "MNE-grazii3-data")
        if absent := [name for name in _FILES if not (folder / name).is_file()]:
            raise MissingData(
                "GrazII3 is not downloaded for you, since its organisers ask you to accept their "
                f"terms. Fetch {' and '.join(absent)} (data set III, and its test labels under "
                f"the results) from {_PAGE} into {folder}."
            )
        return [folder / name for name in _FILES]

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        signals, test_labels = self.data_path(subject)
        sessions = {}
        for session, part, labels in (("0train", "train", signals), ("1test", "test", test_labels)):
            trials = _trials(signals, f"x_{part}")
            sessions[session] = {"0": _join(trials, _labels(labels, f"y_{part}", len(trials)))}
        return sessions


def _variable(file: Path, name: str) -> NDArray[np.float64]:
    try:
        content = loadmat(file)
    except Exception as error:  # SciPy's parser raises many kinds
        raise InputError(f"Cannot read {file}: {error}. Fetch it again from {_PAGE}") from error
    if name not in content:
        found = ", ".join(key for key in content if not key.startswith("__")) or "nothing"
        raise InputError(f"{file} holds {found}, but no {name}. Fetch it again from {_PAGE}")
    return np.asarray(content[name], dtype=float)


def _trials(file: Path, name: str) -> NDArray[np.float64]:
    """Return (trials, channels, times)."""
    values = _variable(file, name)
    if values.ndim != 3 or values.shape[:2] != (_END * _SFREQ, len(_CHANNELS)):
        raise InputError(
            f"{file}: {name} has the shape {values.shape}, not {_END * _SFREQ} samples × "
            f"{len(_CHANNELS)} channels × trials. Fetch it again from {_PAGE}"
        )
    if not np.isfinite(values).all():
        raise InputError(f"{file}: {name} has NaN or infinite samples. Fetch it again from {_PAGE}")
    return values.T


def _labels(file: Path, name: str, n_trials: int) -> list[str]:
    codes = _variable(file, name).ravel()
    classes = {float(code): label for label, code in _CLASSES.items()}
    if len(codes) != n_trials or not set(codes) <= set(classes):
        raise InputError(
            f"{file}: {name} has {len(codes)} labels with the values {np.unique(codes)}, not "
            f"{n_trials} that are 1 or 2. Fetch it again from {_PAGE}"
        )
    return [classes[code] for code in codes]


def _join(trials: NDArray[np.float64], labels: list[str]) -> mne.io.BaseRaw:
    """Lay separate trials end to end, marked so that MNE filters each on its own."""
    values, cues, joins = end_to_end(trials * 1e-6, _SFREQ, -_CUE)
    info = mne.create_info(_CHANNELS, _SFREQ, "eeg")
    raw = mne.io.RawArray(values, info, verbose=False).set_montage(MONTAGE)
    # MNE's usual mark is "EDGE boundary", but MOABB keeps only those that start with "BAD".
    breaks = mne.Annotations(joins / _SFREQ, 0, BREAK)
    return raw.set_annotations(mne.Annotations(cues, _END - _CUE, labels) + breaks)
