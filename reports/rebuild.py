"""Run the reference studies, keep their results here, and write their tables into the manual."""

from pathlib import Path

import typer
import yaml

from mieeg_bench import run_study
from mieeg_bench.report import write_report
from reports.publishing import STUDIES, publish

# The reports that pool two studies, with their metric.
_POOLED = {
    "main": (["physionet", "2b"], "accuracy"),
    "leaderboard": (["leaderboard-baselines", "leaderboard-networks"], "roc_auc"),
}


def main(
    bci_2b: Path, data_dir: Path | None = None, full: bool = False, runs: Path | None = None
) -> None:
    """BCI_2B holds the copy of BCI IV 2b. With --full, networks train by `recipe: paper`."""
    runs = runs or Path("runs", "reference-full" if full else "reference")
    runs.mkdir(parents=True, exist_ok=True)
    for path in STUDIES:
        study = yaml.safe_load(path.read_bytes())
        for dataset in study["datasets"]:
            if dataset["name"] == "Epoched":
                dataset["parameters"]["root"] = str(bci_2b.resolve())
        if full:
            study["training"] = {"recipe": "paper"}
        (runs / path.name).write_text(yaml.safe_dump(study, sort_keys=False), encoding="utf-8")
        run_study(runs / path.name, runs / path.stem, data_dir)
    for report, (studies, metric) in _POOLED.items():
        write_report([runs / study for study in studies], runs / report, metric)
    if not full:  # the page's sentences are about the common recipe
        publish(runs)


if __name__ == "__main__":
    typer.run(main)
