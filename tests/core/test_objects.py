"""An object's name changes with all that it holds, and with nothing else."""

import subprocess
import sys
from collections import OrderedDict, deque
from dataclasses import make_dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_matrix
from sklearn.preprocessing import FunctionTransformer

from mieeg_bench.core.objects import fingerprint
from tests.conftest import ROOT


class Number(float):
    pass


def layer(weight):
    linear = torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.constant_(linear.weight, weight)
    return linear


def repeated(position):
    layers = [layer(1), layer(2)]
    return [*layers, layers[position % 2]]


HOLDERS = {
    "tensor": lambda k: torch.tensor([1.0, k]),
    "half precision": lambda k: torch.tensor([k], dtype=torch.bfloat16),
    "layer": layer,
    "shared layer": repeated,
    "generator": lambda k: torch.Generator().manual_seed(k),
    "frame": lambda k: pd.DataFrame({"args": [1, 2], "weight": [0.5, k]}),
    "heading": lambda k: pd.DataFrame({k: [1.0]}),
    "text": lambda k: pd.Series([str(k)]),
    "sparse": lambda k: csr_matrix([[k, 1]]),
    "random numbers": np.random.default_rng,
    "subclass": Number,
    "containers": lambda k: OrderedDict(first=deque([k])),
    "partial": lambda k: partial(np.clip, a_max=k),
    "step's arguments": lambda k: FunctionTransformer(np.clip, kw_args={"a_max": k}),
    "dataclass": lambda k: make_dataclass("Settings", [("width", int | None, k)]),
    "slots": lambda k: make_dataclass("Settings", ["width"], slots=True)(k),
    "class with a func": lambda k: type("Net", (), {"func": np.mean, "width": k}),
}


def all_at_once():
    return fingerprint([make(2) for make in HOLDERS.values()])


@pytest.mark.parametrize("make", HOLDERS.values(), ids=HOLDERS)
def test_another_value_gives_another_name(make):
    one, same, other = map(fingerprint, [make(2), make(2), make(3)])
    assert one == same != other


@pytest.mark.slow
def test_the_names_survive_a_restart():
    code = f"from {__name__} import all_at_once; print(all_at_once())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert printed.strip() == all_at_once()
