"""The dataset of trials that are already cut."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np

from mieeg_bench.core.digests import digest
from mieeg_bench.core.facts import Facts
from mieeg_bench.datasets.recordings.channels import with_names
from mieeg_bench.datasets.recordings.dataset import Recordings
from mieeg_bench.datasets.recordings.epochs import from_arrays, from_epochs
from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.formats import EPOCHED
from mieeg_bench.datasets.recordings.layout import Label
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.errors import InputError, blaming


class Epoched(Recordings):
    """Your own trials: .npz, .mat, -epo.fif or epoched .set files, arrays or MNE's `Epochs`.

    Each trial is filtered alone. The parameters not listed here are those of `Recordings`.

    Parameters
    ----------
    files : str | Path | dict
        A pattern. Or each subject's `Epochs` or `(trials, labels)`, alone or in a dict by session.
    events : dict
        The class of each label.
    data, labels : str | None
        The arrays' names, where a file leaves a doubt. A field of a struct is `struct.field`.
    axes : list of str | None
        The order of "trial", "channel" and "time", which is the default.
    tmin : float | None
        The first sample, in seconds from the cue. By default the file's, or 0.
    """

    facts = Facts(order="time")
    formats = EPOCHED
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
    ) -> None:
        self._of_arrays = {"data": data, "labels": labels, "axes": axes, "tmin": tmin}
        self._in_memory: dict[Path, Any] = {}
        given: Any = files
        super().__init__(
            given, events, root=root, name=name, sessions=sessions, runs=runs, rename=rename,
            exclude=exclude, include=include, unit=unit, skip=skip, channel_names=channel_names,
            sfreq=sfreq,
        )  # fmt: skip
        self.tmin, end = self.open(self._files(self.subject_list[0])[0]).epoch or (0, 0)
        if end <= 0:
            raise InputError(f"The trials end {-end:g} s before the cue. Correct `tmin`.")
        # MNE's epochs include their end, and one sample more than 4 s would be no round window.
        self.interval = [0, math.floor(100 * end + 1e-6) / 100]

    def _find(self, files: Any, task: str | None) -> tuple[Path, str, list[Found]]:
        if not isinstance(files, Mapping):
            return super()._find(files, task)
        found, contents = [], []
        for subject, own in files.items():
            for session, trials in (own if isinstance(own, Mapping) else {"": own}).items():
                place = Path(f"subject {subject}" + f", session {session}" * (session != ""))
                self._in_memory[place] = trials
                found.append(Found(place, str(subject), str(session)))
                recording = self.open(place)
                facts = [str(place), recording.raw.ch_names, recording.annotations.to_json()]
                contents.append(digest(recording.raw.get_data(), facts))
        return self._root, digest(contents), found  # so that other trials get another code

    def data_path(self, subject: Label, *_: object, **__: object) -> list[Path]:
        return [] if self._in_memory else super().data_path(subject)

    def open(self, path: Path) -> Recording:
        if not self._in_memory:
            return super().open(path)
        with blaming(path):
            if isinstance(trials := self._in_memory[path], mne.BaseEpochs):
                samples = from_epochs(trials.copy(), self.options)
            elif isinstance(trials, tuple | list) and len(trials) == 2:
                arrays = {"trials": np.asarray(trials[0]), "labels": np.asarray(trials[1])}
                samples = from_arrays(arrays, self.options)
            else:
                raise InputError(f"give `Epochs` or (trials, labels), not {type(trials).__name__}.")
            return with_names(Recording.of_samples(samples), self.options.channel_names)
