"""A cross-subject study of EEGNet as a plain script: `bare_loop STUDY OUT [merged]`.

It draws the same random numbers as a run does, so that the two can be compared fit by fit.
"""

import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
import yaml
from braindecode.models import EEGNet
from sklearn.model_selection import GroupKFold
from torch.nn.functional import cross_entropy

from benchmarks.timing import DATA
from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.models.shortcuts import speed_up
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.training.batches import split_validation

SEED = 2024


def fit(x, y, train, valid, epochs: int, batch_size: int, merged: bool) -> torch.nn.Module:
    torch.manual_seed(SEED)
    network = EEGNet(x.shape[1], 2, x.shape[2], drop_prob=0.5, final_layer_with_constraint=True)
    network = speed_up(network) if merged else network
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    steps, best, weights = 0, np.inf, None
    for _ in range(epochs):
        network.train()
        for batch in train[torch.randperm(len(train))].tensor_split(-(-len(train) // batch_size)):
            steps += 1
            for norm in norms:
                norm.momentum = max(0.01, 1 / steps)
            optimizer.zero_grad()
            cross_entropy(network(x[batch]), y[batch]).backward()
            optimizer.step()
        if (loss := cross_entropy(logits(network, x[valid]), y[valid])) < best:
            best, weights = loss, deepcopy(network.state_dict())
    network.load_state_dict(weights)
    return network


@torch.no_grad()
def logits(network: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
    return torch.cat([network.eval()(batch) for batch in x.split(32)])


def main(study_file: str, out: str, merged: str = "") -> None:
    study = yaml.safe_load(Path(study_file).read_bytes())
    names, training = study["trials"]["channels"], study["training"]
    paradigm = ImageryTrials(channels=[names[index] for index in canonical_order(names)])
    with data_folder(DATA):
        trials, labels, table = paradigm.get_data(
            PhysionetLeftRight(), study["datasets"][0]["subjects"]
        )
    x, subjects = torch.from_numpy(np.asarray(trials)).float(), table["subject"].to_numpy()
    y, probabilities = np.unique(labels, return_inverse=True)[1], np.empty((len(x), 2))
    for rows, test in GroupKFold(study["evaluation"]["folds"]).split(y, groups=subjects):
        sides = split_validation(y[rows], subjects[rows], 0.2, SEED)
        train, valid = (torch.from_numpy(rows[side]) for side in sides)
        deviation, mean = torch.std_mean(x[train], (0, 2), correction=0, keepdim=True)
        scaled = (x - mean) / deviation
        network = fit(
            scaled, torch.from_numpy(y), train, valid,
            training["max_epochs"], training["batch_size"], bool(merged),
        )  # fmt: skip
        probabilities[test] = logits(network, scaled[test]).softmax(1).numpy()
    np.save(out, probabilities)


if __name__ == "__main__":
    main(*sys.argv[1:])
