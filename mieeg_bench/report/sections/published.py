"""The papers' figures beside the measured ones, with what differs between the protocols."""

from collections.abc import Iterator
from functools import cache
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from mieeg_bench.report.analysis import Analysis, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import score
from mieeg_bench.report.sections.departures import additions, departures, protocol_departures
from mieeg_bench.report.training import shipped_model
from mieeg_bench.stats.metrics import ACCURACY, KAPPA
from mieeg_bench.store import DatasetRecord, Run

COLUMNS = [
    "pipeline",
    "source",
    "published_accuracy",
    "measured_accuracy",
    "published_kappa",
    "measured_kappa",
    "differences",
]


def published_section(analysis: Analysis) -> Section:
    """Give the `published` table, which the page shows if it has a row."""
    scores = analysis.scores
    found = [published_table(*part, analysis.means) for part in scores.runs]
    data = pd.concat(found or [pd.DataFrame(columns=COLUMNS)]).drop_duplicates(COLUMNS[:2])
    rows = [
        [name, *map(score, figures, [ACCURACY, ACCURACY, KAPPA, KAPPA]), f"{source}. {differences}"]
        for name, source, *figures, differences in data.to_numpy()
    ]
    caption = (
        "published figures beside those measured here. The published ones enter no test."
        if rows
        else "no published figure matches this dataset, protocol and these pipelines."
    )
    header = [
        "Pipeline",
        "Published (%)",
        "Measured (%)",
        "Published κ",
        "Measured κ",
        "Source, and what differs",
    ]
    grid = Grid(f"{analysis.where}: {caption}", header, rows, prose=True)
    return Section("Published figures" if rows else "", {"published": Table(data, [grid])})


def published_table(run: Run, dataset: DatasetRecord, measured: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each shipped pipeline with a figure for this dataset and evaluation.

    `measured` is indexed by pipeline, and has the columns `accuracy` and `kappa`.
    """
    study = run.manifest.study
    entries = [
        entry
        for entry in published_entries()
        if (entry["dataset"], entry["evaluation"]) == (dataset.name, study.evaluation.name)
    ]
    # A dataset's parameters, such as another condition, can change its code and its trials.
    is_changed = (
        dataset.simulated or dataset.others or dataset.code != dataset.name.replace("_", "-")
    )
    if is_changed or study.online or study.evaluation.pooled:
        return pd.DataFrame(columns=COLUMNS)
    entries.sort(key=lambda entry: entry["protocol"].get("classes") != sorted(dataset.classes))
    rows = []
    for pipeline in study.pipelines:
        name = str(pipeline.name)
        entry = next((entry for entry in entries if name in entry["figures"]), None)
        if entry is None or pipeline.base != name:  # a variant, or the user's own file
            continue
        figure = entry["figures"][name]
        accuracy, kappa = measured.reindex([name]).iloc[0][["accuracy", "kappa"]]
        notes = [
            *protocol_departures(entry["protocol"], study, dataset),
            *departures(entry.get("training", {}), pipeline.training),
            *_model_departures(name, figure.get("model", {}), pipeline.model),
            *additions(pipeline, study),
            *(part["caveat"] for part in (entry, figure) if "caveat" in part),
        ]
        figures = figure["accuracy"] / 100, accuracy, figure.get("kappa", nan), kappa
        rows.append([name, entry["source"], *figures, "; ".join(notes)])
    return pd.DataFrame(rows, columns=COLUMNS)


@cache
def published_entries() -> list[dict[str, Any]]:
    """Return the papers' figures, each with its protocol."""
    return yaml.safe_load(Path(__file__).with_suffix(".yml").read_bytes())


def _model_departures(name: str, changed: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    paper = shipped_model(name) | changed
    defaults = dict.fromkeys(paper | here, "the default")
    return (f"model setting {note}" for note in departures(defaults | paper, defaults | here))
