"""The five baselines' study on one core, against stock MOABB with stock and with fast networks.

Each side runs once, on the same trials and folds. They must take the same number of steps, with
batches of the same size and networks of the same size, and tangent space must score the same.
braindecode's classifier draws other batches and masks, so its scores are not compared:
`bench_baselines` compares its networks' logits and gradients instead.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil
import torch

from benchmarks.processes import cross_subject, timed_module, timed_run
from benchmarks.timing import DATA, Case
from mieeg_bench.models.layers.fast import self_attention
from mieeg_bench.store import Run

NETWORKS = ["EEGNet", "ShallowNet", "ATCNet", "Conformer"]
# A fit takes 15 steps, since the stock side is slow. The common recipe takes at least 300.
N_SUBJECTS, EPOCHS = 4, 3
BATCH = 27  # divides a fold's 135 trials, since the sides treat a remainder differently


class Outcome(NamedTuple):
    """What one side did."""

    results: pd.DataFrame  # in MOABB's form
    steps: Counter[tuple[int, float]]  # by the network's parameters and the batch's trials


def cases(epochs: int = EPOCHS) -> Iterator[Case]:
    training = {"max_epochs": epochs, "batch_size": BATCH, "validation": 0, "lr": 0.001}
    training |= {"betas": [0.9, 0.999], "weight_decay": 0}
    study = cross_subject([*NETWORKS, "TangentSpace"], N_SUBJECTS, **training)
    ours = cache(partial(timed_run, study, 1, partial(_of_run, epochs=epochs)))
    work = f"Five baselines on one core: {N_SUBJECTS} subjects, 64 channels, {epochs} epochs"
    _compile_kernels()
    with _one_core():
        for networks, against, target, equal in (
            ("stock", "stock MOABB with stock braindecode", 5, ["TangentSpace"]),
            ("fast", "stock MOABB with our fast networks", 1, study["pipelines"]),
        ):
            line = ["benchmarks.stock_moabb", "study.yml", networks, DATA]
            theirs = partial(timed_module, study, line, _of_moabb)
            yield Case(work, against, target, ours, theirs, 1, compare=partial(_agree, equal))


def _compile_kernels() -> None:
    """They are compiled once after installing, which would fall on the first side alone."""
    self_attention(torch.ones(1, 2, 3, 1, 4, requires_grad=True), 0.5).sum().backward()


@contextmanager
def _one_core() -> Iterator[None]:
    """Let this process and its children use the first core alone."""
    cores = psutil.Process().cpu_affinity()
    psutil.Process().cpu_affinity(cores[:1])
    try:
        yield
    finally:
        psutil.Process().cpu_affinity(cores)


def _of_run(run: Run, epochs: int) -> Outcome:
    steps = Counter()
    for fit in run.records.values():
        if fit.steps:
            steps[fit.n_parameters, epochs * fit.n_train / fit.steps] += fit.steps
    return Outcome(run.results, steps)


def _of_moabb(folder: Path) -> Outcome:
    steps = pd.read_csv(folder / "steps.csv").itertuples(index=False, name=None)
    return Outcome(pd.read_csv(folder / "results.csv"), Counter(steps))


def _agree(equal: list[str], ours: Outcome, theirs: Outcome) -> str:
    """The pipelines `equal` must have the same scores."""
    assert ours.steps == theirs.steps, (ours.steps, theirs.steps)
    assert [size for _, size in ours.steps] == len(NETWORKS) * [BATCH], ours.steps
    first, second = (
        side.results.astype({"subject": str}).set_index(["pipeline", "subject"]).sort_index()
        for side in (ours, theirs)
    )
    sizes = ["samples", "samples_test", "channels"]
    pd.testing.assert_frame_equal(first[sizes], second[sizes], check_dtype=False)
    pd.testing.assert_series_equal(first["score"][equal], second["score"][equal], atol=1e-6)
    return f"{ours.steps.total()} steps of {BATCH} trials; equal scores for {', '.join(equal)}"
