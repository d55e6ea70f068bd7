"""What one dataset's recordings hold, and what is wrong with them. One subject is in memory."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import mne
from moabb.datasets.preprocessing import SetRawAnnotations

from mieeg_bench.core.digests import digest
from mieeg_bench.core.electrodes import is_lettered, parse_electrode
from mieeg_bench.core.progress import Reporter
from mieeg_bench.datasets import Recordings, fetching
from mieeg_bench.datasets.notes import DataWarning, notes
from mieeg_bench.datasets.recordings.contents import Contents
from mieeg_bench.errors import InputError, UnsettledError
from mieeg_bench.inspection.figure import save_subject_figure
from mieeg_bench.inspection.rhythms import Rhythms
from mieeg_bench.preprocessing.cleaning import quality_of
from mieeg_bench.report.numbers import count
from mieeg_bench.signal.quality import unlike_the_rest
from mieeg_bench.study.datasets import Source

_FEW_TRIALS = 1 / 3  # of a usual run's
_Place = tuple[Any, str, str]  # subject, session and run
_Runs = Iterator[tuple[_Place, mne.io.BaseRaw]]

OPEN, MENDED, ALREADY_MENDED = "open", "mended", "already mended"


@dataclass
class Problem:
    """A row of `problems.csv`. A part that is empty stands for all channels, or all runs."""

    subject: Any
    session: str
    run: str
    channel: str
    problem: str
    detail: str
    status: str = OPEN
    mend: str = ""  # the line that mends it
    advice: str = ""  # why no line does

    @property
    def place(self) -> _Place:
        """Its subject, session and run."""
        return self.subject, self.session, self.run


class Run(NamedTuple):
    """A run that could be read. Its first three fields are its place."""

    subject: Any
    session: str
    run: str
    file: str  # its name, or "" in a public dataset
    sfreq: float
    seconds: float
    trials: Counter[str]  # by class
    n_dropped: int


@dataclass
class Survey:
    """What was found in one dataset. It has no `source` if it could not even be built."""

    name: str
    problems: list[Problem] = field(default_factory=list)
    source: Source | None = None
    runs: list[Run] = field(default_factory=list)
    subjects: list[dict[str, Any]] = field(default_factory=list)  # with a `figure` and measures
    channels: Counter[str] = field(default_factory=Counter)  # the runs that have each
    left_out: set[str] = field(default_factory=set)
    markers: Counter[str] = field(default_factory=Counter)
    used_markers: set[str] = field(default_factory=set)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # the files that each is about
    unsettled: dict[Path, UnsettledError] = field(default_factory=dict)

    @property
    def placed(self) -> set[str]:
        """The channels whose names give their places. On a cap numbered A1, A2, A3, none does."""
        names = list(self.channels)
        return set() if is_lettered(names) else set(filter(parse_electrode, names))

    @property
    def lacks_names(self) -> bool:
        """Whether the user's files leave most electrodes without a place."""
        is_users = self.source is not None and isinstance(self.source.dataset, Recordings)
        return is_users and 2 * len(self.placed) < len(self.channels)

    def summary(self) -> str:
        """Return its size and its problems in a few sentences."""
        n_trials = sum(run.trials.total() for run in self.runs)
        sizes = count(len(self.subjects), "subject"), count(len(self.runs), "run")
        text = f"{self.name}: {', '.join(sizes)}, {count(n_trials, 'trial')}."
        titles = {OPEN: "Open problems", MENDED: "Mended now", ALREADY_MENDED: "Already mended"}
        for status, title in titles.items():
            kinds = Counter(found.problem for found in self.problems if found.status == status)
            if kinds or status == OPEN:
                listed = ", ".join(f"{kind} ({n})" for kind, n in kinds.most_common())
                text += f" {title}: {listed or 'none'}."
        return text


def name_in_study(path: Path, parameters: dict[str, Any]) -> str:
    """Return a file's name for a dataset's `skip` and `unit`, which take the end of a path."""
    root = parameters["root"]
    return path.relative_to(root if path.is_relative_to(root) else path.anchor).as_posix()


def survey_dataset(source: Source, out: Path, reporter: Reporter) -> Survey:
    """Check every run, and save a figure of each subject below `out`."""
    survey, spectra = Survey(source.code, source=source), {}
    for subject in reporter.each(source.subjects, f"Reading {source.code}", len(source.subjects)):
        spectra.update(_add_subject(survey, source, subject, out))
    survey.problems += [
        Problem(*place, *astuple(found)) for place, found in unlike_the_rest(spectra)
    ]
    survey.problems += [*_short_runs(survey.runs), *_lacking_classes(survey.runs)]
    return survey


def _add_subject(survey: Survey, source: Source, subject: Any, out: Path) -> dict[tuple, list]:
    """Add a subject's runs, problems and figure. Return the typical spectra of its runs."""
    rhythms, qualities = Rhythms(source), []
    sound: dict[tuple, list] = {}
    broken: dict[tuple, list] = {}
    read_runs = _users_runs if isinstance(source.dataset, Recordings) else _public_runs
    for place, raw in read_runs(source, subject, survey):
        quality = quality_of(raw, source.dataset.unit_factor)
        qualities.append(quality)
        findings = quality.findings()
        n_bad = sum(found.problem in ("flat", "noisy", "saturated") for found in findings)
        spectra = sound if 2 * n_bad < len(quality.names) else broken
        spectra[place] = quality.typical_spectrum()
        survey.problems += [Problem(*place, *astuple(found)) for found in findings]
        survey.channels.update(quality.names.tolist())
        survey.left_out |= set(raw.ch_names) - set(quality.names)
        file, sfreq = Path(source.file_of(*place)).name, raw.info["sfreq"]
        for text in notes(raw)["warnings"]:
            survey.warnings.setdefault(text, []).append(file)
        survey.runs.append(Run(*place, file, sfreq, raw.duration, *rhythms.add(raw, findings)))
    if qualities:
        marked = {found.channel for found in survey.problems if found.subject == subject}
        figure = out / "figures" / f"{digest(source.code, str(subject))}.png"
        save_subject_figure(figure, f"Subject {subject}", qualities, marked, rhythms)
        survey.subjects.append({"subject": subject, "figure": figure} | rhythms.measures())
    return sound or broken  # one broken run must not make its person seem odd


def _public_runs(source: Source, subject: Any, survey: Survey) -> _Runs:
    """Yield the place and signal of each run of a MOABB dataset."""
    with fetching(source.dataset, subject), warnings.catch_warnings(action="ignore"):
        sessions = source.dataset.get_data([subject])[subject]
    survey.used_markers = set(source.classes)
    for session, raws in sessions.items():
        for run, raw in raws.items():
            survey.markers.update(map(str, raw.annotations.description))
            if source.preprocessor.cap:
                source.preprocessor.cap.apply(raw)
                survey.left_out.update(notes(raw)["left_out"])
            yield (subject, session, run), raw.load_data(verbose="error")


def _users_runs(source: Source, subject: Any, survey: Survey) -> _Runs:
    """Yield the place and signal of each file. One that a study would refuse is only noted."""
    dataset = source.dataset
    for session, files in dataset.files_of(subject).items():
        for run, path in files.items():
            place, contents = (subject, session, run), Contents()
            try:
                with warnings.catch_warnings(action="ignore", category=DataWarning):
                    raw = dataset.load_run(path, contents, any_size=True)
            except InputError as error:
                survey.problems.append(Problem(*place, "", "unreadable", str(error)))
                if isinstance(error, UnsettledError):
                    survey.unsettled[path] = error.with_traceback(None)  # which holds the signal
                continue
            if contents.unit_fault:
                survey.problems.append(Problem(*place, "", "wrong unit", contents.unit_fault))
                survey.unsettled[path] = UnsettledError(f"{path}: {contents.unit_fault}", "unit")
            survey.markers += contents.markers
            survey.left_out |= contents.left_out
            survey.used_markers |= {row["marker"] for row in notes(raw)["markers"]}
            # Without a cue, MOABB would print a complaint.
            if set(raw.annotations.description) & set(dataset.event_id):
                with mne.use_log_level("error"):
                    raw = SetRawAnnotations(dataset.event_id, dataset.interval).transform(raw)
            yield place, raw


def _short_runs(runs: list[Run]) -> Iterator[Problem]:
    usual = median([run.trials.total() for run in runs if run.trials] or [0])
    for run in runs:
        if run.trials.total() < _FEW_TRIALS * usual:
            detail = f"It has {count(run.trials.total(), 'trial')}, and a usual run {usual:.0f}"
            yield Problem(*run[:3], "", "few trials", detail)


def _lacking_classes(runs: list[Run]) -> Iterator[Problem]:
    classes = {name for run in runs for name in run.trials}
    for subject, group in groupby(runs, lambda run: run.subject):
        lacking = classes.difference(*(run.trials for run in group))
        if lacking:
            detail = f"No trial is of {' or '.join(sorted(lacking))}"
            yield Problem(subject, "", "", "", "missing class", detail)
