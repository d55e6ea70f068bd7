"""A training step of RMF-Net against torch's stock layers, run one after the other."""

import torch

from benchmarks.timing import Case, real_trials
from benchmarks.training_step import BATCH, N_CLASSES, SFREQ, TrainingStep, training_case
from mieeg_bench.models.rmfnet.network import RMFNet
from mieeg_bench.models.shortcuts import speed_up
from mieeg_bench.signal.region_modes import RegionModes
from tests.reference.rmfnet import ReferenceRMFNet, region_modes


def cases() -> list[Case]:
    microvolts, ch_names = real_trials(BATCH)
    x = torch.from_numpy(microvolts / microvolts.std()).float()
    torch.manual_seed(0)
    network = RMFNet(22, N_CLASSES, 1000, SFREQ, [{"ch_name": name} for name in ch_names])
    plain = ReferenceRMFNet(network)
    speed_up(network)
    # Both sides get their MVMD in advance.
    fast = TrainingStep(network, torch.from_numpy(RegionModes()(x.numpy(), ch_names, SFREQ)))
    reference = TrainingStep(plain, x, region_modes(network, x))
    return [training_case("RMF-Net", 4, fast, reference, "layers.{}".format)]
