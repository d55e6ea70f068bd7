"""The page and the tables of an inspection."""

from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import pandas as pd

from mieeg_bench.core.files import remove, write_csv
from mieeg_bench.inspection.survey import Problem, Survey
from mieeg_bench.report.formats import Grid
from mieeg_bench.report.numbers import number
from mieeg_bench.report.rendering import render


def write_page(out: Path, name: str, surveys: list[Survey], study: str, verdict: str) -> None:
    """`study` is the text of the mended study, and `verdict` says whether it runs."""
    problems = [(survey.name, *astuple(found)) for survey in surveys for found in survey.problems]
    columns = ["dataset", *(column.name for column in fields(Problem))]
    write_csv(out / "problems.csv", pd.DataFrame(problems, columns=columns, dtype=object))
    subjects = [{"dataset": survey.name} | row for survey in surveys for row in survey.subjects]
    table = pd.DataFrame(subjects or {"dataset": []})
    write_csv(out / "subjects.csv", table.drop(columns="figure", errors="ignore"))
    render(
        "inspection.html", out / "index.html", surveys=surveys, name=name, study=study,
        verdict=verdict, problems=_problems, trials=_trials, rhythms=_rhythms,
    )  # fmt: skip
    remove(out / "figures")  # the page holds them


def _problems(survey: Survey, status: str) -> Grid:
    """One row for each subject, kind and cure. `problems.csv` has one for each run and channel."""
    groups: dict[tuple[Any, str, str], list[Problem]] = {}
    for problem in survey.problems:
        if problem.status == status:
            key = problem.mend.partition(":")[0]
            cure = f'Mended by "{key}".' if key else problem.advice.replace("`", '"')
            groups.setdefault((problem.subject, problem.problem, cure), []).append(problem)
    rows = []
    for (subject, kind, cure), problems in groups.items():
        runs = dict.fromkeys(f"{p.session}/{p.run}" for p in problems if p.run)
        channels = dict.fromkeys(p.channel for p in problems if p.channel)
        text = f"{problems[0].detail.rstrip('.')}. {cure}"
        if problems[0].channel:
            text = f"{problems[0].channel}: {text}"
        if len(channels) > 1:
            text = f"{', '.join(channels)}. {text}"
        rows.append([str(subject), kind, ", ".join(runs) or "all", text])
    caption = "Runs are named as session/run. problems.csv has a row for each run and channel."
    header = ["Subject", "Problem", "Runs", "Channels, the first finding, and the cure"]
    return Grid(caption, header, rows, 3, prose=True)


def _trials(survey: Survey) -> Grid:
    classes = sorted({name for run in survey.runs for name in run.trials})
    rows = [
        [
            *map(str, run[:3]),
            run.file or "–",
            f"{run.sfreq:g}",
            f"{run.seconds:,.0f}",
            *(str(run.trials[name]) for name in classes),
            str(run.n_dropped),
        ]
        for run in survey.runs
    ]
    header = ["Subject", "Session", "Run", "File", "Hz", "Seconds", *classes, "Dropped"]
    return Grid("The trials of each class, before any cleaning.", header, rows, 4)


def _rhythms(survey: Survey) -> Grid:
    table = pd.DataFrame(survey.subjects).drop(columns="figure").set_index("subject")
    if table.empty:
        return Grid("There are no trials.")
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
    return Grid(caption, ["Subject", *table.rename(columns=names)], rows)
