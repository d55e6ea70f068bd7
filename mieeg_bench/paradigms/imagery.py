"""Motor-imagery trials, plain or with a network's fixed first stage."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from moabb.datasets.base import BaseDataset
from moabb.datasets.bids_interface import StepType
from moabb.datasets.preprocessing import FixedPipeline, FixedTransformer
from moabb.paradigms.motor_imagery import BaseMotorImagery

from mieeg_bench.core.schema import validate
from mieeg_bench.core.trial_kinds import RUN
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials, is_centred, join_runs, with_features
from mieeg_bench.datasets import DATASETS, Recordings
from mieeg_bench.datasets.catalogue import corrected
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.runs import name_run
from mieeg_bench.preprocessing.settings import TrialSettings, is_causal
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.signal.region_modes import RegionModes


class ImageryTrials(BaseMotorImagery):
    """Band-passed trials (trials, channels, times) in microvolts that carry their channel names.

    The array's `info` holds those names and the rate. With the causal filter, `return_raws` gives
    recordings that are filtered forwards only. A run in which most channels are dead is dropped
    from the array, but not with `return_epochs`, where MOABB takes each run by itself.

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
        self.cleaning = dict(cleaning or {})
        self.align = align
        self._settings()  # refuses a mistake now

    @property
    def datasets(self) -> list[BaseDataset]:
        """Ours that need no arguments, then MOABB's."""
        ours = [dataset() for dataset in DATASETS.values()]
        return [dataset for dataset in ours if self.is_valid(dataset)] + super().datasets

    def is_valid(self, dataset: BaseDataset) -> bool:
        return super().is_valid(corrected(dataset))

    def _settings(self) -> TrialSettings:
        """MOABB and its users change a paradigm's attributes, so they are read each time."""
        named = {
            name: getattr(self, name) for name in ("tmin", "tmax", "channels", "filter", "align")
        }
        named |= {"band": self.filters[0], "sfreq": self.resample}
        return validate(self.cleaning | named, TrialSettings).changed(classes=self.events)

    def used_events(self, dataset: BaseDataset) -> dict[str, int]:
        return Preprocessor.for_dataset(dataset, self._settings()).used_events

    def make_process_pipelines(
        self,
        dataset: BaseDataset,
        return_epochs: bool = False,
        return_raws: bool = False,
        postprocess_pipeline: Any = None,
    ) -> list[FixedPipeline]:
        if self.align and (return_epochs or return_raws):
            raise InputError("Aligned trials come as arrays only. Ask for those, or drop `align`.")
        preprocessor = Preprocessor.for_dataset(dataset, self._settings())
        if return_raws:
            return [FixedPipeline(preprocessor.steps()[:-1])]
        if return_epochs:
            return [FixedPipeline(preprocessor.steps("cut_unless_empty"))]
        alignment = Alignment.of(preprocessor.settings.align, is_centred(self.features))
        to_arrays = _ToArrays(preprocessor, alignment, self.features, postprocess_pipeline)
        return [FixedPipeline([*preprocessor.steps(), (StepType.ARRAY, to_arrays)])]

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
                corrected(dataset), subjects, return_epochs, return_raws, cache_config,
                postprocess_pipeline, process_pipelines, additional_metadata, n_jobs,
            )  # fmt: skip
        pipeline = (
            process_pipelines
            or self.make_process_pipelines(dataset, postprocess_pipeline=postprocess_pipeline)
        )[0]
        # MOABB's array cache would lose the channel names, so it sees only the earlier steps.
        *steps, (_, to_arrays) = pipeline.steps
        preprocessor, runs, tables, labels = to_arrays.preprocessor, [], [], []
        subjects = dataset.subject_list if subjects is None else subjects
        if isinstance(dataset, Recordings) and is_causal(self.align):
            dataset.order_in_time(subjects, ["run"])
        for subject in subjects:
            trials = to_arrays.aligned(preprocessor.load(dataset, subject, steps, cache_config))
            for run in trials.each("session", "run"):
                table = run.table[[*RUN, "onset"]]
                place = table[RUN].to_dict("records")[0]
                if additional_metadata:
                    extra = dataset.get_additional_metadata(**place)
                    columns = extra.columns if additional_metadata == "all" else additional_metadata
                    table = table.assign(**{name: extra[name].to_numpy() for name in columns})
                values = run.load(np.float64 if run.info.features is None else np.float32)
                runs.append((name_run(place), to_arrays.finish(values)))
                tables.append(table)
                labels += run.table["label"].tolist()
        table = pd.concat(tables, ignore_index=True)
        if getattr(runs[0][1], "info", None) is None:  # `postprocess_pipeline` made something else
            return np.concatenate([values for _, values in runs]), np.array(labels), table
        joined = join_runs(runs)
        joined.subjects = table["subject"].to_numpy()
        return joined, np.array(labels), table


class _ToArrays(FixedTransformer):
    """The last step, from a run's epochs to the paradigm's form."""

    def __init__(
        self,
        preprocessor: Preprocessor,
        alignment: Alignment | None,
        features: Features | None,
        postprocess: Any,
    ) -> None:
        self.preprocessor, self.alignment = preprocessor, alignment
        self.features, self.postprocess = features, postprocess

    def aligned(self, subject: TrialSet) -> TrialSet:
        """Return a subject's whitened trials, or their centred features."""
        if self.alignment is None:
            return subject
        aligned = self.alignment.apply(subject)
        if self.alignment.centres_features:
            return aligned.with_features(self.features)
        return replace(aligned, info=replace(aligned.info, is_whitened=True))

    def transform(self, epochs: mne.BaseEpochs, y: None = None) -> dict[str, np.ndarray]:
        if self.alignment:
            raise InputError("One run cannot be aligned by itself. Use the paradigm's `get_data`.")
        return {"X": self.finish(self.preprocessor.trials(epochs)), "events": epochs.events}

    def finish(self, plain: Trials) -> np.ndarray:
        trials = with_features(plain, self.features)
        return trials if self.postprocess is None else self.postprocess.transform(trials)

    def __repr__(self) -> str:
        return repr(self.get_params())  # in full, for MOABB's keys


class _Precomputed(ImageryTrials):
    features_type: Any

    def __init__(self, *args: Any, **settings: Any) -> None:
        names = [field.name for field in fields(self.features_type) if field.name in settings]
        self.features = self.features_type(**{name: settings.pop(name) for name in names})
        super().__init__(*args, **settings)


class RegionMVMD(_Precomputed):
    """Trials with each brain region's modes, for RMF-Net.

    Takes the arguments of `ImageryTrials`, and `n_modes`, `alpha`, `tol`, `max_iter`, `regions`.
    State these here alone: `NetworkClassifier` passes them on to the network. The array is
    (trials, channels, planes, times): the plain trials, and then the modes' spectral gains.
    """

    features_type = RegionModes


class PhaseLocking(_Precomputed):
    """The logarithm of each band's kernel PLV matrix, for MFMSRNet.

    Takes the arguments of `ImageryTrials`, and `bands`, `sigma`, `ridge`, `reference`.
    `align` subtracts each session's mean of these logarithms, and whitens no trial. The array is
    (trials, channels, bands, channels).
    """

    features_type = PhaseKernels
