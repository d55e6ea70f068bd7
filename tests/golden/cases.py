"""For each component that has a revision, a small computation whose numbers show what it does.

A case takes an empty folder and yields named arrays. It draws no dropout mask.
"""

import inspect
import os
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import yaml
from torch import nn

from mieeg_bench import pipelines
from mieeg_bench.core.inputs import with_channels
from mieeg_bench.core.trials import with_features
from mieeg_bench.loading.features import prepared
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.disturbances import Disturbance
from mieeg_bench.preprocessing.settings import ALIGNMENTS, Online
from mieeg_bench.signal.band_covariances import GraphCovariances, TensorCovariances
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.study.sweep import DISTURBANCES
from mieeg_bench.training import rules
from mieeg_bench.training.foundation import NATIVE, ToNativeInput
from mieeg_bench.training.networks import NetworkSpec
from tests.lab_files import CODES, CUES, MARKERS, NAMES, SFREQ, as_raw, noise, split_lab, write_edf
from tests.other_formats import signal_table, write_gdf, write_xdf
from tests.studies import CHANNELS, benchmark_of, controls_of, fit_only

OUR_NETWORKS = [
    *("RMFNet", "MFMSRNet", "MBFT"),
    *("CorAtt", "GraphCSPNet", "MSCFormer", "TensorCSPNet", "TSMNet", "TSSEFFNet"),
]
WITH_SHORTCUTS = ["EEGNet", "ATCNet", "ShallowFBCSPNet", "EEGConformer"]
LOGISTIC = {"name": "LogisticRegression", "from": "sklearn.linear_model"}


class Case(NamedTuple):
    compute: Callable
    tolerance: float  # as a share of an array's largest number
    through: tuple[str, ...] = ()  # the other components that its numbers pass through


class Small(nn.Module):
    """It has no dropout, and no gradient that is rounding noise, which Adam would follow."""

    def __init__(self, n_chans, n_times, n_outputs):
        super().__init__()
        self.spatial = nn.Conv1d(n_chans, 4, 5)
        self.final_layer = nn.Linear(4, n_outputs)

    def forward(self, x):
        return self.final_layer(self.spatial(x).square().mean(-1).log())


class Normed(Small):
    def __init__(self, n_chans, n_times, n_outputs):
        super().__init__(n_chans, n_times, n_outputs)
        self.spatial = nn.Sequential(nn.BatchNorm1d(n_chans, affine=False), self.spatial)


def trials(n_trials, n_times=640):
    """Return mixed noise with a rhythm that is stronger at C3 in every other trial, and classes."""
    rng, y = np.random.RandomState(0), np.arange(n_trials) % 2
    x = (np.eye(8) + 0.3 * rng.randn(8, 8)) @ rng.randn(n_trials, 8, n_times)
    phases = 2 * np.pi * (11 * np.arange(n_times) / 250 + rng.rand(n_trials, 1))
    x[:, NAMES.index("C3")] += (1 + 0.3 * y[:, None]) * np.sin(phases)
    return with_channels(x.astype(np.float32), NAMES, 250), y


def study(n_subjects=3, n_sessions=1, renamed=None, **keys):
    data = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_runs": 2, "n_trials": 4}
    data |= {"channels": ["Fp1", "Fp2", *CHANNELS, "O1", "O2"], "sfreq": 100}
    dataset = {"name": "Simulated", "parameters": data}
    if renamed:
        dataset |= {"classes": renamed, "parameters": data | {"classes": list(renamed)}}
    evaluation = {"name": "CrossSubject", "test_subjects": [1]}
    settings = {"sfreq": 100, "tmax": 2}
    return {"datasets": [dataset], "evaluation": evaluation, "trials": settings} | keys


def tangent_space(folder, name, *steps, **keys):
    first = {"name": "Covariances", "from": "pyriemann.estimation"}
    *middle, last = steps
    tangent = {"name": "TangentSpace", "from": "pyriemann.tangentspace"}
    content = {"name": name, "pipeline": [first, *middle, tangent, last]} | keys
    (folder / f"{name}.yml").write_text(yaml.safe_dump(content))
    return f"{name}.yml"


SMALL = {"name": "Small", "base": f"{__name__}.Small", "training": {"max_epochs": 3}}


def probabilities(table):
    for name, rows in table.groupby("pipeline"):
        yield name, rows.filter(regex="^p_").iloc[:, 0].to_numpy() - 0.5


def reading(folder):
    values, times = noise(), np.arange(noise().shape[1]) / SFREQ
    write_edf(folder / "1.edf", values)
    write_gdf(folder / "1.gdf", values, NAMES, SFREQ, np.c_[CUES * SFREQ, CODES])
    as_raw(values).save(folder / "1_raw.fif", verbose="error")
    signal_table(values, NAMES, SFREQ, MARKERS).to_csv(folder / "1.csv", index=False)
    eeg = {"name": "amp", "values": values, "stamps": times, "rate": SFREQ, "labels": NAMES}
    cues = {"name": "cues", "values": list(map(str, CODES)), "stamps": CUES, "offset": -500}
    write_xdf(folder / "1.xdf", eeg, cues)
    as_stored = {"band": None, "sfreq": SFREQ}
    for end in (".edf", ".gdf", "_raw.fif", ".csv", ".xdf"):
        found = split_lab(folder, "{subject}" + end, trials=as_stored).trials
        yield end, found.load()
        yield f"{end} cues", found.table["onset"] * (2 * found.y - 1)
    (simulated,) = benchmark_of(
        folder, **study(2, trials={"band": None, "sfreq": 100})
    ).datasets.values()
    yield "Simulated", simulated.trials.load()


def preprocessing(folder):
    as_raw(noise()).save(folder / "1_raw.fif", verbose="error")
    cleaned = {"reference": "average", "notch": 30, "bad_channels": ["Cz"], "max_amplitude": 45}
    variants = {
        "default": {},
        "iir": {"filter": "iir", "sfreq": 100, "tmin": 0.5, "align": "euclidean"},
        "fir": {"filter": "fir", "band": [8, 30], "align": "riemannian"},
        "cleaned": cleaned | {"align": "causal-riemannian"},
    }
    for name, settings in variants.items():
        cut = split_lab(folder, "{subject}_raw.fif", trials=settings).trials
        yield name, prepared(cut, Alignment.of(settings.get("align"))).load()
    keys = {"online": {"step": 1}, "trials": {"sfreq": 100}}
    windows = split_lab(folder, "{subject}_raw.fif", **keys).trials
    yield "windows", prepared(windows, Alignment.of("euclidean", online=Online(step=1))).load()
    yield "labels of windows", windows.y


def alignment(folder):
    x = np.asarray(trials(12)[0])
    for method, memory in product(ALIGNMENTS, (None, 4)):
        yield f"{method}, whitened, memory {memory}", Alignment(method, False, memory)(x)
        yield f"{method}, centred, memory {memory}", Alignment(method, True, memory)(x)


def splits(folder):
    evaluations = {
        "within": {"name": "WithinSession", "folds": 2},
        "in order": {"name": "WithinSession", "folds": 2, "split": "chronological"},
        "sessions": {"name": "CrossSession"},
        "subjects": {"name": "CrossSubject"},
    }
    for name, evaluation in evaluations.items():
        (dataset,) = benchmark_of(folder, **study(3, 2, evaluation=evaluation)).datasets.values()
        yield name, np.concatenate([rows for fold in dataset.folds for rows in fold])
        _, inner = inner_folds(dataset.table.iloc[dataset.folds[0][0]], 2)
        yield f"{name}, inner", np.concatenate([rows for fold in inner for rows in fold])


def fitting(folder):
    centre = {"name": "TLCenter", "from": "pyriemann.transfer"}
    centre["parameters"] = {"target_domain": "any"}
    names = ["TangentSpace", "CSP", tangent_space(folder, "Centred", centre, LOGISTIC)]
    yield from probabilities(fit_only(folder, **study(pipelines=names)).predictions)


def augmentation(folder):
    keys = study(pipelines=["TangentSpace", SMALL], augment=["segments", "mirror"])
    yield from probabilities(fit_only(folder, **keys).predictions)


def training(folder):
    x, y = trials(36)
    variants = {
        "common": {},
        "paper": {"recipe": "paper", "max_epochs": 8, "batch_size": 8},
        "averaged": {"max_epochs": 6, "weight_averaging": 0.5, "schedule": "cosine"},
        "mixed": {"max_epochs": 6, "channel_mixing": rules.MIXING},
    }
    for name, settings in variants.items():
        fitted = pipelines.NetworkClassifier(Small, device="cpu", **settings).fit(x[5:], y[5:])
        yield name, np.log(fitted.predict_proba(x)) @ [1, -1]
    for name in ("BENDR", "BIOT", "CBraMod", "LUNA"):
        yield name, ToNativeInput(NATIVE[name], x.info)(None, (torch.tensor(np.asarray(x[:2])),))


def adaptation(folder):
    x, y = trials(36)
    for adapt in ("batch_norm", {"name": "mcc", "steps": 4}, "t_time"):
        network = pipelines.NetworkClassifier(Normed, adapt=adapt, max_epochs=3, device="cpu")
        yield str(adapt), np.log(network.fit(x[12:], y[12:]).predict_proba(2 * x[:12])) @ [1, -1]


def search(folder):
    weights = {"logisticregression__class_weight": [None, "balanced"]}
    weak = LOGISTIC | {"parameters": {"C": 1e-3}}
    space = {"logisticregression__C": {"low": 1e-3, "high": 10.0, "log": True}} | weights
    names = [{"base": tangent_space(folder, "Weak", weak), "space": space}]
    unequal = {"left_hand": "left", "right_hand": "other", "feet": "other"}
    for name, renamed in ("equal", None), ("unequal", unequal):
        keys = study(renamed=renamed, pipelines=names, search={"candidates": 3, "folds": 2})
        run = fit_only(folder, out=name, **keys)
        (record,) = run.records.values()
        yield f"{name} scores", [candidate.score for candidate in record.candidates]
        yield name, dict(probabilities(run.predictions))["Weak"]
    grid = tangent_space(folder, "Grid", weak, param_grid=weights)
    yield from probabilities(fit_only(folder, **study(3, 1, unequal, pipelines=[grid])).predictions)


def calibration(folder):
    keys = study(pipelines=["TangentSpace", SMALL], calibration={"trials": [6], "epochs": 2})
    yield from probabilities(fit_only(folder, **keys).calibrated)


def command_rule(folder):
    online = {"window": 2, "step": 1, "false_per_minute": 8}
    run = fit_only(folder, **study(trials={"sfreq": 100, "band": [8, 30]}, online=online))
    (record,) = run.records.values()
    yield "rule", [record.rule[name] for name in sorted(record.rule)]
    yield "commands", run.predictions["command"].str.len()


def controls(folder):
    for control in controls_of(benchmark_of(folder, **study(evaluation="CrossSubject"))):
        yield control.control, [control.p, *(row["accuracy"] for row in control.subjects)]


def features(kind, folder):
    yield "features", with_features(trials(2)[0], kind())


def steps_of(name, arguments=None):
    """Yield a network's size, and its outputs in and after three steps of plain descent."""
    (x, y), spec = trials(4), NetworkSpec(name, arguments or {})
    torch.manual_seed(0)
    network = spec.build(x.info, 2)
    inputs = torch.tensor(np.asarray(with_features(x, spec.features_of(network))))
    yield "size", [sum(weights.numel() for weights in network.parameters())]
    solver = torch.optim.SGD(network.parameters(), 0.01)
    if hasattr(network, "fit_constants"):
        network.fit_constants([inputs])
    for _ in range(3):  # since a last layer may start at zero
        solver.zero_grad()
        logits = getattr(network.train(), "training_logits", network)(inputs)
        heads = logits.reshape(-1, len(y), 2)
        sum(nn.functional.cross_entropy(head, torch.tensor(y)) for head in heads).backward()
        solver.step()
    yield "training", logits.detach()
    with torch.no_grad():
        yield "trained", network.eval()(inputs)


def network(name, folder):
    """Run the plain layers. In place of dropout stands a function that shows its rate and place."""

    def stand_in(x, p=0.5, training=True, inplace=False):
        return x + p * x.tanh() if training else x

    with (
        patch.dict(os.environ, MIEEG_BENCH_KERNELS="off"),
        patch.object(nn.functional, "dropout", stand_in),
    ):
        yield from steps_of(name)


def shortcuts(folder):
    def never_drop(self, p=0.5, inplace=False, original=nn.Dropout.__init__):
        original(self, 0.0, inplace)

    for name in (*OUR_NETWORKS[:3], *WITH_SHORTCUTS):
        arguments = inspect.signature(NetworkSpec(name).kind.__init__).parameters
        with patch.object(nn.Dropout, "__init__", never_drop):
            found = dict(steps_of(name, {key: 0.0 for key in arguments if "drop_prob" in key}))
        yield name, found["training"]
        yield f"{name} trained", found["trained"]


def classifier(name, folder, **settings):
    x, y = trials(24)
    fitted = getattr(pipelines, name)(**settings).fit(x[4:], y[4:])
    yield "odds", np.log(fitted.predict_proba(x)) @ [1, -1]


def disturbances(folder):
    x, _ = trials(2)
    for setting in DISTURBANCES:
        kind = setting.removeprefix("test.")
        yield kind, Disturbance(kind, 2.0, 1, (8, 30))(np.asarray(x), x.info, 3) - np.asarray(x)


DATA = ("reading", "preprocessing")
FIT = (*DATA, "splits", "fitting")
FEATURES = FilterBank, RegionModes, PhaseKernels, TensorCovariances, GraphCovariances
CASES = {
    "reading": Case(reading, 1e-5),
    "preprocessing": Case(preprocessing, 1e-5, ("reading", "alignment")),
    "alignment": Case(alignment, 1e-5),
    "splits": Case(splits, 1e-6, ("reading",)),
    "fitting": Case(fitting, 1e-3, FIT),
    "augmentation": Case(augmentation, 1e-3, (*FIT, "training")),
    "training": Case(training, 1e-3),
    "adaptation": Case(adaptation, 1e-3, ("training",)),
    "shortcuts": Case(shortcuts, 2e-4, tuple(OUR_NETWORKS[:3])),
    "search": Case(search, 1e-3, FIT),
    "calibration": Case(calibration, 1e-3, (*FIT, "training")),
    "command_rule": Case(command_rule, 1e-3, FIT),
    "disturbances": Case(disturbances, 1e-4),
    "controls": Case(controls, 1e-2, (*DATA, "splits")),
    **{kind.__name__: Case(partial(features, kind), 1e-4) for kind in FEATURES},
    **{name: Case(partial(network, name), 2e-4) for name in OUR_NETWORKS},
    "SymmetricTangentClassifier": Case(partial(classifier, "SymmetricTangentClassifier"), 1e-4),
    "TangentAndNetwork": Case(
        partial(classifier, "TangentAndNetwork", network=Small, max_epochs=3, device="cpu"),
        1e-3,
        ("training",),
    ),
}
_N_KEPT = 8


def numbers_of(component, folder):
    """Return a case's arrays, each long one as a few random projections."""
    found = {}
    for name, array in CASES[component].compute(folder):
        values = np.asarray(array, float).ravel()
        assert np.isfinite(values).all() and values.any(), f"{component}: {name} shows nothing"
        if len(values) > _N_KEPT:
            values = np.random.RandomState(0).uniform(-1, 1, (_N_KEPT, len(values))) @ values
        found[name] = [float(f"{value:.8g}") for value in values]
    return found
