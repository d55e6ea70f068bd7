"""The steps from a recording to trials, in their order."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, cast

import mne
import pandas as pd
from moabb.datasets.base import BaseDataset
from moabb.datasets.bids_interface import StepType
from moabb.datasets.preprocessing import (
    EventsToLabels,
    FixedPipeline,
    FixedTransformer,
)

from mieeg_bench.core.trial_kinds import CUED, WINDOWS, CuedTrials
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.datasets import Epoched
from mieeg_bench.datasets.cap import Cap
from mieeg_bench.datasets.catalogue import cap_of, corrected
from mieeg_bench.datasets.notes import notes
from mieeg_bench.errors import InputError, blaming, check_known
from mieeg_bench.preprocessing.cleaning import add_lacking, clean, respell
from mieeg_bench.preprocessing.cues import AnnotateCues
from mieeg_bench.preprocessing.cutting import Interval, cut_trials
from mieeg_bench.preprocessing.filtering import band_pass
from mieeg_bench.preprocessing.labelled_windows import label_windows
from mieeg_bench.preprocessing.runs import CutRun, join_subject, without_dead_runs
from mieeg_bench.preprocessing.settings import Online, TrialSettings

_GRACE = 1.0  # seconds after a trial in which its command still counts, at least


@dataclass(frozen=True)
class Preprocessor:
    """Cleans, filters, cuts at the cues and resamples.

    `settings` has its `classes` and its `tmax`. `WindowPreprocessor` cuts sliding windows instead.
    """

    settings: TrialSettings
    event_id: dict[str, int]  # the markers of all classes in the recordings
    interval: Interval
    unit_factor: float = 1e6  # from the recordings' values to microvolts
    interpolates: bool = False  # whether channels that a recording lacks are made from its others
    cap: Cap | None = None  # None for recordings whose channels are sorted and named already
    kind: ClassVar[CuedTrials] = CUED

    @classmethod
    def for_dataset(cls, dataset: BaseDataset, settings: TrialSettings) -> "Preprocessor":
        """Check the settings against a dataset, and fill in its classes and its `tmax`."""
        dataset = corrected(dataset)
        (start, end), known = dataset.interval, dataset.event_id
        for name in settings.classes or ():
            check_known(name, known, f"{dataset.code} has no class")
        if isinstance(dataset, Epoched) and settings.tmin < dataset.tmin - 0.005:
            raise InputError(
                f"the trials of {dataset.code} start {dataset.tmin:g} s from the cue, and the "
                f"window at {settings.tmin:g} s. Set `trials.tmin` to {dataset.tmin:g} or more."
            )
        tmax = float(end - start if settings.tmax is None else settings.tmax)
        settings = settings.changed(classes=settings.classes or list(known), tmax=tmax)
        return cls(settings, dict(known), (start, end), dataset.unit_factor, cap=cap_of(dataset))

    @property
    def used_events(self) -> dict[str, int]:
        """The markers of the chosen classes."""
        return {name: self.event_id[name] for name in self.settings.classes or self.event_id}

    @property
    def tmax(self) -> float | None:
        """The trials' end in seconds from the cue, as a study may state it."""
        return self.settings.tmax

    @property
    def seconds(self) -> float:
        """How long each trial or window lasts."""
        return cast(float, self.tmax) - self.settings.tmin

    @property
    def command_seconds(self) -> float:
        """How long after its cue a trial's command counts. Cued trials give no commands."""
        return 0

    def sliding(self, online: Online | None) -> "Preprocessor":
        """Return one that cuts these windows, or cued trials for None. The rule cuts nothing."""
        shared = {field.name: getattr(self, field.name) for field in fields(Preprocessor)}
        if online is None:
            return Preprocessor(**shared)
        return WindowPreprocessor(**shared, online=Online(window=online.window, step=online.step))

    def for_subject(self, subject: Any) -> "Preprocessor":
        """Return one for which a subject's own bad channels are bad for all."""
        return replace(self, settings=self.settings.for_subject(subject))

    def steps(self, cut: str = "cut") -> list[tuple[StepType, Any]]:
        """Return the steps from one recording to its epochs, as MOABB takes them."""
        return [
            (StepType.RAW, AnnotateCues(self.event_id, self.interval)),
            (StepType.RAW, Step(self, "filter")),
            (StepType.EPOCHS, Step(self, cut)),
        ]

    def filter(self, raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
        """Clean and filter a recording in place, for `cut`."""
        settings = self._with_channels(raw)
        return band_pass(clean(raw, settings, self.unit_factor), settings)

    def _with_channels(self, raw: mne.io.BaseRaw) -> TrialSettings:
        settings = self.settings
        if self.cap:
            self.cap.apply(raw)
        respell(raw, settings.channels or ())
        lacking = add_lacking(raw, settings.channels or ()) if self.interpolates else []
        return settings.with_bad(lacking) if lacking else settings

    def cut(self, raw: mne.io.BaseRaw) -> mne.BaseEpochs | None:
        """Return epochs even if all are dropped, since they carry the notes."""
        limit = self.settings.max_amplitude
        settings = self.settings.changed(max_amplitude=limit and limit / self.unit_factor)
        return cut_trials(raw, settings, self.used_events, self.interval)

    def cut_unless_empty(self, raw: mne.io.BaseRaw) -> mne.BaseEpochs | None:
        """Return None for no epochs, as MOABB expects."""
        return self.cut(raw) or None

    def epochs(self, raw: mne.io.BaseRaw) -> mne.BaseEpochs | None:
        """Take one recording through all `steps`."""
        return FixedPipeline(self.steps()).transform(raw)

    def trials(self, epochs: mne.BaseEpochs) -> Trials:
        """Return the epochs in microvolts."""
        info = TrialInfo(tuple(epochs.ch_names), float(epochs.info["sfreq"]), len(epochs.times))
        return Trials(epochs.get_data(copy=False) * self.unit_factor, info)

    def load(
        self, dataset: BaseDataset, subject: Any, steps: Any = None, cache_config: Any = None
    ) -> TrialSet:
        """Return a subject's trials. `steps` may add others to our own."""
        personal, dataset = self.for_subject(subject), corrected(dataset)
        steps = [
            (kind, Step(personal, step.method) if isinstance(step, Step) else step)
            for kind, step in steps or self.steps()
        ]
        with blaming(f"{dataset.code}, subject {subject}"):
            sessions = dataset.get_data([subject], cache_config, FixedPipeline(steps))[subject]
        places, runs = [], []
        for session, cuts in sessions.items():
            for run, cut in cuts.items():
                if cut is not None:
                    places.append({"subject": subject, "session": session, "run": run})
                    runs.append(self.as_run(cut))
        if all(run.trials is None for run in runs):
            reasons = [trial["reason"] for run in runs for trial in run.notes["dropped"]]
            cause = f"all {len(reasons)} were dropped ({reasons[0]:.60})" if reasons else ""
            raise InputError(
                f"{dataset.code}, subject {subject} has no trials: "
                f"{cause or 'none is of the chosen classes'}. Check the trial settings."
            )
        return join_subject(zip(places, without_dead_runs(runs), strict=True), dataset.code)

    def as_run(self, epochs: mne.BaseEpochs) -> CutRun:
        """Return the epochs with their onsets, labels and notes."""
        if not len(epochs):
            return CutRun(pd.DataFrame(), None, notes(epochs))
        onsets = epochs.events[:, 0] / epochs._raw_sfreq + self.interval[0]
        labels = EventsToLabels(self.used_events).transform(epochs.events)
        return CutRun(
            pd.DataFrame({"onset": onsets, "label": labels}), self.trials(epochs), notes(epochs)
        )


@dataclass(frozen=True, kw_only=True)
class WindowPreprocessor(Preprocessor):
    """Cuts the sliding windows of an `online` study, through the steps of a live signal."""

    online: Online
    kind = WINDOWS
    tmax = None  # a class lasts for the dataset's whole interval

    @property
    def seconds(self) -> float:
        return self.online.window

    @property
    def command_seconds(self) -> float:
        """A command counts until no window has its trial's label."""
        start, end = self.interval
        return end - start + max(_GRACE, self.online.window / 2)

    def filter(self, raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
        """Leave the recording as it is, since `cut` filters it as it slides along."""
        return raw

    def cut(self, raw: mne.io.BaseRaw) -> CutRun | None:
        """Cut an unfiltered recording into labelled windows."""
        settings = self._with_channels(raw)
        return label_windows(
            raw, settings, self.online, self.event_id, self.interval, self.unit_factor
        )

    def as_run(self, windows: CutRun) -> CutRun:
        return windows


class Step(FixedTransformer):
    """A method of the preprocessor as a step of MOABB's."""

    def __init__(self, preprocessor: Preprocessor, method: str) -> None:
        self.preprocessor, self.method = preprocessor, method

    def transform(self, raw: mne.io.BaseRaw, y: None = None) -> Any:
        return getattr(self.preprocessor, self.method)(raw)

    def __repr__(self) -> str:
        """MOABB's keys are made from this, and scikit-learn's own would leave out its middle."""
        return f"{self.preprocessor}.{self.method}"
