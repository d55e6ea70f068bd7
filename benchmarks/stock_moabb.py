"""A study in stock `moabb.benchmark`: `stock_moabb STUDY NETWORKS DATA`, in an empty folder.

NETWORKS is "stock" for braindecode's own classifier and networks, or "fast" for the pipeline files
as they are. Either way the trials come from our paradigm, so that they are those of a run. It
leaves its scores in results.csv, and a row for each training step in steps.csv.
"""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import braindecode
import moabb
import numpy as np
import pandas as pd
import torch
import yaml
from moabb.pipelines.utils import create_pipeline_from_config
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch.optim.optimizer import register_optimizer_step_post_hook

import mieeg_bench.paradigms  # noqa: F401  (registers the paradigm with MOABB)
from mieeg_bench.datasets import DATASETS, PhysionetLeftRight, data_folder

PIPELINES = Path(__file__).parents[1] / "pipelines"


def main(study_file: str, networks: str, data: str) -> None:
    study = yaml.safe_load(Path(study_file).read_bytes())
    pipelines = [_pipeline(name, study["training"], networks) for name in study["pipelines"]]
    # MOABB builds its datasets anew, and has no other way to take some of the subjects.
    DATASETS["PhysionetLeftRight"] = partial(PhysionetLeftRight, study["datasets"][0]["subjects"])
    sizes, steps, cross_entropy = [], [], torch.nn.functional.cross_entropy

    def counting_loss(logits, *arguments, **named):
        sizes.append(len(logits))
        return cross_entropy(logits, *arguments, **named)

    def count_step(optimizer, *_):
        weights = (each for group in optimizer.param_groups for each in group["params"])
        steps.append((sum(map(torch.numel, weights)), sizes[-1]))

    register_optimizer_step_post_hook(count_step)
    with data_folder(data), patch("torch.nn.functional.cross_entropy", counting_loss):
        results = moabb.benchmark(
            pipelines, ["CrossSubject"], include_datasets=["PhysionetLeftRight"], n_jobs=1
        )
    results.to_csv("results.csv")
    pd.DataFrame(steps, columns=["n_parameters", "batch_size"]).to_csv("steps.csv", index=False)


def _pipeline(name: str, training: dict, networks: str) -> dict:
    config = yaml.safe_load((PIPELINES / f"{name}.yml").read_bytes())
    if (last := config["pipeline"][-1])["name"] == "NetworkClassifier":
        last["parameters"] |= training | {"device": "cpu"}
        if networks == "stock":
            return config | {"pipeline": _in_braindecode(last["parameters"])}
    return config | {"pipeline": create_pipeline_from_config(config["pipeline"])}


def _in_braindecode(settings: dict) -> Pipeline:
    """It does the least that trains the network: no scaling, no validation and no log."""
    classifier = braindecode.EEGClassifier(
        getattr(braindecode.models, settings["network"]),
        **{f"module__{name}": value for name, value in settings.get("model", {}).items()},
        **{name: settings[name] for name in ("lr", "batch_size", "max_epochs", "device")},
        optimizer=torch.optim.Adam,
        train_split=None,
        verbose=0,
    )
    return make_pipeline(FunctionTransformer(np.asarray, kw_args={"dtype": "float32"}), classifier)


if __name__ == "__main__":
    main(*sys.argv[1:])
