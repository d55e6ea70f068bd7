"""A training step of MI-MBFT against the same network built from torch's stock layers."""

import torch

from benchmarks.timing import Case, real_trials
from benchmarks.training_step import BATCH, N_CLASSES, TrainingStep, training_case
from mieeg_bench.models.mbft.network import MBFT
from mieeg_bench.models.shortcuts import speed_up
from tests.reference.mbft import ReferenceMBFT, reference_name


def cases() -> list[Case]:
    microvolts, _ = real_trials(BATCH)
    x = torch.from_numpy(microvolts / microvolts.std()).float()
    torch.manual_seed(0)
    network = MBFT(22, N_CLASSES, 1000)
    plain = ReferenceMBFT(22, N_CLASSES, 1000).copy_weights(network)
    fast, reference = TrainingStep(speed_up(network), x), TrainingStep(plain, x)
    return [training_case("MI-MBFT", 5, fast, reference, reference_name)]
