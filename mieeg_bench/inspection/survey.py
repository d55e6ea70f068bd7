"""What one dataset's recordings hold, and what is wrong with them. One subject is in memory."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import mne
import numpy as np
from moabb.datasets.preprocessing import SetRawAnnotations

from mieeg_bench.core.digests import digest
from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.progress import Reporter
from mieeg_bench.datasets import Recordings, fetching
from mieeg_bench.datasets.notes import DataWarning, notes
from mieeg_bench.datasets.recordings.dataset import Contents
from mieeg_bench.errors import InputError, UnsettledError
from mieeg_bench.inspection.figure import save_subject_figure
from mieeg_bench.inspection.rhythms import Rhythms
from mieeg_bench.preprocessing.cleaning import quality_of
from mieeg_bench.report.numbers import count
from mieeg_bench.signal.quality import Quality, unlike_the_rest
from mieeg_bench.study.datasets import Source

_FEW_TRIALS = 1 / 3  # of a usual run's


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
    def place(self) -> tuple[Any, str, str]:
        return self.subject, self.session, self.run


@dataclass
class Survey:
    name: str
    problems: list[Problem] = field(default_factory=list)
    source: Source | None = None
    runs: list[dict[str, Any]] = field(default_factory=list)  # each one's place, size and `trials`
    subjects: list[dict[str, Any]] = field(default_factory=list)  # with a `figure` and measures
    channels: Counter[str] = field(default_factory=Counter)  # the runs that have each
    left_out: set[str] = field(default_factory=set)
    markers: Counter[str] = field(default_factory=Counter)
    used_markers: set[str] = field(default_factory=set)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # the files that each is about
    unsettled: dict[Path, tuple[str, str]] = field(default_factory=dict)  # key and refusal, by file

    @property
    def placed(self) -> set[str]:
        """The channels whose names give their places. On a cap numbered A1, A2, A3, none does."""
        return set() if "A3" in self.channels else set(filter(parse_electrode, self.channels))

    @property
    def lacks_names(self) -> bool:
        is_users = self.source is not None and isinstance(self.source.dataset, Recordings)
        return is_users and 2 * len(self.placed) < len(self.channels)

    def summary(self) -> str:
        n_trials = sum(run["trials"].total() for run in self.runs)
        sizes = count(len(self.subjects), "subject"), count(len(self.runs), "run")
        text = f"{self.name}: {', '.join(sizes)}, {count(n_trials, 'trial')}."
        titles = {OPEN: "Open problems", MENDED: "Mended now", ALREADY_MENDED: "Already mended"}
        for status, title in titles.items():
            kinds = Counter(found.problem for found in self.problems if found.status == status)
            if kinds or status == OPEN:
                listed = ", ".join(f"{kind} ({n})" for kind, n in kinds.most_common())
                text += f" {title}: {listed or 'none'}."
        return text


def unsettled_by(error: BaseException | None) -> UnsettledError | None:
    """Return the refusal behind an error, if one parameter would settle it."""
    while error is not None and not isinstance(error, UnsettledError):
        error = error.__cause__
    return error


def name_in_study(path: Path, parameters: dict[str, Any]) -> str:
    """Return a file's name for a dataset's `skip` and `unit`, which take the end of a path."""
    is_below = path.is_relative_to(root := parameters["root"])
    return (path.relative_to(root) if is_below else path.relative_to(path.anchor)).as_posix()


def survey_dataset(source: Source, out: Path, reporter: Reporter) -> Survey:
    survey, spectra = Survey(source.code, source=source), dict[tuple, list[float]]()
    for subject in reporter.each(source.subjects, f"Reading {source.code}", len(source.subjects)):
        rhythms, qualities = Rhythms(source), dict[str, Quality]()
        sound, broken = dict[tuple, list[float]](), dict[tuple, list[float]]()
        for place, raw in _runs(source, subject, survey):
            quality = qualities[f"{place[1]}/{place[2]}"] = quality_of(
                raw, source.dataset.unit_factor
            )
            findings = quality.findings()
            n_bad = sum(found.problem in ("flat", "noisy", "saturated") for found in findings)
            kind = sound if 2 * n_bad < len(quality.names) else broken
            kind[place] = quality.typical_spectrum()
            survey.problems += [Problem(*place, *astuple(found)) for found in findings]
            survey.channels.update(quality.names.tolist())
            survey.left_out |= set(raw.ch_names) - set(quality.names)
            for text in notes(raw)["warnings"]:
                survey.warnings.setdefault(text, []).append(Path(source.file_of(*place)).name)
            trials, n_dropped = rhythms.add(raw, findings)
            survey.runs.append(
                dict(zip(("subject", "session", "run"), place, strict=True))
                | {"file": source.file_of(*place), "trials": trials, "dropped": n_dropped}
                | {"sfreq": raw.info["sfreq"], "seconds": raw.n_times / raw.info["sfreq"]}
            )
        spectra |= sound or broken  # one broken run must not make its person seem odd
        if qualities:
            marked = {own.channel for own in survey.problems if own.subject == subject}
            figure = out / "figures" / f"{digest(source.code, str(subject))}.png"
            save_subject_figure(figure, f"Subject {subject}", qualities, marked, rhythms)
            survey.subjects.append({"subject": subject, "figure": figure} | rhythms.measures())
    for (subject, session, run), found in unlike_the_rest(spectra):
        survey.problems.append(Problem(subject, session, run, "", found.problem, found.detail))
    survey.problems += [*_short_runs(survey.runs), *_lacking_classes(survey.runs)]
    return survey


def _runs(source: Source, subject: Any, survey: Survey) -> Iterator[tuple[Any, mne.io.BaseRaw]]:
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
                if refusal := unsettled_by(error):
                    survey.unsettled[path] = refusal.key, str(error)
                continue
            if contents.unit_fault:
                survey.problems.append(Problem(*place, "", "wrong unit", contents.unit_fault))
                survey.unsettled[path] = "unit", f"{path}: {contents.unit_fault}"
            survey.markers += contents.markers
            survey.left_out |= contents.left_out
            survey.used_markers |= {row["marker"] for row in notes(raw)["markers"]}
            if set(raw.annotations.description) & set(
                dataset.event_id
            ):  # or MOABB prints a complaint
                with mne.use_log_level("error"):
                    raw = SetRawAnnotations(dataset.event_id, dataset.interval).transform(raw)
            yield place, raw


def _short_runs(runs: list[dict[str, Any]]) -> Iterator[Problem]:
    counts = np.array([run["trials"].total() for run in runs])
    usual = median(counts[counts > 0]) if counts.any() else 0
    for run, n in zip(runs, counts.tolist(), strict=True):
        if n < _FEW_TRIALS * usual:
            detail = f"It has {count(n, 'trial')}, and a usual run {usual:.0f}"
            yield Problem(run["subject"], run["session"], run["run"], "", "few trials", detail)


def _lacking_classes(runs: list[dict[str, Any]]) -> Iterator[Problem]:
    classes: dict[Any, set[str]] = {}
    for run in runs:
        classes.setdefault(run["subject"], set()).update(run["trials"])
    of_anyone = set[str]().union(*classes.values())
    for subject, found in classes.items():
        if lacking := of_anyone - found:
            detail = f"No trial is of {' or '.join(sorted(lacking))}"
            yield Problem(subject, "", "", "", "missing class", detail)
