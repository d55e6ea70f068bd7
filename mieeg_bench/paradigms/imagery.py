"""Plain motor-imagery trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from moabb.datasets.base import BaseDataset
from moabb.datasets.bids_interface import StepType
from moabb.datasets.preprocessing import FixedPipeline, SetRawAnnotations
from moabb.paradigms.motor_imagery import BaseMotorImagery

from mieeg_bench.datasets import DATASETS
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.paradigms.steps import BandPass, CutTrials, ToTrials
from mieeg_bench.signal.features import Features
from mieeg_bench.signal.trials import Trials, pick_channels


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
    filter : "iir" | "fir"
        MOABB's Butterworth filter, or MNE's Hamming-window design.
    scorer : str | callable | None
        Accuracy by default, for any number of classes.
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
        filter: str = "iir",
        scorer: Any = None,
    ) -> None:
        if filter not in ("iir", "fir"):
            raise InputError(f'filter must be "iir" or "fir", not {filter!r}.')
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
        interval = tuple(dataset.interval)
        steps = [
            (StepType.RAW, SetRawAnnotations(dataset.event_id, interval)),
            (StepType.RAW, BandPass(*self.filters[0], self.filter)),  # type: ignore[call-arg]
        ]
        if not return_raws:
            events, window = self.used_events(dataset), self.window(dataset)
            cut = CutTrials(events, interval, window, self.channels, self.resample)
            steps.append((StepType.EPOCHS, cut))
        if not return_raws and not return_epochs:
            to_trials = ToTrials(dataset.unit_factor, self.features, postprocess_pipeline)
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
        # MOABB's array cache would lose the channel names, so it sees only the earlier steps.
        to_epochs, to_trials = FixedPipeline(pipeline.steps[:-1]), pipeline.steps[-1][1]
        to_labels = self.make_labels_pipeline(dataset)
        runs, labels, metadata = [], [], []
        for subject in dataset.subject_list if subjects is None else subjects:
            try:
                sessions = dataset.get_data([subject], cache_config, to_epochs)[subject]
            except InputError as error:
                raise InputError(f"{dataset.code}, subject {subject}: {error}") from error
            found = [
                (session, run, epochs)
                for session, session_runs in sessions.items()
                for run, epochs in session_runs.items()
                if epochs is not None
            ]
            if not found:
                raise InputError(
                    f"{dataset.code}, subject {subject}: no trial of the chosen classes lies whole "
                    "inside a recording. Check the classes and the window."
                )
            for session, run, epochs in found:
                runs.append(to_trials.transform(epochs)["X"])
                labels += to_labels.transform(epochs.events)
                onsets = epochs.events[:, 0] / epochs._raw_sfreq + dataset.interval[0]
                table = pd.DataFrame(
                    {"subject": subject, "session": session, "run": run, "onset": onsets}
                )
                if additional_metadata:
                    extra = dataset.get_additional_metadata(subject, session, run)
                    columns = extra.columns if additional_metadata == "all" else additional_metadata
                    table = table.assign(**{name: extra[name].to_numpy() for name in columns})
                metadata.append(table)
        return _join(runs, metadata), np.array(labels), pd.concat(metadata, ignore_index=True)


def _join(runs: list[Any], metadata: list[pd.DataFrame]) -> np.ndarray:
    """Join runs, matching their channels by name to those of the first."""
    info = getattr(runs[0], "info", None)
    if info is None:  # a postprocess_pipeline made something else of the trials
        return np.concatenate(runs)
    for number, (run, table) in enumerate(zip(runs, metadata, strict=True)):
        where = "Subject {subject}, session {session}, run {run}".format(**table.iloc[0])
        if run.info.sfreq != info.sfreq:
            raise InputError(f"{where} has another sampling rate than the first run. Resample.")
        if differing := set(run.info.ch_names) ^ set(info.ch_names):
            raise InputError(
                f"{where} and the first run differ in channels {', '.join(sorted(differing))}. "
                "List the channels to use."
            )
        runs[number] = pick_channels(run, info.ch_names)
    subjects = np.concatenate([table["subject"].to_numpy() for table in metadata])
    return Trials(np.concatenate([np.asarray(run) for run in runs]), info, subjects)
