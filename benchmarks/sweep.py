"""A sweep against separate studies, whose scores it must equal.

Each side starts with an empty cache of its own, and each study is a new process. Without `sweep`,
a number of training subjects takes a study for each fold and draw.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter
from typing import Any

import pandas as pd
import yaml

from benchmarks.timing import DATA
from mieeg_bench.core.progress import Reporter
from mieeg_bench.jobs.benchmark import Point
from mieeg_bench.jobs.preparing import prepare_benchmark

STUDY = Path(__file__).with_suffix(".yml")
Study = dict[str, Any]


def table() -> str:
    study = yaml.safe_load(STUDY.read_bytes())
    sweep = study.pop("sweep")
    of_trials = {key: own for key, own in sweep.items() if key.startswith("trials.")}
    with TemporaryDirectory() as name:
        folder = Path(name)
        whole, out = _run(study | {"sweep": sweep}, folder / "whole")
        part, _ = _run(study | {"sweep": of_trials}, folder / "part")
        swept = pd.read_csv(out / "sweeps.csv", dtype={"value": str})
        swept = swept.set_index(["setting", "value", "draw"]).sort_index()
        runs: dict[str, tuple[float, Path]] = {}  # the study's own value runs once
        for point in prepare_benchmark(STUDY, DATA, Reporter(quiet=True)).points:
            results = []
            for separate in _separate_studies(study, sweep, point):
                if (text := yaml.safe_dump(separate)) not in runs:
                    runs[text] = _run(separate, folder / "separate")
                results.append(pd.read_csv(runs[text][1] / "results.csv"))
            expected = _scores(swept.loc[point.setting, point.value, point.draw])
            pd.testing.assert_frame_equal(_scores(pd.concat(results)), expected, check_exact=True)
    every = [seconds for seconds, _ in runs.values()]
    some = [seconds for text, (seconds, _) in runs.items() if "test_subjects" not in text]
    rows = ("The whole sweep", whole, every), ("Its channels and windows alone", part, some)
    return "| Points | As one sweep | As separate studies | Share |\n|---|--:|--:|--:|" + "".join(
        f"\n| {title} | {ours:.0f} s | {sum(theirs):.0f} s for {len(theirs)} "
        f"| {ours / sum(theirs):.2f} |"
        for title, ours, theirs in rows
    )


def _separate_studies(study: Study, sweep: Study, point: Point) -> Iterator[Study]:
    if point.is_own:
        yield study
    elif point.setting.startswith("trials."):
        values = sweep[point.setting]
        named = values if isinstance(values, dict) else dict(zip(values, values, strict=True))
        value = next(own for label, own in named.items() if str(label) == point.value)
        yield study | {"trials": study["trials"] | {point.setting.removeprefix("trials."): value}}
    else:
        (dataset,) = point.benchmark.datasets.values()
        for fold in dataset.folds:
            train, test = (dataset.table["subject"][rows].unique().tolist() for rows in fold)
            yield study | {
                "datasets": [study["datasets"][0] | {"subjects": sorted(train + test)}],
                "evaluation": {"name": "CrossSubject", "test_subjects": test},
            }


def _run(study: Study, side: Path) -> tuple[float, Path]:
    side.mkdir(exist_ok=True)
    (file := side / "study.yml").write_text(yaml.safe_dump(study), encoding="utf-8")
    out = Path(mkdtemp(dir=side))
    command = Path(sys.executable).with_name("mieeg-bench"), "run", file, "--out", out
    environment, start = os.environ | {"MIEEG_BENCH_CACHE": str(side / "cache")}, perf_counter()
    subprocess.run([*command, "--data-dir", DATA], env=environment, check=True, capture_output=True)
    return perf_counter() - start, out


def _scores(results: pd.DataFrame) -> pd.DataFrame:
    return results.set_index(["pipeline", "subject"])[["accuracy", "roc_auc"]].sort_index()


if __name__ == "__main__":
    print(table())
