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
from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.progress import Reporter
from mieeg_bench.datasets import Recordings, fetching
from mieeg_bench.datasets.notes import DataWarning, notes
from mieeg_bench.datasets.recordings.contents import Contents
from mieeg_bench.errors import InputError, UnsettledError
from mieeg_bench.inspection.figure import save_subject_figure
from mieeg_bench.inspection.rhythms import Rhythms
from mieeg_bench.preprocessing.cleaning import quality_of
from mieeg_bench.report.numbers import count
from mieeg_bench.signal.quality import Quality, unlike_the_rest
from mieeg_bench.study.datasets import Source

_FEW_TRIALS = 1 / 3  # of a usual run's
_Place = tuple[Any, str, str]  # subject, session and run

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
    file: str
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
        return set() if "A3" in self.channels else set(filter(parse_electrode, self.channels))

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
    is_below = path.is_relative_to(root := parameters["root"])
    return (path.relative_to(root) if is_below else path.relative_to(path.anchor)).as_posix()


def survey_dataset(source: Source, out: Path, reporter: Reporter) -> Survey:
    """Check every run, and save a figure of each subject below `out`."""
    survey, spectra = Survey(source.code, source=source), dict[tuple, list[float]]()
    for subject in reporter.each(source.subjects, f"Reading {source.code}", len(source.subjects)):
        rhythms, qualities = Rhythms(source), dict[str, Quality]()
        sound, broken = dict[tuple, list[float]](), dict[tuple, list[float]]()
        for place, raw in _runs(source, subject, survey):
            quality = quality_of(raw, source.dataset.unit_factor)
            qualities["/".join(place[1:])] = quality
            findings = quality.findings()
            n_bad = sum(found.problem in ("flat", "noisy", "saturated") for found in findings)
            kind = sound if 2 * n_bad < len(quality.names) else broken
            kind[place] = quality.typical_spectrum()
            survey.problems += [Problem(*place, *astuple(found)) for found in findings]
            survey.channels.update(quality.names.tolist())
            survey.left_out |= set(raw.ch_names) - set(quality.names)
            file, sfreq = source.file_of(*place), raw.info["sfreq"]
            for text in notes(raw)["warnings"]:
                survey.warnings.setdefault(text, []).append(Path(file).name)
            trials, n_dropped = rhythms.add(raw, findings)
            survey.runs.append(Run(*place, file, sfreq, raw.n_times / sfreq, trials, n_dropped))
        spectra |= sound or broken  # one broken run must not make its person seem odd
        if qualities:
            marked = {found.channel for found in survey.problems if found.subject == subject}
            figure = out / "figures" / f"{digest(source.code, str(subject))}.png"
            save_subject_figure(figure, f"Subject {subject}", qualities, marked, rhythms)
            survey.subjects.append({"subject": subject, "figure": figure} | rhythms.measures())
    for (subject, session, run), found in unlike_the_rest(spectra):
        survey.problems.append(Problem(subject, session, run, "", found.problem, found.detail))
    survey.problems += [*_short_runs(survey.runs), *_lacking_classes(survey.runs)]
    return survey


def _runs(source: Source, subject: Any, survey: Survey) -> Iterator[tuple[_Place, mne.io.BaseRaw]]:
    """Yield each run's place and signal. A file that a study would refuse is only noted."""
    dataset = source.dataset
    if not isinstance(dataset, Recordings):
        with fetching(dataset, subject), warnings.catch_warnings(action="ignore"):
            sessions = dataset.get_data([subject])[subject]
        for session, raws in sessions.items():
            for run, raw in raws.items():
                survey.markers.update(map(str, raw.annotations.description))
                if cap := source.preprocessor.cap:
                    cap.apply(raw)
                    survey.left_out.update(notes(raw)["left_out"])
                yield (subject, session, run), raw.load_data(verbose="error")
        survey.used_markers = set(source.classes)
        return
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
        if lacking := classes.difference(*(run.trials for run in group)):
            detail = f"No trial is of {' or '.join(sorted(lacking))}"
            yield Problem(subject, "", "", "", "missing class", detail)
