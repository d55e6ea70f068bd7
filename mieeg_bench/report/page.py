"""The report's page: one HTML file that needs no other."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from mieeg_bench.files import write_csv, write_text
from mieeg_bench.report.protocol import admits_eye_movement, describe
from mieeg_bench.report.tables import subject_scores, summarize
from mieeg_bench.store import DatasetRecord, Run


def write_report(run: Run, out: Path | None = None) -> Path:
    """Write the report into `out`, by default `<run folder>/report`, and return its page."""
    out = run.folder.path / "report" if out is None else Path(out)
    summary, scores = summarize(run), subject_scores(run)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mieeg_bench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value: _number(100 * value, 1)
    environment.filters["fraction"] = lambda value: _number(value, 3)
    page = environment.get_template("index.html").render(
        name=run.manifest.study["name"],
        versions=run.manifest.versions,
        n_folds=len(run.manifest.entries),
        n_missing=len(run.missing),
        sections=[
            _section(run, d, summary[summary.dataset == d.code], scores[scores.dataset == d.code])
            for d in run.manifest.datasets
        ],
    )
    write_csv(out / "tables" / "summary.csv", summary)
    write_text(out / "index.html", page)
    return out / "index.html"


def _section(
    run: Run, dataset: DatasetRecord, summary: pd.DataFrame, scores: pd.DataFrame
) -> dict[str, Any]:
    from mieeg_bench.report import figures  # seaborn is slow to import, and `summarize` needs none

    colours = figures.pipeline_colours([pipeline.name for pipeline in run.manifest.pipelines])
    svg = b""
    if len(scores):
        with figures.house_style():
            svg = figures.as_svg(figures.subjects_figure(dataset, scores, summary, colours))
    by_subject = scores.pivot(index="subject", columns="pipeline", values="accuracy").reindex(
        index=list(dict.fromkeys(str(tested.subject) for tested in dataset.tested)),
        columns=summary["pipeline"],
    )
    return {
        "dataset": dataset,
        "protocol": describe(run.manifest.study, dataset),
        "eye_movement": admits_eye_movement(run.manifest.study, dataset),
        "rows": summary.to_dict("records"),
        "best": summary["accuracy"].max(),
        "colours": {name: ",".join(f"{255 * c:.0f}" for c in rgb) for name, rgb in colours.items()},
        "figure": base64.b64encode(svg).decode(),
        "subjects": dict(zip(by_subject.index, by_subject.to_numpy(float), strict=True)),
    }


def _number(value: float, decimals: int) -> str:
    return "–" if math.isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")
