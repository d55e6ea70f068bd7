"""From a study's datasets and trial settings to MOABB's objects, without loading any data."""

import inspect
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from typing import Any, cast

from moabb.datasets.base import BaseDataset

from mieeg_bench.core.facts import Facts
from mieeg_bench.core.imports import look_beside
from mieeg_bench.core.schema import as_listed, check_distinct, spelled_as
from mieeg_bench.core.trials import channel_indices
from mieeg_bench.datasets import Recordings, Simulated, find_dataset
from mieeg_bench.datasets.cap import Cap
from mieeg_bench.datasets.catalogue import corrected, entry_of, facts_of, known_channels
from mieeg_bench.datasets.obstacles import obstacles
from mieeg_bench.errors import InputError, blaming, did_you_mean
from mieeg_bench.evaluations import split_named
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import REST, Online, TrialSettings
from mieeg_bench.study.schema import DatasetChoice, Study

_MAX_LEAD = 3.0  # seconds that a window may start before the cue
_GRACE = 1.0  # seconds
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
        return isinstance(self.dataset, Simulated)

    @property
    def code(self) -> str:
        return self.dataset.code

    @property
    def facts(self) -> Facts:
        """What the dataset or the catalogue states, unless the study states otherwise."""
        return facts_of(self.dataset).model_copy(update=self.choice.facts)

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
    sources, folder = [], folder / (study.root or "")
    look_beside(folder.resolve())  # for a `reader`
    for index, choice in enumerate(study.datasets):
        with blaming(f"datasets[{index}]"):
            dataset = corrected(choice._object) if choice._object else _build(choice, folder)
            subjects = _subjects(dataset, choice.subjects)
            _check_caps(study, choice, dataset, subjects)
            if isinstance(dataset, Recordings):
                dataset.order_in_time(subjects, _timed(study))
            for own in set(choice.classes) - set(dataset.event_id):
                cure = did_you_mean(own, dataset.event_id)
                raise InputError(f'classes: {dataset.code} has no class "{own}". {cure}')
        source = Source(choice, dataset, subjects, cast(Any, None))
        is_tested = _is_tested(study, source)
        for use, obstacle in obstacles(dataset, source.facts).items():
            if key := _asked(study, is_tested).get(use):
                raise InputError(f"{key}: {dataset.code} {obstacle.cause}. {obstacle.cure}")
        preprocessor = _preprocessor(study.trials, choice, dataset, is_tested)
        if study.online:
            _check_online(study.trials)
            windows = Online(window=study.online.window, step=study.online.step)
            preprocessor = replace(preprocessor, online=windows)
        cohorts = tuple(filter(None, [choice.people, *source.facts.people]))
        caution = entry_of(dataset).caution
        warnings = (f"{dataset.code}: {caution}",) if caution else ()
        sources.append(Source(choice, dataset, subjects, preprocessor, cohorts, warnings))
        if is_tested or study.match_channels == "shared":
            _check_channels(sources[-1])
        if is_tested:
            with blaming("evaluation"):
                study.evaluation.check_subjects(subjects, dataset.code)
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
    with_all = study.evaluation.across_datasets
    return [
        [own, *(s for s in sources if s is not own and (with_all or s.choice.train_only))]
        for own in tested
    ]


def _is_tested(study: Study, source: Source) -> bool:
    named = study.evaluation.test_datasets
    return not source.choice.train_only and (named is None or bool(source.names & set(named)))


def check_people(group: list[Source]) -> list[Source]:
    """Refuse a label that may be one person in the tested and in another of the user's datasets.

    Two `name`s say that they are different people, unless their files share a folder. The tested
    source then comes back with a warning that says so.
    """
    (tested, *others), strangers = group, dict[str, None]()
    for other, subject in product(others, tested.subjects):
        pair = tested, other
        is_stated = tested.cohorts == other.cohorts or all(each.choice.people for each in pair)
        if is_stated or not all(isinstance(each.dataset, Recordings) for each in pair):
            continue
        folders = [
            {
                path.parent
                for label in each.subjects
                if as_listed(label) == as_listed(subject)
                for path in each.dataset.data_path(label)
            }
            for each in pair
        ]
        are_named = all(each.dataset.given_name != each.choice.name for each in pair)
        is_shared = as_listed(subject) in map(as_listed, other.subjects)
        if is_shared and (not are_named or folders[0] & folders[1]):
            raise InputError(
                f"datasets: {tested.code} and {other.code} both have a subject {subject}, and "
                "nothing says whether that is one person. If it is, write `people: ours` in both "
                "entries. If not, write `people: first` in one and `people: second` in the other."
            )
        if is_shared:
            strangers[other.code] = None
    warnings = tuple(
        f"By their names, {tested.code} and {code} hold different people, although they share "
        "subject labels. If they hold the same, write `people: ours` in both entries."
        for code in strangers
    )
    return [replace(tested, warnings=tested.warnings + warnings), *others]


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


def _asked(study: Study, is_tested: bool) -> dict[str, str]:
    """Return the key under which the study asks a dataset for each of `obstacles`' uses."""
    split = split_named(study.evaluation.split)
    uses = {
        "any study": ("datasets", True),
        study.evaluation.name: ("evaluation", is_tested and study.evaluation.needs_sessions),
        "online": ("online", study.online),
        "calibration": ("calibration", is_tested and study.calibration),
        "chronological": (
            "split",
            is_tested and split.is_chronological,
        ),
        "causal alignment": ("trials.align", (study.trials.align or "").startswith("causal")),
        "mirror": ("augment", study.mirrors),
    }
    return {use: key for use, (key, is_asked) in uses.items() if is_asked}


def _check_caps(
    study: Study, choice: DatasetChoice, dataset: BaseDataset, subjects: list[Any]
) -> None:
    groups = [
        group
        for first, last in entry_of(dataset).caps
        if (group := [subject for subject in subjects if first <= subject <= last])
    ]
    if len(groups) > 1 and not (study.trials.channels or choice.rename or choice.exclude):
        lines = " or ".join(f"`subjects: {group}`" for group in groups)
        raise InputError(
            f"the subjects of {dataset.code} wore different caps. Write {lines}, or list in "
            "`trials.channels` electrodes that all have."
        )


def _check_online(trials: TrialSettings) -> None:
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
    return ["run"] if is_causal or split_named(study.evaluation.split).is_chronological else []


def _build(choice: DatasetChoice, folder: Path) -> BaseDataset:
    if "object" in choice.parameters:
        raise InputError("it was an object in Python. Run the study from there.")
    choice.name = (kind := find_dataset(choice.name)).__name__
    known = inspect.signature(kind).parameters
    choice.parameters = {spelled_as(key, known): own for key, own in choice.parameters.items()}
    channels = {}
    if issubclass(kind, Recordings):
        channels = choice.model_dump(include=_CHANNEL_KEYS, exclude_defaults=True)
        root = Path(str(choice.parameters.get("root", "."))).expanduser()
        choice.parameters = choice.parameters | {"root": str((folder / root).resolve())}
        for key in filter(choice.parameters.get, channels):
            raise InputError(f"`{key}` is also under `parameters`. Write it in one place.")
    for name in choice.parameters:
        if name in _CHANNEL_KEYS and name not in known:
            raise InputError(f"parameters: write `{name}` beside the dataset's `name` instead.")
        if name not in known:
            cure = did_you_mean(name, known) if known else "It takes none."
            raise InputError(f'parameters: {choice.name} has no parameter "{name}". {cure}')
    with blaming("parameters"):
        try:
            built = kind(**choice.parameters | channels)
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
    lines = choice.rename, choice.exclude, choice.include
    if any(lines) and (preprocessor.cap or choice._object):  # else `Recordings` was built with them
        preprocessor = replace(preprocessor, cap=(preprocessor.cap or Cap()).changed(*lines))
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
    if (known := known_channels(source.dataset)) is None or source.choice.rename:
        return
    trials = source.settings
    named = {
        "channels": trials.channels or [],
        "reference": trials.reference_sites,
        "bad_channels": [name for names in (trials.bad_channels or {}).values() for name in names],
    }
    for key, names in named.items():
        channel_indices(names, known, f"trials.{key}: {source.code}")
