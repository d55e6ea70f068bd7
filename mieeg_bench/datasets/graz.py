"""BCI Competition II, data set III."""

from pathlib import Path

import mne
import numpy as np
from moabb.datasets.base import BaseDataset
from moabb.datasets.download import get_dataset_path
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

    The sessions `0train` and `1test` are the competition's two sets. Each is one run of the
    stored trials, laid end to end. They last 9 s with the cue at 3 s, so a window can run from -3
    to 6 s. Each is filtered alone, so a window that reaches either end holds the filter's edge
    effect. The channels lie over C3, Cz and C4, and were recorded at 0.5–30 Hz.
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
        absent = [name for name in _FILES if not (folder / name).is_file()]
        if absent:
            raise MissingData(
                "GrazII3 is not downloaded for you, since its organisers ask you to accept their "
                f"terms. Fetch {' and '.join(absent)} (data set III, and its test labels under "
                f"the results) from {_PAGE} into {folder}."
            )
        return [folder / name for name in _FILES]

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        signals, test_labels = self.data_path(subject)
        return {
            "0train": {"0": _read_set("train", signals, signals)},
            "1test": {"0": _read_set("test", signals, test_labels)},
        }


def _read_set(part: str, signal_file: Path, label_file: Path) -> mne.io.BaseRaw:
    """Lay the "train" or "test" trials end to end, marked so that MNE filters each on its own."""
    trials = _variable(signal_file, f"x_{part}").T
    if trials.shape[1:] != (len(_CHANNELS), _END * _SFREQ):
        raise _damaged(
            signal_file,
            f"x_{part} has the shape {trials.T.shape}, not 1152 samples × 3 channels × trials",
        )
    if not np.isfinite(trials).all():
        raise _damaged(signal_file, f"x_{part} has NaN or infinite samples")
    codes = _variable(label_file, f"y_{part}").ravel()
    if len(codes) != len(trials) or not set(codes) <= {1, 2}:
        raise _damaged(
            label_file,
            f"y_{part} has {len(codes)} labels with the values {np.unique(codes)}, not "
            f"{len(trials)} that are 1 or 2",
        )
    labels = np.where(codes == 1, *_CLASSES)

    values, cues, joins = end_to_end(trials * 1e-6, _SFREQ, -_CUE)
    info = mne.create_info(_CHANNELS, _SFREQ, "eeg")
    raw = mne.io.RawArray(values, info, verbose=False).set_montage(MONTAGE)
    # MNE's usual mark is "EDGE boundary", but MOABB keeps only those that start with "BAD".
    breaks = mne.Annotations(joins / _SFREQ, 0, BREAK)
    return raw.set_annotations(mne.Annotations(cues, _END - _CUE, labels) + breaks)


def _variable(file: Path, name: str) -> np.ndarray:
    try:
        content = loadmat(file)
    except Exception as error:  # SciPy's parser raises many kinds
        raise _damaged(file, f"it cannot be read: {error}") from error
    if name not in content:
        found = ", ".join(key for key in content if not key.startswith("__")) or "nothing"
        raise _damaged(file, f"it holds {found}, but no {name}")
    return np.asarray(content[name], dtype=float)


def _damaged(file: Path, fault: str) -> InputError:
    return InputError(f"{file}: {fault}. Fetch it again from {_PAGE}")
