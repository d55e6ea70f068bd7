"""The reference sweep's trial settings, against a separate study for each value.

Each side starts with an empty cache of its own, and each study is a new process. The training
subjects are left out, since it would take a study for each of their folds and draws.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import pandas as pd
import yaml

from benchmarks.timing import DATA

STUDY = Path(__file__).parents[1] / "reports" / "studies" / "sweep.yml"


def table() -> str:
    study = yaml.safe_load(STUDY.read_bytes())
    sweep = {key: own for key, own in study.pop("sweep").items() if key.startswith("trials.")}
    with TemporaryDirectory() as name:
        folder, separate = Path(name), []
        together = _run(study | {"sweep": sweep}, folder / "sweep", folder / "cache-1")
        points = pd.read_csv(folder / "sweep" / "sweeps.csv", dtype={"value": str})
        for setting, values in sweep.items():
            for label in values:
                value = values[label] if isinstance(values, dict) else label
                trials = study["trials"] | {setting.removeprefix("trials."): value}
                out = folder / f"{setting}-{label}"
                separate.append(_run(study | {"trials": trials}, out, folder / "cache-2"))
                point = points[(points["setting"] == setting) & (points["value"] == str(label))]
                assert _scores(point).equals(_scores(pd.read_csv(out / "results.csv")))
    return (
        f"The sweep takes {together:.0f} s, and {len(separate)} separate studies with equal scores "
        f"take {sum(separate):.0f} s."
    )


def _run(study: dict[str, Any], out: Path, cache: Path) -> float:
    (file := out.with_name("study.yml")).write_text(yaml.safe_dump(study), encoding="utf-8")
    command = Path(sys.executable).with_name("mieeg-bench"), "run", file, "--out", out
    environment, start = os.environ | {"MIEEG_BENCH_CACHE": str(cache)}, perf_counter()
    subprocess.run([*command, "--data-dir", DATA], env=environment, check=True, capture_output=True)
    return perf_counter() - start


def _scores(results: pd.DataFrame) -> pd.DataFrame:
    return results.set_index(["pipeline", "subject"])[["accuracy", "roc_auc"]].sort_index()


if __name__ == "__main__":
    print(table())
