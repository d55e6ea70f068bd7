"""From a study's datasets and trial settings to MOABB's objects, without loading any data."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from moabb.datasets.base import BaseDataset

from mieeg_bench.core.schema import as_listed, check_distinct, spelled_as
from mieeg_bench.core.trials import channel_indices
from mieeg_bench.datasets import Recordings, Simulated, find_dataset
from mieeg_bench.datasets.catalogue import known_channels
from mieeg_bench.errors import InputError, blaming, did_you_mean
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.study.schema import DatasetChoice, Study

_MAX_LEAD = 3.0  # seconds that a window may start before the cue


@dataclass(frozen=True)
class Source:
    """A dataset, the subjects to take from it and how to cut their trials."""

    choice: DatasetChoice
    dataset: BaseDataset
    subjects: list[Any]
    preprocessor: Preprocessor

    @property
    def simulated(self) -> bool:
        return isinstance(self.dataset, Simulated)

    @property
    def code(self) -> str:
        return self.dataset.code

    @property
    def settings(self) -> TrialSettings:
        return self.preprocessor.settings

    @property
    def classes(self) -> list[str]:
        return sorted(self.preprocessor.used_events)

    def file_of(self, subject: int | str, session: str, run: str) -> str:
        is_own = isinstance(self.dataset, Recordings)
        return str(self.dataset.files_of(subject)[session][run]) if is_own else ""


def resolve_datasets(study: Study, folder: Path) -> list[Source]:
    """Build and check the study's datasets. Paths are relative to `folder`."""
    sources = []
    for index, choice in enumerate(study.datasets):
        with blaming(f"datasets[{index}]"):
            choice.name = (kind := find_dataset(choice.name)).__name__
            known = inspect.signature(kind).parameters
            choice.parameters = {spelled_as(k, known): v for k, v in choice.parameters.items()}
            if choice.name in ("Recordings", "Epoched"):
                root = Path(str(choice.parameters.get("root", "."))).expanduser()
                choice.parameters = choice.parameters | {"root": str((folder / root).resolve())}
            dataset = _build(choice)
            subjects = _subjects(dataset, choice.subjects)
            if isinstance(dataset, Recordings):
                dataset.order_in_time(subjects, _timed(study))
        sources.append(
            Source(choice, dataset, subjects, _preprocessor(study.trials, choice, dataset))
        )
        _check_channels(sources[-1])
        with blaming("evaluation"):
            _check_evaluation(study, sources[-1])
    with blaming("datasets"):
        check_distinct([source.code for source in sources])
    return sources


def check_bad_channels(study: Study, sources: list[Source]) -> None:
    """Refuse a subject in `bad_channels` who is not there, or who could be one of several."""
    for key in set(study.trials.bad_channels or ()) - {"all"}:
        having = [
            (source, subject)
            for source in sources
            for subject in source.dataset.subject_list
            if key in _keys_of(subject, source.choice, source.dataset)
        ]
        if not having:
            raise InputError(f"trials.bad_channels: there is no subject {key}. Correct it.")
        taken = [(source, subject) for source, subject in having if subject in source.subjects]
        if len(taken) > 1:
            cures = " or ".join(f"{source.code}/{subject}" for source, subject in taken)
            raise InputError(
                f"trials.bad_channels: several datasets have a subject {key}. Write {cures}."
            )


def _keys_of(subject: Any, choice: DatasetChoice, dataset: BaseDataset) -> set[int | str]:
    """Return the keys of `bad_channels` that stand for a subject: `3`, or `Dataset/3`."""
    names = choice.name, choice.parameters.get("name", choice.name), dataset.code
    spellings = subject, as_listed(subject)
    return {as_listed(subject), *(f"{name}/{own}" for name in names for own in spellings)}


def _timed(study: Study) -> list[str]:
    """Return whether the order of each "session" and "run" in time matters."""
    if study.calibration:
        return ["session", "run"]
    is_causal = (study.trials.align or "").startswith("causal")
    return ["run"] if is_causal or study.evaluation.split == "chronological" else []


def _build(choice: DatasetChoice) -> BaseDataset:
    kind = find_dataset(choice.name)
    known = inspect.signature(kind).parameters
    for name in choice.parameters:
        if name not in known:
            cure = did_you_mean(name, known) if known else "It takes none."
            raise InputError(f'parameters: {choice.name} has no parameter "{name}". {cure}')
    try:
        return kind(**choice.parameters)
    except (TypeError, ValueError) as error:
        raise InputError(f"parameters: {error}") from error


def _subjects(dataset: BaseDataset, wanted: list[int | str] | None) -> list[Any]:
    """Return the subjects in the dataset's order, so that no fold depends on the study's."""
    present = dataset.subject_list
    for subject in wanted or ():
        if lacking := getattr(dataset, "left_out", {}).get(subject):
            raise InputError(f"subjects: {subject} lacks {' and '.join(lacking)}. Leave it out.")
        if subject not in map(as_listed, present):
            listed = present if len(present) <= 20 else [*present[:3], "…", present[-1]]
            raise InputError(
                f"subjects: {dataset.code} has no subject {subject}. "
                f"It has {', '.join(map(str, listed))}."
            )
    return [subject for subject in present if wanted is None or as_listed(subject) in wanted]


def _preprocessor(
    trials: TrialSettings, choice: DatasetChoice, dataset: BaseDataset
) -> Preprocessor:
    bads = trials.bad_channels or {}
    by_subject = {
        as_listed(subject): [
            name for key in _keys_of(subject, choice, dataset) for name in bads.get(key, ())
        ]
        for subject in dataset.subject_list
    }
    trials = trials.changed(bad_channels=by_subject | {"all": trials.bad_for_all})
    with blaming(
        "trials.classes" if set(trials.classes or ()) - set(dataset.event_id) else "trials"
    ):
        preprocessor = Preprocessor.for_dataset(dataset, trials)
    tmin, tmax = trials.tmin, cast(float, preprocessor.settings.tmax)
    duration = dataset.interval[1] - dataset.interval[0]
    if tmax > duration + 1e-9 or tmin < -_MAX_LEAD or (tmax - tmin) * (trials.sfreq or 0) < 2:
        raise InputError(
            f"trials: the window from {tmin:g} to {tmax:g} s does not fit the trials of "
            f"{dataset.code}, which last {duration:g} s. Keep `tmin` and `tmax` within "
            f"-{_MAX_LEAD:g} and {duration:g}."
        )
    return preprocessor


def _check_channels(source: Source) -> None:
    """Check names now where a dataset's channels are known. Otherwise its first file does."""
    if (known := known_channels(source.dataset)) is None:
        return
    trials = source.settings
    named = {
        "channels": trials.channels or [],
        "reference": trials.reference_sites,
        "bad_channels": [name for names in (trials.bad_channels or {}).values() for name in names],
    }
    for key, names in named.items():
        channel_indices(names, known, f"trials.{key}: {source.code}")


def _check_evaluation(study: Study, source: Source) -> None:
    evaluation, code, subjects = study.evaluation, source.code, source.subjects
    if evaluation.name == "CrossSession" and source.dataset.n_sessions < 2:
        raise InputError(
            f"CrossSession needs two sessions, and {code} has one. "
            "Use WithinSession or CrossSubject."
        )
    if evaluation.name != "CrossSubject":
        return
    for subject in evaluation.test_subjects or ():
        if subject not in map(as_listed, subjects):
            raise InputError(
                f"test_subjects: {subject} is not among the subjects taken from {code}."
            )
    needed = evaluation.folds or len(evaluation.test_subjects or "1") + 1
    if len(subjects) < needed:
        raise InputError(
            f"these folds need at least {needed} subjects, and the study takes {len(subjects)} "
            f"from {code}. Add subjects or test fewer at a time."
        )
