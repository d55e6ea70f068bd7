"""Running a fitted MI-MBFT on its test trials."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from torch import Tensor, nn

from mieeg_bench.core.trials import pick_channels
from mieeg_bench.explain.saved_models import SavedFold
from mieeg_bench.models.mbft.network import MBFT
from mieeg_bench.training.batches import Batches

_BATCH_SIZE = 16  # a trial's attention maps take megabytes


def network_of(fit: SavedFold) -> MBFT:
    return fit.model[-1].module_.cpu().eval()


def inputs(fit: SavedFold, rows: np.ndarray) -> Iterator[Tensor]:
    """Yield some trials in batches, scaled as in training."""
    classifier = fit.model[-1]
    trials = pick_channels(fit.trials, classifier.info_.ch_names)
    for x, _ in Batches(trials, fit.y, rows, classifier.scaling_).epoch(_BATCH_SIZE):
        yield x


@contextmanager
def outputs_of(modules: dict[str, nn.Module]) -> Iterator[dict[str, Tensor]]:
    """Keep each module's latest output under its name."""
    outputs: dict[str, Tensor] = {}
    names = {module: name for name, module in modules.items()}
    hooks = [
        module.register_forward_hook(lambda own, _, output: outputs.update({names[own]: output}))
        for module in names
    ]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()
