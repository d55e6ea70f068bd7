"""Copying the reference studies' reports here, with an index and the tables that join them."""

import shutil
from pathlib import Path

from mieeg_bench.report.formats import write_table
from mieeg_bench.report.runs import from_runs
from mieeg_bench.store import RunFolder
from reports.across_studies import BCI_2B, PHYSIONET, accuracies, gains

_FILES = ("results.csv", "controls.csv", "sweeps.csv", "online.csv", "versions.yml")
_INDEX = """# The reference report

Every score here is measured on real recordings. [Results](../docs/results.md) explains them, and
says how to make them again. A folder has the study's page, each table as CSV, Markdown, LaTeX and
HTML, and each figure as PNG and PDF. [`tables`](tables) has the tables that join the studies.

| Page | Study | Its file | Folders |
|---|---|---|---|
"""


def publish(studies: list[Path], runs: Path, out: Path) -> None:
    scores, index = {}, _INDEX
    for path in studies:
        name = path.stem
        scores[name] = from_runs([RunFolder(runs / name).read()]).datasets[0]
        shutil.rmtree(out / name, ignore_errors=True)
        shutil.copytree(runs / name / "report", out / name, ignore=shutil.ignore_patterns(".*"))
        for file in _FILES:
            if (runs / name / file).exists():
                shutil.copy(runs / name / file, out / name)
        title = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        index += (
            f"| [{name}]({name}/index.html) | {title} | [{path.name}](studies/{path.name}) "
            f"| [tables]({name}/tables), [figures]({name}/figures) |\n"
        )
    (out / "README.md").write_text(index, encoding="utf-8")
    write_table(out / "tables" / "headline", [accuracies(scores, PHYSIONET)])
    write_table(out / "tables" / "2b", [accuracies(scores, BCI_2B)])
    write_table(out / "tables" / "gains", [gains(scores)])
