"""The dataset of trials that are already cut."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import pandas as pd

from mieeg_bench.core.digests import digest
from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import spelled_as
from mieeg_bench.datasets.recordings.arrays import Arrays
from mieeg_bench.datasets.recordings.channels import with_names
from mieeg_bench.datasets.recordings.dataset import Recordings
from mieeg_bench.datasets.recordings.epochs import (
    UNLABELLED,
    from_arrays,
    from_epochs,
    round_down,
    which_labels,
)
from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.formats import ARRAYS
from mieeg_bench.datasets.recordings.layout import Label
from mieeg_bench.datasets.recordings.reading import BREAK, Recording
from mieeg_bench.errors import InputError, blaming


class Epoched(Recordings):
    """Your own trials: .npz, .mat, -epo.fif or epoched .set files, arrays or MNE's `Epochs`.

    Each trial is filtered alone. The parameters not listed here are those of `Recordings`.

    Parameters
    ----------
    files : str | Path | dict
        A pattern, in which `{label}` gives a file's trials their class.
        Or each subject's `Epochs` or `(trials, labels)`, alone or in a dict by session.
        They are read when a study runs, so that it sees any changes made in place.
    events : dict
        The class of each label.
    data, labels : str | None
        The arrays' names, where a file leaves a doubt. A field of a struct is `struct.field`.
    label_column : str | int | None
        The column with the classes, by name or from 1: of a matrix of labels, or of the metadata.
    axes : list of str | None
        The order of "trial", "channel" and "time", which is the default.
    tmin : float | None
        The first sample, in seconds from the cue. By default the file's, or 0. If EEGLAB marks the
        class 0.5 s after time 0, give 0.5 less than the file's.

    Notes
    -----
    Labels need no parameter if they are called y, label, class, class_label, target or trialinfo,
    nor does the start if it is `tmin`, or each sample's `t` or `time`. Labels may also be flags of
    0 and 1, with their names in an array such as `className`. NaN is the label "unlabelled".

    Examples
    --------
    ```python
    Epoched({1: first_epochs, 2: second_epochs}, {"left": "left_hand", "right": "right_hand"})
    ```
    """

    facts = Facts(order="time")
    holds_epochs = True
    tmin: float

    def __init__(
        self,
        files: str | Path | Mapping[Label, Any],
        events: Mapping[Label, str],
        root: str | Path = ".",
        *,
        name: str = "Epoched",
        data: str | None = None,
        labels: str | None = None,
        axes: Sequence[str] | None = None,
        channel_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        unit: str | float | Mapping[Label, str | float] | None = None,
        tmin: float | None = None,
        sessions: Sequence[Label] | None = None,
        runs: Sequence[Label] | None = None,
        rename: Mapping[Label, str] | None = None,
        exclude: Sequence[Label] = (),
        include: Sequence[Label] = (),
        skip: Sequence[str] = (),
        label_column: str | int | None = None,
        reader: str | Callable[[Path], mne.BaseEpochs] | None = None,
    ) -> None:
        self._in_memory: dict[Path, Any] = {}
        self._set_up(locals())
        self._measure()

    def _labelled_runs(self, found: list[Found], start: float) -> list[Found]:
        """Each file is a run of one class. Nothing tells whether they were recorded mixed."""
        self.facts = Facts(order="unknown")
        return [replace(file, run=f"{file.run or file.path.stem}_{file.label}") for file in found]

    def _measure(self) -> None:
        self.tmin, end = self.open(self.runs_of(self.subject_list[0])[0]).epoch or (0, 0)
        if end <= 0:
            raise InputError(f"The trials end {-end:g} s before the cue. Correct `tmin`.")
        # MNE's epochs include their end, and one sample more than 4 s would be no round window.
        self.interval = [0, round_down(end)]

    def order_in_time(self, subjects: Collection[Label], fields: Collection[str]) -> None:
        """Also measure trials in memory again, which may have been cropped in place."""
        super().order_in_time(subjects, fields)
        if self._in_memory:
            self._measure()

    def _find(self, files: Any) -> tuple[Path, str, list[Found]]:
        if not isinstance(files, Mapping):
            return super()._find(files)
        found = []
        for subject, sessions in files.items():
            by_session = sessions if isinstance(sessions, Mapping) else {"": sessions}
            for session, trials in by_session.items():
                place = f"subject {subject}" + ("" if session == "" else f", session {session}")
                self._in_memory[Path(place)] = trials
                found.append(Found(Path(place), str(subject), str(session)))
        if not found:
            raise InputError("files holds no trials. Give them by subject, as {1: (x, y)}.")
        contents = [self._content(place, self.open(place)) for place in self._in_memory]
        return self._root, digest(contents), found  # so that other trials get another code

    @staticmethod
    def _content(place: Path, recording: Recording) -> str:
        markers = recording.annotations[["onset", "duration", "text"]].reset_index(drop=True)
        facts = [str(place), recording.raw.ch_names, markers.to_json()]
        return digest(recording.raw.get_data(), facts)

    def data_path(self, subject: Label, *_: object, **__: object) -> list[Path]:
        """Return every file whose content decides the subject's data."""
        return [] if self._in_memory else super().data_path(subject)

    def cache_key(self, subject: Label) -> str:
        """No file vouches for trials in memory, so their content counts, as it is now."""
        parts = [super().cache_key(subject)]
        if self._in_memory:
            for place in self.runs_of(subject):
                recording = self.open(place)
                info = recording.raw.info
                described = [info["sfreq"], info["bads"], info.get_channel_types()]
                parts += [self._content(place, recording), digest(described)]
        return digest(parts)

    def open(self, path: Path) -> Recording:
        """Open a run, as `files_of` names it."""
        if self._in_memory:
            with blaming(path):
                recording = self._from_memory(self._in_memory[path])
                return with_names(recording, self.options.channel_names)
        recording = super().open(path)
        table, label = recording.annotations, self._runs[path].label
        if label:
            cues = table[table["text"] != BREAK].drop_duplicates("onset")
            cues = cues.assign(text=spelled_as(label, self._classes), source="the files' names")
            return replace(recording, annotations=pd.concat([cues, table[table["text"] == BREAK]]))
        is_unlabelled = UNLABELLED in set(table["text"])
        if is_unlabelled and ARRAYS.fits(path) and self._reader is None:
            with blaming(path):
                raise which_labels(Arrays.load(path), self.options)
        return recording

    def _from_memory(self, trials: Any) -> Recording:
        if isinstance(trials, mne.BaseEpochs):
            return from_epochs(trials.copy(), self.options)
        if not isinstance(trials, tuple | list) or len(trials) != 2:
            raise InputError(f"give `Epochs` or (trials, labels), not {type(trials).__name__}.")
        arrays = Arrays({"trials": trials[0], "labels": trials[1]})
        shape = arrays["trials"].shape if "trials" in arrays else ()
        if 0 in shape:
            raise InputError("it holds no trials. Leave it out.")
        if len(shape) != 3:
            cause = arrays.unusable.get("trials", "needs the axes trial, channel and time.")
            raise InputError(f"its first array {cause}")
        return from_arrays(arrays, arrays.signal("trials"), self.options)
