"""From a study's datasets and trial settings to MOABB's objects, without loading any data."""

import inspect
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, cast

from moabb.datasets.base import BaseDataset

from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import as_listed, check_distinct, spelled_as
from mieeg_bench.core.trials import channel_indices
from mieeg_bench.datasets import Epoched, Recordings, Simulated, find_dataset
from mieeg_bench.datasets.catalogue import known_channels
from mieeg_bench.errors import InputError, blaming, did_you_mean
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import REST, Online, TrialSettings
from mieeg_bench.study.schema import DatasetChoice, Study

_MAX_LEAD = 3.0  # seconds that a window may start before the cue
_GRACE = 1.0  # seconds


@dataclass(frozen=True)
class Source:
    """A dataset, the subjects to take from it and how to cut their trials."""

    choice: DatasetChoice
    dataset: BaseDataset
    subjects: list[Any]
    preprocessor: Preprocessor
    cohorts: tuple[str, ...] = ()  # the names under which its people are known, the first in tables
    warnings: tuple[str, ...] = ()  # on what matching it with others has changed

    @property
    def simulated(self) -> bool:
        return isinstance(self.dataset, Simulated)

    @property
    def code(self) -> str:
        return self.dataset.code

    @property
    def facts(self) -> Facts:
        is_cut = isinstance(self.dataset, Epoched) or self.choice.name == "PhysionetMI"
        return Facts(order="time", continuous=not is_cut)

    @property
    def settings(self) -> TrialSettings:
        return self.preprocessor.settings

    @property
    def classes(self) -> list[str]:
        """As the study calls them."""
        own = set(map(self.class_name, self.preprocessor.used_events))
        return sorted(own | {REST} if self.preprocessor.online else own)

    @property
    def names(self) -> set[str]:
        """What a study may call it."""
        return {self.code, self.choice.name, getattr(self.dataset, "given_name", self.code)}

    @property
    def command_seconds(self) -> float:
        """How long after its cue a trial's command counts: until no window has its label."""
        (start, end), online = self.dataset.interval, self.preprocessor.online
        return end - start + max(_GRACE, online.window / 2) if online else 0

    def class_name(self, own: str) -> str:
        return self.choice.classes.get(own, own)

    def person(self, subject: Any) -> str:
        return f"{self.cohorts[0]}/{as_listed(subject)}"

    def aliases(self, subject: Any) -> list[str]:
        """Return every name that another study could have for this person."""
        return [f"{cohort}/{as_listed(subject)}" for cohort in self.cohorts]

    def changed(self, **settings: Any) -> "Source":
        own = replace(self.preprocessor, settings=self.settings.changed(**settings))
        return replace(self, preprocessor=own)

    def file_of(self, subject: int | str, session: str, run: str) -> str:
        is_own = isinstance(self.dataset, Recordings)
        return str(self.dataset.files_of(subject)[session][run]) if is_own else ""


def resolve_datasets(study: Study, folder: Path) -> list[Source]:
    """Build and check the study's datasets. Paths are relative to `folder`."""
    sources = []
    for index, choice in enumerate(study.datasets):
        with blaming(f"datasets[{index}]"):
            dataset = choice._object or _build(choice, folder)
            subjects = _subjects(dataset, choice.subjects)
            if isinstance(dataset, Recordings):
                dataset.order_in_time(subjects, _timed(study))
            for own in set(choice.classes) - set(dataset.event_id):
                cure = did_you_mean(own, dataset.event_id)
                raise InputError(f'classes: {dataset.code} has no class "{own}". {cure}')
        is_tested = _is_tested(study, Source(choice, dataset, subjects, cast(Any, None)))
        preprocessor = _preprocessor(study.trials, choice, dataset, is_tested)
        if study.online:
            _check_online(study.trials, choice, dataset)
            windows = Online(window=study.online.window, step=study.online.step)
            preprocessor = replace(preprocessor, online=windows)
        sources.append(Source(choice, dataset, subjects, preprocessor, _cohorts(choice, dataset)))
        if is_tested or study.match_channels == "shared":
            _check_channels(sources[-1])
        if is_tested:
            with blaming("evaluation"):
                _check_evaluation(study, sources[-1])
    with blaming("datasets"):
        check_distinct([source.code for source in sources])
    return _with_shared_cohorts(sources)


def tested_with_others(study: Study, sources: list[Source]) -> list[list[Source]]:
    """Return each tested dataset, followed by the others that its folds train on."""
    for name in study.evaluation.test_datasets or ():
        if not any(name in source.names and not source.choice.train_only for source in sources):
            known = sorted(n for own in sources if not own.choice.train_only for n in own.names)
            raise InputError(
                f'test_datasets: "{name}" cannot be tested. {did_you_mean(name, known)}'
            )
    if not (tested := [source for source in sources if _is_tested(study, source)]):
        raise InputError("every dataset is `train_only`. Add one to test on.")
    with_all = study.evaluation.name == "CrossDataset"
    return [
        [own, *(s for s in sources if s is not own and (with_all or s.choice.train_only))]
        for own in tested
    ]


def _is_tested(study: Study, source: Source) -> bool:
    named = study.evaluation.test_datasets
    return not source.choice.train_only and (named is None or bool(source.names & set(named)))


def _cohorts(choice: DatasetChoice, dataset: BaseDataset) -> tuple[str, ...]:
    """Subject 1 is the same person in a dataset's tasks, and in one lab's files."""
    stated = [choice.people] if choice.people else []
    if isinstance(dataset, Recordings):
        has_name = dataset.given_name != type(dataset).__name__
        return (*stated, dataset.given_name if has_name else dataset.code, dataset.origin)
    if choice.name.startswith("Physionet"):
        return (*stated, "PhysioNet")
    return (*stated, dataset.code if isinstance(dataset, Simulated) else choice.name)


def _with_shared_cohorts(sources: list[Source]) -> list[Source]:
    """Give datasets of the same people the same first name."""
    cohorts: list[list[str]] = []
    for source in sources:
        linked = [own for own in cohorts if set(own) & set(source.cohorts)]
        cohorts = [own for own in cohorts if own not in linked]
        cohorts.append(list(dict.fromkeys(chain(*linked, source.cohorts))))
    return [
        replace(source, cohorts=next(tuple(own) for own in cohorts if source.cohorts[0] in own))
        for source in sources
    ]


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
    names = choice.name, getattr(dataset, "given_name", choice.name), dataset.code
    spellings = subject, as_listed(subject)
    return {as_listed(subject), *(f"{name}/{own}" for name in names for own in spellings)}


def _check_online(trials: TrialSettings, choice: DatasetChoice, dataset: BaseDataset) -> None:
    if isinstance(dataset, Epoched):
        raise InputError(f"online: {dataset.code} holds cut trials. It needs whole recordings.")
    if choice.name == "PhysionetMI":
        raise InputError(
            "online: PhysionetMI ends its trials a second early, which would count as rest. "
            "Use PhysionetLeftRight or PhysionetFistsFeet."
        )
    if trials.tmin or trials.tmax is not None:
        raise InputError(
            "online: a class lasts for the dataset's whole `interval`. Remove `tmin` and `tmax`, "
            "and set the length under `online.window`."
        )


def _timed(study: Study) -> list[str]:
    """Return whether the order of each "session" and "run" in time matters."""
    if study.calibration:
        return ["session", "run"]
    is_causal = (study.trials.align or "").startswith("causal")
    return ["run"] if is_causal or study.evaluation.split == "chronological" else []


def _build(choice: DatasetChoice, folder: Path) -> BaseDataset:
    if "object" in choice.parameters:
        raise InputError("it was an object in Python. Run the study from there.")
    choice.name = (kind := find_dataset(choice.name)).__name__
    known = inspect.signature(kind).parameters
    choice.parameters = {spelled_as(key, known): own for key, own in choice.parameters.items()}
    if issubclass(kind, Recordings):
        root = Path(str(choice.parameters.get("root", "."))).expanduser()
        choice.parameters = choice.parameters | {"root": str((folder / root).resolve())}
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
    trials: TrialSettings, choice: DatasetChoice, dataset: BaseDataset, is_tested: bool
) -> Preprocessor:
    if wanted := trials.classes:
        names = {own: choice.classes.get(own, own) for own in dataset.event_id}
        classes = [own for name in wanted for own in names if names[own] == name]
        lacking = [name for name in wanted if name not in names.values()]
        # A dataset that is only trained on may lack some.
        trials = trials.changed(classes=classes + lacking * (is_tested or len(classes) < 2))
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
    if evaluation.name != "CrossSubject" and not (evaluation.tests_new_people and evaluation.folds):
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
