"""Mending a study's problems with as little loss as possible, and saying why some stay open.

A channel is interpolated for the person in whom it is bad. It is left out for everyone only if it
is bad in most people. A run or a person is left out only if the rest can still be studied.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any, cast

from mieeg_bench.core.read_options import study_line
from mieeg_bench.core.schema import as_listed
from mieeg_bench.datasets import Recordings
from mieeg_bench.inspection.draft import Draft
from mieeg_bench.inspection.survey import (
    ALREADY_MENDED,
    MENDED,
    OPEN,
    Problem,
    Survey,
    name_in_study,
)
from mieeg_bench.study.datasets import Source

_REFUSED = ("unreadable", "wrong unit", "missing samples", "missing class")  # by a study
_INTERPOLATED = 0.25  # of a cap at most, or else one channel. More would be mostly guesswork
_FEWEST_CHANNELS = 2

_TOO_MANY = "Too many channels are bad to interpolate them. Record again, or leave the person out."
_BRIDGED_CAP = "Gel joins much of the cap, which blurs it. Only recording again would help."
_NO_PLACE = (
    "To be interpolated for this person alone, it needs a place on the head. Give the "
    "electrodes' 10-05 names under `channel_names` or `rename`, and inspect the study again."
)


def mended(draft: Draft, surveys: list[Survey], keep_readable: bool = False) -> Draft:
    """Return a copy of the draft with the mends, and give each problem its status in it.

    With `keep_readable`, only those runs and people are left out that a study would refuse.
    """
    draft = deepcopy(draft)
    for index, survey in enumerate(surveys):
        if survey.source is not None:
            _Mender(draft, surveys, index, keep_readable).mend()
    return draft


class _Mender:
    """The mends of one dataset. Each step sees the problems that the earlier ones left open."""

    def __init__(self, draft: Draft, surveys: list[Survey], index: int, keep_readable: bool):
        self.draft, self.surveys, self.index = draft, surveys, index
        self.survey, self.keep_readable = surveys[index], keep_readable
        self.source = cast(Source, self.survey.source)
        self.dataset = draft.content["datasets"][index]
        self.has_files = isinstance(self.source.dataset, Recordings)
        self.few = max(1, _INTERPOLATED * len(self.survey.channels))
        self.gone: set[tuple] = set()  # the places of the runs and people that are left out

    def mend(self) -> None:
        for problem in self.survey.problems:
            problem.status, problem.mend, problem.advice = OPEN, "", ""
        self._find_mended()
        self._leave_out([*self._of_whole_runs(), *self._of_broken_runs()])
        self._exclude()
        self._interpolate()
        self._leave_out(self._open("missing samples"))
        self._notch()
        if self.has_files and not self.draft.hindrances and not self.draft.is_new:
            self.draft.new_codes[self.source.code] = self.draft.source(self.dataset).code

    def _open(self, kind: str | None = None) -> list[Problem]:
        return [p for p in self.survey.problems if p.status == OPEN and kind in (None, p.problem)]

    def _bad_channels(self) -> dict[Any, list[Problem]]:
        """Return each person's open problems of single channels, other than hum."""
        found = defaultdict(list)
        for problem in self._open():
            if problem.channel and problem.problem != "line noise":
                found[problem.subject].append(problem)
        return found

    def _interpolated(self, subject: Any) -> list[str]:
        return self.source.settings.for_subject(subject).bad_for_all

    def _can_interpolate(self, channels: set[str]) -> bool:
        placed = self.survey.placed
        is_few = len(channels) <= self.few
        return channels <= placed and is_few and len(placed - channels) >= _FEWEST_CHANNELS

    def _find_mended(self) -> None:
        settings = self.source.settings
        for problem in self._open():
            if problem.channel in self._interpolated(problem.subject):
                _mark(problem, "bad_channels", [problem.channel], ALREADY_MENDED)
            elif any(abs(hertz - _hum(problem)) <= 0.5 for hertz in settings.notch or ()):
                _mark(problem, "notch", settings.notch, ALREADY_MENDED)
        if not settings.channels or settings.reference == ["average"]:
            return
        used = {"", *settings.channels, *settings.reference_sites}
        # An interpolation draws on every other channel.
        mixed = {s for s, found in self._bad_channels().items() if used & _channels(found)}
        for problem in self._open():
            is_mixed = problem.subject in mixed or self._interpolated(problem.subject)
            if problem.channel not in used and not is_mixed:
                _mark(problem, "channels", settings.channels, ALREADY_MENDED)

    def _of_whole_runs(self) -> Iterable[Problem]:
        are_many = 3 * len(self._open("unlike the other subjects")) > len(self.survey.subjects)
        for problem in self._open():
            if not problem.channel and problem.problem == "bridged":
                problem.advice = _BRIDGED_CAP
            elif are_many and problem.problem == "unlike the other subjects":
                problem.advice = "Too many differ to leave them out. Was the equipment the same?"
            elif not problem.channel and problem.problem != "line noise":
                yield problem

    def _of_broken_runs(self) -> Iterable[Problem]:
        """Yield the problems of runs in which many channels fail, if the person has better runs."""
        n_runs = Counter(run.subject for run in self.survey.runs)
        for subject, problems in self._bad_channels().items():
            counts = Counter(problem.place for problem in problems)
            broken = {place for place, n in counts.items() if n > self.few}
            if 2 * len(broken) <= n_runs[subject]:
                yield from (problem for problem in problems if problem.place in broken)

    def _leave_out(self, problems: Iterable[Problem]) -> None:
        """Leave out the runs of these problems, or the person where they name no run."""
        causes: dict[tuple, Problem] = {}
        for problem in problems:
            if problem.run and not self.has_files:
                problem.advice = "A public dataset's run cannot be left out alone."
            elif self.keep_readable and problem.problem not in _REFUSED:
                problem.advice = "Without it, the study would not run."
            else:
                causes.setdefault(problem.place, problem)
        gone = self.gone | causes.keys()
        runs = [run[:3] for run in self.survey.runs]
        kept = {run[0] for run in runs if run not in gone and (run[0], "", "") not in gone}
        if not kept:
            for problem in causes.values():
                problem.advice = "Without these, no recording would be left."
            return
        self.gone = gone
        dataset = "datasets", self.index
        subjects = [subject for subject in self.source.subjects if subject in kept]
        lines: dict[tuple, tuple[str, list]] = {}  # by place
        for place, cause in causes.items():
            if cause.run:
                name = name_in_study(
                    Path(self.source.file_of(*place)), self.source.choice.parameters
                )
                comment = f"Mend: without {name} ({cause.problem})."
                self.draft.add((*dataset, "parameters", "skip"), [name], comment)
                lines[place] = "skip", [name]
            else:
                comment = f"Mend: without subject {cause.subject} ({cause.problem})."
                self.draft.state((*dataset, "subjects"), subjects, comment)
                lines[place] = "subjects", subjects
        if causes and self.dataset.get("subjects"):
            self.dataset["subjects"] = subjects  # skipping may have removed one
        for problem in self._open():
            line = lines.get(problem.place) or lines.get((problem.subject, "", ""))
            if line:
                _mark(problem, *line)

    def _exclude(self) -> None:
        """Leave out an input that most people did not use, where it cannot be interpolated."""
        n_people = Counter[str]()
        for problems in self._bad_channels().values():
            if not self._can_interpolate(_channels(problems)):
                n_people.update(_channels(p for p in problems if p.problem != "bridged"))
        settings, parameters = self.source.settings, self.source.choice.parameters
        named = {*(settings.channels or ()), *settings.reference_sites}
        named.update(*(settings.bad_channels or {}).values())
        common = [
            name
            for name in self.survey.channels
            if name not in named and 2 * n_people[name] > len(self.survey.subjects)
        ]
        n_left = len(self.survey.channels) - len(common)
        if not common or not self.has_files or n_left < _FEWEST_CHANNELS:
            return
        labels = {new: old for old, new in (parameters.get("rename") or {}).items()}
        keys = ("datasets", self.index, "parameters", "exclude")
        comment = f"Mend: in most people, no good EEG comes from {', '.join(common)}."
        self.draft.add(keys, (labels.get(name, name) for name in common), comment)
        for problem in self._open():
            if problem.channel in common:
                _mark(problem, "exclude", [labels.get(problem.channel, problem.channel)])

    def _interpolate(self) -> None:
        for subject, problems in self._bad_channels().items():
            channels = _channels(problems) & self.survey.placed
            is_possible = self._can_interpolate(channels | set(self._interpolated(subject)))
            key = self._key_of(subject)
            for problem in problems:
                if problem.channel in channels and is_possible:
                    _mark(problem, "bad_channels", {key: [problem.channel]})
                elif problem.channel in channels or len(_channels(problems)) > self.few:
                    problem.advice = _TOO_MANY
                else:
                    problem.advice = _NO_PLACE
            if channels and is_possible:
                self.draft.add(("trials", "bad_channels", key), sorted(channels))
                self.draft.comment(
                    ("trials", "bad_channels"),
                    "Mend: each person's bad channels are interpolated from their others.",
                )

    def _key_of(self, subject: Any) -> int | str:
        """Return a person's key in `bad_channels`. Several datasets may each have a subject 1."""
        if len(self.surveys) == 1:
            return as_listed(subject)
        others = [s.source for s in self.surveys if s.source and s is not self.survey]
        names = self.source.names.difference(*(other.names for other in others))
        return f"{min(names, key=len)}/{subject}"

    def _notch(self) -> None:
        rates = [run.sfreq for survey in self.surveys for run in survey.runs]
        for problem in self._open("line noise"):
            hertz = _hum(problem)
            if hertz + 1 >= min(rates) / 2:
                problem.advice = f"Other runs are sampled too slowly for a notch at {hertz} Hz."
            else:
                self.draft.add(("trials", "notch"), [hertz], f"Mend: the mains hum at {hertz} Hz.")
                _mark(problem, "notch", [hertz])


def _mark(problem: Problem, key: str, value: Any, status: str = MENDED) -> None:
    problem.status, problem.mend, problem.advice = status, study_line(key, value), ""


def _channels(problems: Iterable[Problem]) -> set[str]:
    return {problem.channel for problem in problems}


def _hum(problem: Problem) -> int:
    """Return the frequency of line noise, or 0 for another problem."""
    return int(re.findall(r"(\d+) Hz", problem.detail)[0]) if problem.problem == "line noise" else 0
