"""The lines of a study that would mend each problem."""

import re
from pathlib import Path
from typing import Any

import yaml

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.schema import as_listed
from mieeg_bench.datasets import Recordings
from mieeg_bench.inspection.survey import Problem, Survey

_GOOD_FOR_EACH_BAD = 4  # channels. From fewer, an interpolation is a guess
_ASKED = r"`(sfreq|unit|axes|stream|data|labels)\b"


def asked_for(survey: Survey) -> list[str]:
    """Return the parameters that the messages on the files ask for."""
    return sorted({key for own in survey.problems for key in re.findall(_ASKED, own.detail)[:1]})


def mend(problem: Problem, survey: Survey) -> dict[str, Any]:
    """Return a part of a study. `parameters` and `subjects` are those of the dataset."""
    if (source := survey.source) is None:
        return {}
    is_own, place = isinstance(source.dataset, Recordings), problem[:3]
    if re.search(_ASKED, problem.detail):  # only the user knows the value
        return {}
    if problem.problem == "line noise":
        return {"trials": {"notch": [int(hz) for hz in re.findall(r"(\d+) Hz", problem.detail)]}}
    if problem.channel:
        bad = {own.channel for own in survey.problems if own.subject == problem.subject} - {""}
        good = [name for name in survey.channels if name not in bad and parse_electrode(name)]
        if parse_electrode(problem.channel) and len(good) >= _GOOD_FOR_EACH_BAD * len(bad):
            return {"trials": {"bad_channels": {as_listed(problem.subject): [problem.channel]}}}
        if is_own:
            return {"parameters": {"exclude": [problem.channel]}}
    elif problem.problem == "bridged":  # a whole cap, which no line mends
        return {}
    elif is_own and problem.run:
        path, root = Path(source.file_of(*place)), source.choice.parameters["root"]
        file = (path.relative_to(root) if path.is_relative_to(root) else Path(path.name)).as_posix()
        return {"parameters": {"skip": [file]}} if survey.runs else {}
    return {"without subjects": [problem.subject]}


def in_one_line(problem: Problem, survey: Survey) -> str:
    lines = _as_study(mend(problem, survey), survey)
    return yaml.safe_dump(lines, default_flow_style=True, width=10**6, allow_unicode=True)[1:-2]


def study_lines(survey: Survey) -> str:
    lines: dict[str, Any] = {}
    for problem in survey.problems:
        lines = _merged(lines, mend(problem, survey))
    lines = _as_study(lines, survey)
    return yaml.safe_dump(lines, default_flow_style=None, allow_unicode=True) if lines else ""


def _as_study(lines: dict[str, Any], survey: Survey) -> dict[str, Any]:
    without, subjects = lines.pop("without subjects", ()), getattr(survey.source, "subjects", ())
    kept = [subject for subject in subjects if subject not in without]
    return lines | ({"subjects": kept} if without and kept else {})


def _merged(one: Any, other: Any) -> Any:
    if isinstance(other, list):
        return list(dict.fromkeys([*(one or ()), *other]))
    return (one or {}) | {key: _merged((one or {}).get(key), own) for key, own in other.items()}
