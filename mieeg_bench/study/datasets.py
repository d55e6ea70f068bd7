"""From a study's datasets and trial settings to MOABB's objects, without loading any data."""

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path, PureWindowsPath
from typing import Any, cast

from moabb.datasets.base import BaseDataset

from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import as_listed, check_distinct, spelled_as
from mieeg_bench.core.shell import command_line
from mieeg_bench.core.trials import channel_indices
from mieeg_bench.datasets import Recordings, Simulated, find_dataset
from mieeg_bench.datasets.cap import Cap
from mieeg_bench.datasets.catalogue import corrected, entry_of, facts_of, known_channels
from mieeg_bench.datasets.obstacles import obstacles
from mieeg_bench.datasets.recordings.finding import NoFilesError, split_pattern
from mieeg_bench.datasets.recordings.readers import Reader
from mieeg_bench.errors import InputError, blaming, check_known, did_you_mean
from mieeg_bench.evaluations import UnsuitedError, split_named
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.study.schema import DatasetChoice, Study
from mieeg_bench.study.variants import causal_alignment

_MAX_LEAD = 3.0  # seconds that a window may start before the cue
_CHANNEL_KEYS = {"rename", "exclude", "include"}


@dataclass(frozen=True)
class Source:
    """A dataset, the subjects to take from it and how to cut their trials."""

    choice: DatasetChoice
    dataset: BaseDataset
    subjects: list[Any]
    preprocessor: Preprocessor
    cohorts: tuple[str, ...] = ()  # the names under which its people are known, the first in tables
    warnings: tuple[str, ...] = ()  # the catalogue's, and on what matching it with others changed

    @property
    def simulated(self) -> bool:
        """Whether its signals are made up."""
        return isinstance(self.dataset, Simulated)

    @property
    def code(self) -> str:
        """Its name in tables."""
        return self.dataset.code

    @property
    def facts(self) -> Facts:
        """What the dataset or the catalogue states, unless the study states otherwise."""
        return facts_of(self.dataset).model_copy(update=self.choice.facts)

    @property
    def settings(self) -> TrialSettings:
        """The study's `trials`, completed for this dataset."""
        return self.preprocessor.settings

    @property
    def cued_classes(self) -> list[str]:
        """Those of the cues, as the study calls them."""
        return sorted(set(map(self.class_name, self.preprocessor.used_events)))

    @property
    def classes(self) -> list[str]:
        """All that a pipeline tells apart. Windows add rest."""
        return sorted({*self.cued_classes, *self.preprocessor.kind.added_classes})

    @property
    def names(self) -> set[str]:
        """What a study may call it."""
        return _names(self.choice, self.dataset)

    def class_name(self, name: str) -> str:
        """Return what the study calls one of the dataset's classes."""
        return self.choice.classes.get(name, name)

    def person(self, subject: Any) -> str:
        """Return the name by which all datasets of the study know a subject."""
        return f"{self.cohorts[0]}/{as_listed(subject)}"

    def aliases(self, subject: Any) -> list[str]:
        """Return every name that another study could have for this person."""
        return [f"{cohort}/{as_listed(subject)}" for cohort in self.cohorts]

    def changed(self, **settings: Any) -> "Source":
        """Return the source with other trial settings."""
        preprocessor = replace(self.preprocessor, settings=self.settings.changed(**settings))
        return replace(self, preprocessor=preprocessor)

    def warned(self, *warnings: str) -> "Source":
        """Return the source with more warnings."""
        return replace(self, warnings=self.warnings + warnings)

    def file_of(self, subject: int | str, session: str, run: str) -> str:
        """Return the file of a run, or "" unless it is one of the user's recordings."""
        if isinstance(self.dataset, Recordings):
            return str(self.dataset.files_of(subject)[session][run])
        return ""


def resolve_datasets(
    study: Study, folder: Path, skip: Callable[[str, UnsuitedError], None] | None = None
) -> list[Source]:
    """Build and check the datasets of a study of one evaluation. Paths are relative to `folder`.

    One that cannot take the evaluation is refused, unless there is a `skip` to tell its code.
    """
    folder = folder / (study.root or "")
    sources = [_source(study, index, folder) for index in range(len(study.datasets))]
    with blaming("datasets"):
        check_distinct([source.code for source in sources])
    for source in sources:
        try:
            _check_suited(study, source)
        except UnsuitedError as error:
            if skip is None:
                raise
            skip(source.code, error)
    return _with_shared_cohorts(sources)


def _source(study: Study, index: int, folder: Path) -> Source:
    choice = study.datasets[index]
    with blaming(f"datasets[{index}]"):
        dataset = corrected(choice._object) if choice._object else _build(choice, folder)
        subjects = _subjects(dataset, choice.subjects)
        _check_caps(study, choice, dataset, subjects)
        if isinstance(dataset, Recordings):
            dataset = copy(dataset)  # each evaluation orders the user's object for itself
            dataset.order_in_time(subjects, _timed_levels(study))
        for name in choice.classes:
            check_known(name, dataset.event_id, f"classes: {dataset.code} has no class")

    facts = facts_of(dataset).model_copy(update=choice.facts)
    is_tested = study.tests(choice, _names(choice, dataset))
    for use, obstacle in obstacles(dataset, facts).items():
        if key := _uses(study, is_tested).get(use):
            raise InputError(f"{key}: {dataset.code} {obstacle.cause}. {obstacle.cure}")
    preprocessor = _preprocessor(study.trials, choice, dataset, is_tested).sliding(study.online)
    study.check_window()
    cohorts = tuple(filter(None, [choice.people, *facts.people]))
    source = Source(choice, dataset, subjects, preprocessor, cohorts)
    if is_tested or study.match_channels == "shared":
        _check_channels(source)
    caution = entry_of(dataset).caution
    return source.warned(f"{dataset.code}: {caution}") if caution else source


def _check_suited(study: Study, source: Source) -> None:
    """Refuse a tested dataset whose sessions or subjects are too few for the evaluation."""
    evaluation = study.evaluation
    if not study.tests(source.choice, source.names):
        return
    obstacle = obstacles(source.dataset, source.facts).get(evaluation.name)
    with blaming("evaluation"):
        if obstacle and evaluation.needs_sessions:
            raise UnsuitedError(f"{source.code} {obstacle.cause}.", obstacle.cure)
        evaluation.check_subjects(source.subjects, source.code)


def _uses(study: Study, is_tested: bool) -> dict[str, str]:
    """Return what a study asks of a dataset, as `obstacles` calls that, and under which key."""
    evaluation, causal = study.evaluation, causal_alignment(study)
    uses = {
        "any study": ("datasets", True),
        "online": ("online", study.online),
        "calibration": ("calibration", is_tested and study.calibration),
        "chronological": ("split", is_tested and split_named(evaluation.split).is_chronological),
        "causal alignment": (causal[0] if causal else "", causal),
        "causal access": (study.causal_entry, is_tested and study.causal_entry),
        "mirror": ("augment", study.mirrors),
    }
    return {use: key for use, (key, is_asked) in uses.items() if is_asked}


def _timed_levels(study: Study) -> list[str]:
    """Return those of "session" and "run" whose order in time matters."""
    if study.calibration or study.causal_entry:
        return ["session", "run"]
    return ["run"] if {"chronological", "causal alignment"} & set(_uses(study, True)) else []


def _with_shared_cohorts(sources: list[Source]) -> list[Source]:
    """Give datasets of the same people the same first name."""
    joined: dict[str, tuple[str, ...]] = {}  # for each name, all that stand for the same people
    for source in sources:
        linked = [names for name, names in joined.items() if name in source.cohorts]
        names = tuple(dict.fromkeys(chain(*linked, source.cohorts)))
        joined = {name: joined[name] for name in joined if name not in names}
        joined |= dict.fromkeys(names, names)
    return [replace(source, cohorts=joined[source.cohorts[0]]) for source in sources]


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


def _names(choice: DatasetChoice, dataset: BaseDataset) -> set[str]:
    return {dataset.code, choice.name, getattr(dataset, "given_name", dataset.code)}


def _keys_of(subject: Any, choice: DatasetChoice, dataset: BaseDataset) -> set[int | str]:
    """Return the keys of `bad_channels` that stand for a subject: `3`, or `Dataset/3`."""
    pairs = product(_names(choice, dataset), (subject, as_listed(subject)))
    return {as_listed(subject), *(f"{name}/{label}" for name, label in pairs)}


def _check_caps(
    study: Study, choice: DatasetChoice, dataset: BaseDataset, subjects: list[Any]
) -> None:
    by_cap = (
        [subject for subject in subjects if first <= subject <= last]
        for first, last in entry_of(dataset).caps
    )
    groups = list(filter(None, by_cap))
    if len(groups) > 1 and not (study.trials.channels or choice.rename or choice.exclude):
        lines = " or ".join(f"`subjects: {group}`" for group in groups)
        raise InputError(
            f"the subjects of {dataset.code} wore different caps. Write {lines}, or list in "
            "`trials.channels` electrodes that all have."
        )


def _build(choice: DatasetChoice, folder: Path) -> BaseDataset:
    if "object" in choice.parameters:
        raise InputError(
            "it was an object in Python, which a run folder cannot keep. Run the study from there. "
            "For `explain`, save its trials as files, and name those in the study."
        )
    kind = find_dataset(choice.name)
    choice.name = kind.__name__
    known = inspect.signature(kind).parameters
    choice.parameters = {spelled_as(key, known): value for key, value in choice.parameters.items()}
    channels, stated_root = {}, str(choice.parameters.get("root", "."))
    if issubclass(kind, Recordings):
        channels = choice.model_dump(include=_CHANNEL_KEYS, exclude_defaults=True)
        root = (folder / Path(stated_root).expanduser()).resolve()
        choice.parameters = choice.parameters | {"root": str(root)}
        for key in filter(choice.parameters.get, channels):
            raise InputError(f"`{key}` is also under `parameters`. Write it in one place.")
    for name in choice.parameters:
        if name in _CHANNEL_KEYS and name not in known:
            raise InputError(f"parameters: write `{name}` beside the dataset's `name` instead.")
        if name not in known:
            cure = did_you_mean(name, known) if known else "It takes none."
            raise InputError(f'parameters: {choice.name} has no parameter "{name}". {cure}')
    with blaming("parameters"):
        if reader := choice.parameters.get("reader"):  # a run's copy wins over its original
            channels["reader"] = Reader.of(reader, folder, root)
        try:
            built = kind(**choice.parameters | channels)
        except NoFilesError as error:
            if not PureWindowsPath(stated_root).anchor:  # then it is no run's study.yml
                raise
            start, _ = split_pattern(str(choice.parameters["files"]), root)
            old = stated_root if start.is_relative_to(root) else start
            raise InputError(
                f"{error} If the recordings have moved, run the study with "
                f"{command_line('--moved', f'{old}=NEW')}, where NEW holds what {old} held."
            ) from None
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from error
    dataset = corrected(built, choice.parameters)
    if dataset is not built:  # a run's filled-in study must not state MOABB's wrong defaults
        changed = [name for name in known if vars(dataset).get(name) != vars(built).get(name)]
        choice.parameters |= {name: vars(dataset)[name] for name in changed}
    return dataset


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
    sfreq = trials.sfreq or _stated_rate(dataset)
    trials = trials.changed(sfreq=sfreq)
    if wanted := trials.classes:
        renamed = {event: choice.classes.get(event, event) for event in dataset.event_id}
        classes = [event for name in wanted for event in renamed if renamed[event] == name]
        if is_tested or len(classes) < 2:  # one that is only trained on may lack some
            classes += [name for name in wanted if name not in renamed.values()]
        trials = trials.changed(classes=classes)
    bads = trials.bad_channels or {}
    by_subject = {
        as_listed(subject): [
            name for key in _keys_of(subject, choice, dataset) for name in bads.get(key, ())
        ]
        for subject in dataset.subject_list
    }
    # All pipelines share these trials, and each aligns them in its own way.
    trials = trials.changed(bad_channels=by_subject | {"all": trials.bad_for_all}, align=None)
    with blaming(
        "trials.classes" if set(trials.classes or ()) - set(dataset.event_id) else "trials"
    ):
        preprocessor = Preprocessor.for_dataset(dataset, trials)
    lines = choice.rename, choice.exclude, choice.include
    if any(lines) and (preprocessor.cap or choice._object):  # else `Recordings` was built with them
        preprocessor = replace(preprocessor, cap=(preprocessor.cap or Cap()).changed(*lines))
    tmin, tmax = trials.tmin, cast(float, preprocessor.settings.tmax)
    duration = dataset.interval[1] - dataset.interval[0]
    latest = duration + 1 / sfreq  # MOABB includes the sample at the end
    if tmax > latest + 1e-9 or tmin < -_MAX_LEAD or preprocessor.seconds * sfreq < 2:
        raise InputError(
            f"trials: the window from {tmin:g} to {tmax:g} s does not fit the trials of "
            f"{dataset.code}, which last {duration:g} s. Keep `tmin` and `tmax` within "
            f"-{_MAX_LEAD:g} and {duration:g}."
        )
    return preprocessor


def _stated_rate(dataset: BaseDataset) -> float:
    """Return the rate in a dataset's metadata, which MOABB's own datasets have."""
    metadata = getattr(dataset, "METADATA", None)
    if metadata is None:
        raise InputError(f"trials.sfreq: {dataset.code} states no rate. Give one, such as 250.")
    return float(metadata.acquisition.sampling_rate)


def _check_channels(source: Source) -> None:
    """Check names now where a dataset's channels are known. Otherwise its first file does."""
    known = known_channels(source.dataset)
    if known is not None and not source.choice.rename:
        for key, names in source.settings.named_channels.items():
            channel_indices(names, known, f"trials.{key}: {source.code}")
