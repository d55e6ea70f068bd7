"""Plain motor-imagery trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np
import pandas as pd
from moabb.datasets.base import BaseDataset
from moabb.datasets.bids_interface import StepType
from moabb.datasets.preprocessing import FixedPipeline, SetRawAnnotations
from moabb.paradigms.motor_imagery import BaseMotorImagery

from mieeg_bench.alignments import check_alignment
from mieeg_bench.datasets import DATASETS, Recordings
from mieeg_bench.datasets.notes import notes
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.paradigms.cleaning import Clean, Cleaning
from mieeg_bench.paradigms.filtering import Filter
from mieeg_bench.paradigms.joining import Collected
from mieeg_bench.paradigms.steps import CutTrials, ToTrials
from mieeg_bench.signal.features import Features


class ImageryTrials(BaseMotorImagery):
    """Band-passed trials (trials, channels, times) in microvolts that carry their channel names.

    Parameters
    ----------
    events : list of str | None
        The classes. None takes all of a dataset's.
    fmin, fmax : float | None
        The band in Hz. None leaves that side open.
    tmin, tmax : float
        Seconds from the cue. `tmax` is exclusive, and None is the end of the dataset's trials.
    channels : list of str | None
        None takes all EEG channels.
    resample : float | None
        The rate in Hz. None keeps the recording's.
    filter : "causal" | "iir" | "fir"
        A zero-phase Butterworth filter that sees nothing after a trial's end. Or, over the whole
        recording, MOABB's Butterworth filter or MNE's Hamming-window design.
    scorer : str | callable | None
        Accuracy by default, for any number of classes.
    cleaning : dict | None
        Any of a study's `reference`, `notch`, `bad_channels` and `max_amplitude`.
    align : str | None
        As a study's `align`. It uses the unlabelled trials of each subject and session.
    """

    features: Features | None = None

    def __init__(
        self,
        events: Sequence[str] | None = None,
        fmin: float | None = 4,
        fmax: float | None = 40,
        tmin: float = 0.0,
        tmax: float | None = None,
        channels: Sequence[str] | None = None,
        resample: float | None = 250,
        filter: str = "causal",
        scorer: Any = None,
        cleaning: Mapping[str, Any] | None = None,
        align: str | None = None,
    ) -> None:
        check_alignment(align)
        if filter not in ("causal", "iir", "fir"):
            raise InputError(f'filter must be "causal", "iir" or "fir", not {filter!r}.')
        if fmin is not None and fmax is not None and fmin >= fmax:
            raise InputError(f"The band must rise, but runs from {fmin:g} to {fmax:g} Hz.")
        if fmax is not None and resample is not None and fmax >= resample / 2:
            raise InputError(
                f"The band reaches {fmax:g} Hz, but trials at {resample:g} Hz hold nothing from "
                f"{resample / 2:g} Hz up. Lower the band or raise the rate."
            )
        super().__init__(
            filters=[[fmin, fmax]],
            events=None if events is None else list(events),
            tmin=tmin,
            tmax=tmax,
            channels=None if channels is None else list(channels),
            resample=resample,
            scorer=scorer,
        )
        self.filter = filter
        self.cleaning = Cleaning(**cleaning or {})
        self.align = align

    @property
    def datasets(self) -> list[BaseDataset]:
        """Ours that need no arguments, then MOABB's."""
        ours = [dataset() for dataset in DATASETS.values()]
        return [dataset for dataset in ours if self.is_valid(dataset)] + super().datasets

    def used_events(self, dataset: BaseDataset) -> dict[str, int]:
        for name in self.events or []:
            if name not in dataset.event_id:
                raise InputError(
                    f'{dataset.code} has no class "{name}". {did_you_mean(name, dataset.event_id)}'
                )
        return {name: dataset.event_id[name] for name in self.events or dataset.event_id}

    def window(self, dataset: BaseDataset) -> tuple[float, float]:
        """Return the trials' start and end in seconds from the cue."""
        duration = dataset.interval[1] - dataset.interval[0]
        return float(self.tmin), float(duration if self.tmax is None else self.tmax)

    def make_process_pipelines(
        self,
        dataset: BaseDataset,
        return_epochs: bool = False,
        return_raws: bool = False,
        postprocess_pipeline: Any = None,
    ) -> list[FixedPipeline]:
        if self.align and (return_epochs or return_raws):
            raise InputError("Aligned trials come as arrays only. Ask for those, or drop `align`.")
        interval = tuple(dataset.interval)
        fmin, fmax = self.filters[0]
        band_pass = Filter(fmin, fmax, tuple(self.cleaning.notch or ()), self.filter)
        steps = [
            (StepType.RAW, SetRawAnnotations(dataset.event_id, interval)),
            (StepType.RAW, Clean(self.cleaning, self.channels)),
            (StepType.RAW, band_pass),
        ]
        if not return_raws:
            events, window = self.used_events(dataset), self.window(dataset)
            limit = (
                self.cleaning.max_amplitude and self.cleaning.max_amplitude / dataset.unit_factor
            )
            cut = CutTrials(
                events, interval, window, self.channels, self.resample, limit, not return_epochs,
                band_pass.causal,
            )  # fmt: skip
            steps.append((StepType.EPOCHS, cut))
        if not return_raws and not return_epochs:
            to_trials = ToTrials(
                dataset.unit_factor, self.align, self.features, postprocess_pipeline
            )
            steps.append((StepType.ARRAY, to_trials))
        return [FixedPipeline(steps)]

    def get_data(
        self,
        dataset: BaseDataset,
        subjects: Sequence[Any] | None = None,
        return_epochs: bool = False,
        return_raws: bool = False,
        cache_config: Any = None,
        postprocess_pipeline: Any = None,
        process_pipelines: list[FixedPipeline] | None = None,
        additional_metadata: Any = None,
        n_jobs: int = 1,
    ) -> tuple[Any, np.ndarray, pd.DataFrame]:
        """Return trials, labels and metadata as MOABB does, with each trial's `onset` added."""
        if return_epochs or return_raws:
            return super().get_data(
                dataset, subjects, return_epochs, return_raws, cache_config,
                postprocess_pipeline, process_pipelines, additional_metadata, n_jobs,
            )  # fmt: skip
        pipeline = (
            process_pipelines
            or self.make_process_pipelines(dataset, postprocess_pipeline=postprocess_pipeline)
        )[0]
        subjects = dataset.subject_list if subjects is None else subjects
        return self.collect(dataset, subjects, pipeline, cache_config, additional_metadata).joined()

    def collect(
        self,
        dataset: BaseDataset,
        subjects: Sequence[Any],
        pipeline: FixedPipeline | None = None,
        cache_config: Any = None,
        additional_metadata: Any = None,
    ) -> Collected:
        """Load the subjects' runs, and keep account of what was dropped."""
        # MOABB's array cache would lose the channel names, so it sees only the earlier steps.
        *steps, (_, to_trials) = (pipeline or self.make_process_pipelines(dataset)[0]).steps
        to_labels, collected = self.make_labels_pipeline(dataset), Collected()
        if isinstance(dataset, Recordings) and (to_trials.align or "").startswith("causal"):
            dataset.order_in_time(subjects, ["run"])
        for subject in subjects:
            own, n_dropped = Collected(), len(collected.dropped)
            for place, epochs in self._runs(dataset, subject, steps, cache_config):
                found = notes(epochs)
                collected.dropped += [place | trial for trial in found["dropped"]]
                collected.flat += [place | channel for channel in found["flat"]]
                collected.warnings += [place | {"text": text} for text in found["warnings"]]
                if len(epochs) == 0:
                    continue
                onsets = epochs.events[:, 0] / epochs._raw_sfreq + dataset.interval[0]
                table = pd.DataFrame(place | {"onset": onsets})
                if additional_metadata:
                    extra = dataset.get_additional_metadata(**place)
                    columns = extra.columns if additional_metadata == "all" else additional_metadata
                    table = table.assign(**{name: extra[name].to_numpy() for name in columns})
                own.runs.append(to_trials.plain(epochs))
                own.tables.append(table)
                collected.labels += to_labels.transform(epochs.events)
            if not own.runs:
                reasons = [trial["reason"] for trial in collected.dropped[n_dropped:]]
                cause = f"all {len(reasons)} were dropped ({reasons[0]:.60})" if reasons else ""
                raise InputError(
                    f"{dataset.code}, subject {subject} has no trials: "
                    f"{cause or 'none is of the chosen classes'}. Check the trial settings."
                )
            collected.runs += map(to_trials.finish, own.aligned_runs(to_trials.align))
            collected.tables += own.tables
        return collected

    def _runs(
        self, dataset: BaseDataset, subject: Any, steps: list[Any], cache_config: Any
    ) -> list[tuple[dict[str, Any], mne.BaseEpochs]]:
        clean = Clean(self.cleaning.for_subject(subject), self.channels)
        own = [(kind, clean if isinstance(step, Clean) else step) for kind, step in steps]
        try:
            sessions = dataset.get_data([subject], cache_config, FixedPipeline(own))[subject]
        except InputError as error:
            error.args = (f"{dataset.code}, subject {subject}: {error}",)
            raise
        return [
            ({"subject": subject, "session": session, "run": run}, epochs)
            for session, runs in sessions.items()
            for run, epochs in runs.items()
            if epochs is not None
        ]
