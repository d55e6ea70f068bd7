"""Imagined gait against idling in stroke patients (Liu et al., 2025)."""

import logging
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import pooch
from moabb.datasets import Liu2025
from moabb.datasets.base import BaseDataset
from moabb.datasets.download import get_dataset_path

from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import as_list
from mieeg_bench.datasets.folder import in_nemar_store
from mieeg_bench.datasets.head import MONTAGE
from mieeg_bench.datasets.missing import fetching
from mieeg_bench.datasets.recordings.channels import clean_label
from mieeg_bench.errors import InputError, did_you_mean

log = logging.getLogger(__name__)

_SUBJECTS = range(1, 28)
_UNSTIMULATED = [*range(16, 25), 26, 27]
# The subjects who lack each condition in the published file list. The order numbers the sessions.
_LACKING = {"pre": [], "mises": _UNSTIMULATED, "miies": _UNSTIMULATED, "post": [3], "follow": [3]}
_NOT_EEG = {"ECG": "ecg", "HEOR": "eog", "HEOL": "eog", "VEOU": "eog", "VEOL": "eog"}
_RECORD = "18987384"


class LowerLimbMI(Liu2025):
    """Imagined gait against rest: 27 patients, 59 scalp channels, 1000 Hz, trials of 5 s.

    A condition has about 4 runs of 10 + 10 trials. The class shares the folder of MOABB's
    `Liu2025`. Unlike that, it types the eye and heart channels, places the electrodes, has fixed
    session names, and refuses an unreadable run or a missing condition instead of skipping it.

    Parameters
    ----------
    conditions : list of str
        Any of "pre", "mises", "miies", "post" and "follow". They are the sessions `0pre`,
        `1mises`, `2miies`, `3post` and `4follow`, whichever are chosen. They are before
        treatment, with sequential and with invariable electrical stimulation, after treatment, and
        at follow-up.
    subjects : list of int | None
        None takes those who have all the conditions. `left_out` then names the others.
    """

    facts = Facts(order="time", continuous=True, people=("LowerLimbMI", "Liu2025"))
    nemar_id = None  # MOABB must not fetch a second copy under this dataset's code

    def __init__(
        self, conditions: Sequence[str] = ("mises",), subjects: Sequence[int] | None = None
    ) -> None:
        self.conditions = _conditions(conditions)
        for subject in subjects or ():
            if subject not in _SUBJECTS:
                raise InputError(f"LowerLimbMI has no subject {subject!r}. Choose from 1 to 27.")
        self.left_out: dict[int, list[str]] = {}  # the conditions that each one lacks
        if subjects is None:
            for subject in _SUBJECTS:
                absent = [name for name in self.conditions if subject in _LACKING[name]]
                if absent:
                    self.left_out[subject] = absent
            subjects = [subject for subject in _SUBJECTS if subject not in self.left_out]
        # MOABB keys its caches and results by the code alone.
        suffix = () if self.conditions == ("mises",) else self.conditions
        original = Liu2025()  # its constructor fixes the code and numbers sessions by position
        BaseDataset.__init__(
            self,
            subjects=list(_SUBJECTS),
            sessions_per_subject=len(self.conditions),
            events=original.event_id,
            code="-".join(["LowerLimbMI", *suffix]),
            interval=original.interval,
            paradigm=original.paradigm,
            doi=original.doi,
            selected_subjects=subjects,
        )

    def get_data(self, subjects: list[int] | None = None, *args: Any, **kwargs: Any) -> Any:
        """Load as MOABB does, and name the subjects who lack a condition."""
        asked = [subject for subject in subjects or () if subject in self.left_out]
        if asked:
            raise InputError(f"{self._lack(asked)}. Choose other subjects or conditions.")
        # Callers load one subject at a time, and should hear this once.
        if self.left_out and (subjects is None or self.subject_list[0] in subjects):
            log.warning("%s: %s, and are left out.", self.code, self._lack(list(self.left_out)))
        return super().get_data(subjects, *args, **kwargs)

    def _lack(self, subjects: list[int]) -> str:
        names = dict.fromkeys(name for subject in subjects for name in self.left_out[subject])
        return f"subjects {', '.join(map(str, subjects))} lack {' or '.join(names)}"

    def data_path(
        self, subject: int, path: str | None = None, force_update: bool = False, *_: Any, **__: Any
    ) -> list[Path]:
        """Return the subject's header files of all conditions, downloaded if there are none."""
        root = Path(get_dataset_path("Liu2025", path), "MNE-liu2025-data")
        folder = root / f"sub-{subject:02d}"
        if force_update or not any(folder.glob("ses-*/eeg/*.vhdr")):
            archive = root / "zenodo" / _RECORD / f"{folder.name}.zip"  # where MOABB keeps it
            url = f"https://zenodo.org/records/{_RECORD}/files/{archive.name}"
            if force_update:
                archive.unlink(missing_ok=True)
            elif not archive.exists():
                archive = in_nemar_store(Liu2025(), url) or archive
            with fetching(self, subject):
                pooch.retrieve(url, None, archive.name, archive.parent, progressbar=True)
            _unpack(archive, folder)
        return sorted(folder.glob("ses-*/eeg/*.vhdr"))

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        found: dict[str, list[Path]] = {}
        for file in self.data_path(subject):
            found.setdefault(file.parents[1].name.removeprefix("ses-"), []).append(file)
        absent = [name for name in self.conditions if name not in found]
        if absent:
            raise InputError(
                f"The files of subject {subject} hold {', '.join(found)}, but no "
                f"{' or '.join(absent)}. Leave the subject out, or choose other conditions."
            )
        return {
            f"{number}{name}": {str(run): self._read(file) for run, file in enumerate(found[name])}
            for number, name in enumerate(_LACKING)
            if name in self.conditions
        }

    def _read(self, file: Path) -> mne.io.BaseRaw:
        cure = f"Delete {file.parents[2]} to unpack or download it again."
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.filterwarnings("error", ".*outside data range")  # a truncated run
                raw = mne.io.read_raw_brainvision(file, eog=(), preload=True, verbose="warning")
        except Exception as error:  # MNE's parser raises many kinds
            raise InputError(f"Cannot read {file}: {error}. {cure}") from error
        labels = {f"Stimulus/S{code:3d}": name for name, code in self.event_id.items()}
        cues = raw.annotations[[name in labels for name in raw.annotations.description]]
        if len(cues) == 0:
            raise InputError(f'{file} has no marker "S  3" or "S  9" within its data. {cure}')
        raw.set_annotations(cues.rename({name: labels[name] for name in set(cues.description)}))
        raw.rename_channels(clean_label)
        types = {name: kind for name, kind in _NOT_EEG.items() if name in raw.ch_names}
        return raw.set_channel_types(types).set_montage(MONTAGE, on_missing="warn")


def _conditions(conditions: Sequence[str]) -> tuple[str, ...]:
    chosen = as_list(conditions)
    if not chosen:
        raise InputError(f"conditions is empty. Choose from: {', '.join(_LACKING)}.")
    for name in chosen:
        if name not in _LACKING:
            raise InputError(f'There is no condition "{name}". {did_you_mean(name, _LACKING)}')
    return tuple(name for name in _LACKING if name in chosen)


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack beside the folder and then rename, so that half a subject never passes as whole."""
    folder.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(scratch)
        except zipfile.BadZipFile as error:
            raise InputError(
                f"Cannot unpack {archive}: {error}. Delete it to download it again."
            ) from error
        unpacked = Path(scratch, folder.name)
        if not any(unpacked.glob("ses-*/eeg/*.vhdr")):
            raise InputError(
                f"{archive} holds no {folder.name}/ses-*/eeg/*.vhdr. "
                "Delete it to download it again."
            )
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        unpacked.rename(folder)
