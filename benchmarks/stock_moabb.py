"""A study's pipelines in stock `moabb.benchmark`: `stock_moabb STUDY OUT`, in an empty folder."""

import sys
from functools import partial
from pathlib import Path

import moabb
import yaml

from benchmarks.timing import DATA
from mieeg_bench.datasets import DATASETS, PhysionetLeftRight, data_folder
from mieeg_bench.study.files import shipped


def main(study_file: str, out: str) -> None:
    study = yaml.safe_load(Path(study_file).read_bytes())
    Path("pipelines").mkdir()
    for name in study["pipelines"]:
        config = yaml.safe_load(shipped("pipelines")[name].read_bytes())
        if (last := config["pipeline"][-1])["name"] == "NetworkClassifier":
            last["parameters"] |= study["training"]
        Path("pipelines", f"{name}.yml").write_text(yaml.safe_dump(config))
    contexts = dict.fromkeys(("ImageryTrials", "RegionMVMD", "PhaseLocking"), study["trials"])
    Path("contexts.yml").write_text(yaml.safe_dump(contexts))
    # MOABB builds its datasets anew, and has no other way to take some of the subjects.
    DATASETS["PhysionetLeftRight"] = partial(PhysionetLeftRight, study["datasets"][0]["subjects"])
    with data_folder(DATA):
        results = moabb.benchmark(
            pipelines="pipelines",
            contexts="contexts.yml",
            evaluations=["CrossSubject"],
            include_datasets=["PhysionetLeftRight"],
            n_jobs=1,
        )
    results.to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
