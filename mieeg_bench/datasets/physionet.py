"""The two imagery tasks of the PhysioNet EEG Motor Movement/Imagery Dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
from mne.datasets import eegbci
from moabb.datasets import PhysionetMI
from moabb.datasets.base import BaseDataset
from moabb.datasets.download import get_dataset_path

from mieeg_bench.core.facts import Facts
from mieeg_bench.datasets.folder import in_nemar_store
from mieeg_bench.datasets.missing import fetching
from mieeg_bench.errors import InputError

PHYSIONET_CHANNELS = [
    "F5", "F3", "F1", "Fz", "F2", "F4", "F6", "FC5", "FC3", "FC1", "FCz", "FC2", "FC4", "FC6", "C5",
    "C3", "C1", "Cz", "C2", "C4", "C6", "CP5", "CP3", "CP1", "CPz", "CP2", "CP4", "CP6", "P5", "P3",
    "P1", "Pz", "P2", "P4", "P6", "AF7", "AF3", "AFz", "AF4", "AF8", "PO7", "PO3", "POz", "PO4",
    "PO8", "Fp1", "Fpz", "Fp2", "O1", "Oz", "O2", "F7", "F8", "FT7", "FT8", "T7", "T8", "TP7",
    "TP8", "P7", "P8", "T9", "T10", "Iz",
]  # fmt: skip
_SUBJECTS = range(1, 110)
_SFREQ = 160.0
_VERSION = "files/eegmmidb/1.0.0"


class _PhysionetTask(BaseDataset):
    """One session of three runs, whose markers T1 and T2 stand for the two classes."""

    facts = Facts(order="time", continuous=True, people=("PhysioNet",))
    runs: tuple[int, ...]
    classes: tuple[str, str]
    markers = ("T1", "T2")

    def __init__(self, subjects: Sequence[int] | None = None, executed: bool = False) -> None:
        """With `executed`, take the runs in which the same people really moved."""
        if not isinstance(executed, bool):
            raise InputError(f"executed must be true or false, not {executed!r}.")
        if executed:  # each run of movement precedes its run of imagery
            self.runs = tuple(run - 1 for run in self.runs)
        for subject in subjects or ():
            if subject not in _SUBJECTS:
                raise InputError(f"PhysioNet has no subject {subject!r}. Choose from 1 to 109.")
        super().__init__(
            subjects=list(_SUBJECTS),
            sessions_per_subject=1,
            events={name: code for code, name in enumerate(self.classes, start=1)},
            code=type(self).__name__,
            interval=[0, 4],
            paradigm="imagery",
            doi="10.1109/TBME.2004.827072",
            selected_subjects=subjects,
        )
        if executed:
            self.code += "-executed"

    def data_path(
        self, subject: int, path: str | None = None, force_update: bool = False, *_: Any, **__: Any
    ) -> list[Path]:
        """Return the subject's three files, and download those that are missing."""
        root = Path(get_dataset_path("EEGBCI", path), "MNE-eegbci-data", _VERSION)
        names = [f"S{subject:03d}/S{subject:03d}R{run:02d}.edf" for run in self.runs]
        files = {f"https://physionet.org/{_VERSION}/{name}": root / name for name in names}
        if not force_update:
            found = [
                file if file.exists() else in_nemar_store(PhysionetMI(), url)
                for url, file in files.items()
            ]
            if all(found):
                return list(filter(None, found))
        with fetching(self, subject, files=files):
            # With `update_path=None`, MNE would prompt, and write its settings.
            eegbci.load_data(
                subject, self.runs, path=path, force_update=force_update, update_path=False
            )
        return list(files.values())

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        with mne.use_log_level("error"):
            files = self.data_path(subject)
            return {"0": {str(run): self._read(file) for run, file in enumerate(files)}}

    def _read(self, file: Path) -> mne.io.BaseRaw:
        try:
            raw = mne.io.read_raw_edf(file, preload=True)
        except ValueError as error:
            raise InputError(
                f"Cannot read {file}: {error}. Delete it to download it again."
            ) from error
        eegbci.standardize(raw)
        raw.set_montage("colin27_1005")
        labels = dict(zip(self.markers, self.classes, strict=True))
        raw.set_annotations(
            raw.annotations[[name in labels for name in raw.annotations.description]]
        )
        raw.annotations.rename(labels)
        # Subjects 88, 92 and 100 were recorded at 128 Hz, and MOABB cannot join unequal rates.
        return raw.resample(_SFREQ)


class PhysionetLeftRight(_PhysionetTask):
    """Imagined left against right fist: 109 subjects, 64 channels, 160 Hz, 45 trials of 4 s.

    With `executed`, the same people really move. MNE checks the SHA-256 sum of each download, but
    not of files that are already there.
    """

    runs = (4, 8, 12)
    classes = ("left_hand", "right_hand")


class PhysionetFistsFeet(_PhysionetTask):
    """Imagined fists against feet: 109 subjects, 64 channels, 160 Hz, 45 trials of 4 s."""

    runs = (6, 10, 14)
    classes = ("hands", "feet")
