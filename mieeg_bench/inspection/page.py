"""The page and the tables of an inspection."""

from pathlib import Path
from typing import Any

import pandas as pd

from mieeg_bench.core.files import remove, write_csv
from mieeg_bench.inspection.mending import in_one_line, study_lines
from mieeg_bench.inspection.survey import Problem, Survey
from mieeg_bench.report.formats import Grid
from mieeg_bench.report.numbers import number
from mieeg_bench.report.rendering import render


def write_page(out: Path, name: str, surveys: list[Survey], draft: str = "") -> None:
    problems = [
        (survey.name, *problem, in_one_line(problem, survey))
        for survey in surveys
        for problem in survey.problems
    ]
    columns = ["dataset", *Problem._fields, "mend"]
    write_csv(out / "problems.csv", pd.DataFrame(problems, columns=columns, dtype=object))
    subjects = [{"dataset": own.name} | row for own in surveys for row in own.subjects]
    table = pd.DataFrame(subjects or {"dataset": []})
    write_csv(out / "subjects.csv", table.drop(columns="figure", errors="ignore"))
    grids = {"problems": _problems, "trials": _trials, "rhythms": _rhythms, "lines": study_lines}
    render("inspection.html", out / "index.html", name=name, surveys=surveys, draft=draft, **grids)
    remove(out / "figures")  # the page holds them


def _problems(survey: Survey) -> Grid:
    """One row for each subject and kind. `problems.csv` has one for each run and channel."""
    groups: dict[tuple[Any, str], list[Problem]] = {}
    for problem in survey.problems:
        groups.setdefault((problem.subject, problem.problem), []).append(problem)
    rows = []
    for (subject, kind), own in groups.items():
        runs = dict.fromkeys(f"{p.session}/{p.run}" for p in own if p.run)
        channels = dict.fromkeys(filter(None, (p.channel for p in own)))
        detail = f"{own[0].channel}: " * bool(own[0].channel) + own[0].detail.rstrip(".") + "."
        places = f"{', '.join(channels)}. " * (len(channels) > 1)
        rows.append([str(subject), kind, ", ".join(runs) or "all", places + detail])
    caption = "Runs are named as session/run. problems.csv has a row for each run and channel."
    header = ["Subject", "Problem", "Runs", "Channels, and the first finding"]
    return Grid(caption if rows else "No check found a problem.", header, rows, 3, prose=True)


def _trials(survey: Survey) -> Grid:
    classes = sorted({name for run in survey.runs for name in run["trials"]})
    rows = [
        [
            *(str(run["subject"]), run["session"], run["run"], Path(run["file"]).name or "–"),
            *(f"{run['sfreq']:g}", f"{run['seconds']:,.0f}"),
            *(str(run["trials"][name]) for name in classes),
            str(run["dropped"]),
        ]
        for run in survey.runs
    ]
    header = ["Subject", "Session", "Run", "File", "Hz", "Seconds", *classes, "Dropped"]
    return Grid("The trials of each class, before any cleaning.", header, rows, 4)


def _rhythms(survey: Survey) -> Grid:
    table = pd.DataFrame(survey.subjects).drop(columns="figure").set_index("subject")
    names = {"rhythm_db": "Rhythm (dB)", "rhythm_hz": "at (Hz)"}
    rows = [
        [str(subject), *(number(value, int(key == "rhythm_db")) for key, value in row.items())]
        for subject, row in table.iterrows()
    ]
    caption = (
        "Rhythm is the height of the spectrum's peak above its flanks over the motor cortex. "
        "People with a weak one often decode poorly. The other columns are the change of power at "
        "8–30 Hz during a class, in %. Imagining a hand should lower it on the opposite side. C3 "
        "is on the left."
    )
    header = ["Subject", *(names.get(column, column) for column in table)]
    return (
        Grid(caption, header, rows) if len(table.columns) else Grid("There are no trials.", [], [])
    )
