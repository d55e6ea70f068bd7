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
from mieeg_bench.report.training import shipped_model
from mieeg_bench.stats.metrics import ACCURACY, KAPPA
from mieeg_bench.store import DatasetRecord, Run
from mieeg_bench.study import Study
from mieeg_bench.study.schema import PipelineChoice

COLUMNS = [
    "pipeline",
    "source",
    "published_accuracy",
    "measured_accuracy",
    "published_kappa",
    "measured_kappa",
    "differences",
]
_LABELS = {
    "n_subjects": "subjects",
    "tested_sessions": "tested sessions",
    "seconds": "window in s",
    "band": "band in Hz",
    "sfreq": "rate in Hz",
    "max_epochs": "epochs",
}
_COMPARED_OR_OPEN = {"classes", "tmin", "tmax", "band", "filter", "sfreq", "channels"}
_LONGEST_LIST = 10


def published_section(analysis: Analysis) -> Section:
    """Give the `published` table, which is on the page only if it has a row."""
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
    table = Table(data, [grid])
    return Section("Published figures" if rows else "", {"published": table})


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
            *_protocol_differences(entry["protocol"], study, dataset),
            *_differences(entry.get("training", {}), pipeline.training),
            *_model_differences(name, figure.get("model", {}), pipeline.model),
            *_additions(pipeline, study),
            *(part["caveat"] for part in (entry, figure) if "caveat" in part),
        ]
        figures = figure["accuracy"] / 100, accuracy, figure.get("kappa", nan), kappa
        rows.append([name, entry["source"], *figures, "; ".join(notes)])
    return pd.DataFrame(rows, columns=COLUMNS)


@cache
def published_entries() -> list[dict[str, Any]]:
    """Return the papers' figures, each with its protocol."""
    return yaml.safe_load(Path(__file__).with_suffix(".yml").read_bytes())


def _protocol_differences(
    paper: dict[str, Any], study: Study, dataset: DatasetRecord
) -> Iterator[str]:
    trials = study.trials
    here = {
        "subjects": sorted(dataset.subjects),
        "n_subjects": len(dataset.subjects),
        "classes": sorted(dataset.classes),
        "channels": len(dataset.channels),
        "split": dataset.split,
        "folds": study.evaluation.folds,
        "tested_sessions": sorted({tested.session for tested in dataset.tested}),
        "band": trials.band if any(trials.band or ()) else None,
        "filter": trials.filter if trials.band else None,
        "seconds": round(dataset.n_times / dataset.sfreq, 2),
        "sfreq": dataset.sfreq,
        "seeds": sorted(study.seeds),
    }
    yield from _differences(paper, here)
    n_tested = len({tested.subject for tested in dataset.tested})
    if n_tested < len(dataset.subjects):
        yield f"{n_tested} of the subjects tested here"
    if trials.tmin:
        yield f"window starts {trials.tmin:g} s from the cue here"
    for name, value in trials:
        if name not in (*_COMPARED_OR_OPEN, "align") and value not in (None, False, "none"):
            yield f"{name}: {_text(value)} here"


def _additions(pipeline: PipelineChoice, study: Study) -> Iterator[str]:
    for key, value in ("align", pipeline.align or study.trials.align), ("adapt", pipeline.adapt):
        if value not in (None, "none"):
            yield f"{key}: {_text(value)} here"
    if pipeline.training.get("recipe") == "common":
        yield "the common recipe here"
    if pipeline.augment:
        yield f"augment: {_text(pipeline.augment)} here"
    if pipeline.space:
        yield f"{', '.join(pipeline.space)} searched here"


def _model_differences(name: str, changed: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    paper = shipped_model(name) | changed
    defaults = dict.fromkeys(paper | here, "the default")
    return (f"model setting {note}" for note in _differences(defaults | paper, defaults | here))


def _differences(paper: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    for name, value in paper.items():
        if here[name] != value:
            label = _LABELS.get(name, name)
            yield f"{label}: {_text(here[name], name)} here, {_text(value, name)} in the paper"


def _text(value: Any, name: str = "") -> str:
    if name == "band" and value:
        return "–".join("open" if edge is None else _text(edge) for edge in value)
    if isinstance(value, list):
        is_long = len(value) > _LONGEST_LIST
        return f"{len(value)} in all" if is_long else f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
