"""What `adapt` gains online on real recordings, and how long it takes. See docs/personal.md."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import pandas as pd
import typer
import yaml

from mieeg_bench import adapt_decoder, load_decoder, train_decoder

STUDIES = Path(__file__).parents[1] / "reports" / "studies"
NETWORKS = ["EEGNet", "RMFNet", "MFMSRNet", "MBFT"]
SUBJECTS = range(1, 17)
app = typer.Typer()


def trained(study: str, name: str, out: Path, data: Path, subjects: Any, **keys: Any) -> Path:
    """Train one pipeline with a reference study's settings, on these PhysioNet subjects."""
    content = yaml.safe_load((STUDIES / f"{study}.yml").read_bytes())
    datasets = [{"name": "PhysionetLeftRight", "subjects": list(subjects)}]
    content |= {"datasets": datasets, "evaluation": "CrossSubject", "pipelines": [name]} | keys
    content = {key: value for key, value in content.items() if key not in ("reference", "sweep")}
    return train_decoder(content, name, out / name, data, quiet=True)


def runs_of(data: Path, subject: int) -> list[Path]:
    """Return a subject's three runs of imagined left and right fists."""
    return [next(data.rglob(f"S{subject:03}R{run:02}.edf")) for run in (4, 8, 12)]


@app.command()
def online(data: Path, name: str = "Best") -> None:
    """Train on 12 PhysioNet subjects, adapt on two runs of each other one, and replay the third."""
    rows = []
    for fold in range(4):
        with TemporaryDirectory() as folder:
            others = [subject for subject in SUBJECTS if subject not in SUBJECTS[fold::4]]
            shared = trained("online", name, Path(folder), data, others)
            for subject in SUBJECTS[fold::4]:
                *first, last = runs_of(data, subject)
                own = adapt_decoder(shared, first, Path(folder, "own"), quiet=True)
                for model, path in ("shared", shared), ("adapted", own):
                    score = load_decoder(path).replay(last).attrs["score"]
                    rows.append({"model": model, "subject": subject} | score)
    shown = ["hit_rate", "chance_hit_rate", "wrong_rate", "false_per_minute"]
    table = pd.DataFrame(rows).set_index(["subject", "model"])[shown]
    for subjects in [2], [7], [15], [2, 7, 15], list(SUBJECTS):
        print(subjects, table.loc[subjects].groupby("model").mean().round(3), sep="\n")


@app.command()
def seconds(data: Path) -> None:
    """Time the whole command on a person's 45 trials. The shared model's quality plays no part."""
    for name in ["TangentSpace", "Best", *NETWORKS]:
        with TemporaryDirectory() as folder:
            model = trained("physionet", name, Path(folder), data, [1], training={"max_epochs": 1})
            command = "-m", "mieeg_bench", "adapt", model, *runs_of(data, 2), "--out", model
            start = perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            print(f"| {name} | {perf_counter() - start:.1f} |", flush=True)


if __name__ == "__main__":
    app()
