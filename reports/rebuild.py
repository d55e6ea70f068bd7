"""Run the reference studies, and write their tables and figures into this folder."""

import shutil
from pathlib import Path

import typer
import yaml

from mieeg_bench import run_study
from mieeg_bench.report.formats import write_table
from mieeg_bench.report.runs import from_runs
from mieeg_bench.store import RunFolder
from reports.across_studies import gains, headline

HERE = Path(__file__).parent
STUDIES = ("aligned", "rhythms", "wide", "all-channels", "seeds", "doubled")


def main(data_dir: Path | None = None, full: bool = False, runs: Path | None = None) -> None:
    """It goes on where it stopped. With --full, each network trains as its authors do."""
    runs = runs or Path("runs", "reference-full" if full else "reference")
    runs.mkdir(parents=True, exist_ok=True)
    for name in STUDIES:
        study = yaml.safe_load((HERE / "studies" / f"{name}.yml").read_bytes())
        text = yaml.safe_dump({"training": {"recipe": "paper"}} | study if full else study)
        (runs / f"{name}.yml").write_text(text, encoding="utf-8")
        run_study(runs / f"{name}.yml", runs / name, data_dir)
    publish(runs)


def publish(runs: Path) -> None:
    """Copy each page, which holds its figures, with its tables."""
    scores = {name: from_runs([RunFolder(runs / name).read()]).datasets[0] for name in STUDIES}
    for name in STUDIES:
        shutil.rmtree(HERE / name, ignore_errors=True)
        left_out = shutil.ignore_patterns("*.pdf", ".*")
        shutil.copytree(runs / name / "report", HERE / name, ignore=left_out)
        for file in ("results.csv", "controls.csv", "versions.yml"):
            shutil.copy(runs / name / file, HERE / name)
    write_table(HERE / "tables" / "headline", [headline(scores)])
    write_table(HERE / "tables" / "gains", [gains(scores)])


if __name__ == "__main__":
    typer.run(main)
