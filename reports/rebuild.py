"""Run the reference studies, and keep their results and one page in this folder."""

import shutil
from pathlib import Path
from typing import Any

import typer
import yaml

from mieeg_bench import run_study, train_decoder
from mieeg_bench.report import write_report
from reports.publishing import publish

HERE = Path(__file__).parent
STUDIES = sorted(HERE.glob("studies/*.yml"))
LEADERBOARD = sorted(HERE.glob("leaderboard/*.yml"))


def main(
    bci_2b: Path, data_dir: Path | None = None, full: bool = False, runs: Path | None = None
) -> None:
    """BCI_2B holds the copy of BCI IV 2b. With --full, each network trains as its authors do."""
    runs = runs or Path("runs", "reference-full" if full else "reference")
    runs.mkdir(parents=True, exist_ok=True)
    for path in STUDIES:
        name, study = path.stem, yaml.safe_load(path.read_bytes())
        if name.startswith("2b"):
            study["datasets"][0]["parameters"]["root"] = str(bci_2b.resolve())
        if full:
            study["training"] = {"recipe": "paper"} | study.get("training", {})
        text = yaml.safe_dump(study, sort_keys=False)
        (runs / f"{name}.yml").write_text(text, encoding="utf-8")
        pretrain(study, runs, data_dir)
        run_study(runs / f"{name}.yml", runs / name, data_dir)
    publish(STUDIES, runs, HERE)
    run_leaderboard(runs, data_dir)


def run_leaderboard(runs: Path, data_dir: Path | None) -> None:
    """Report the leaderboard's studies as one, and keep the two tables that only they have."""
    parts = [runs / f"leaderboard-{path.stem}" for path in LEADERBOARD]
    for path, folder in zip(LEADERBOARD, parts, strict=True):
        run_study(path, folder, data_dir)
    page = write_report(parts, runs / "leaderboard", metric="roc_auc")
    for name in ("leaderboard", "after_cue"):
        shutil.copy(page.parent / "tables" / f"{name}.csv", HERE / "leaderboard")


def pretrain(study: dict[str, Any], runs: Path, data_dir: Path | None) -> None:
    """Train on PhysioNet the weights that the study starts from."""
    for entry in study["pipelines"]:
        if isinstance(entry, dict) and not (runs / entry["weights"]).exists():
            source, out = runs / "2b-from-physionet.yml", runs / entry["weights"]
            train_decoder(source, entry["base"], out, data_dir, dataset="PhysionetLeftRight")


if __name__ == "__main__":
    typer.run(main)
