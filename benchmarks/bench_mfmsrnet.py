"""A training step of MFMSRNet against the same layers on spd-learn's matrix functions."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from spd_learn.functional import matrix_exp, matrix_log
from spd_learn.functional.autograd import modeig_backward, modeig_forward
from torch import Tensor, nn

from benchmarks.timing import Case, real_trials
from benchmarks.training_step import BATCH, N_CLASSES, SFREQ, TrainingStep, training_case
from mieeg_bench.models.mfmsrnet import MFMSRNet
from mieeg_bench.models.shortcuts import speed_up
from mieeg_bench.models.spd import FLOOR, BiSRe


def cases() -> list[Case]:
    microvolts, ch_names = real_trials(BATCH)
    torch.manual_seed(0)
    network = MFMSRNet(22, N_CLASSES, 1000, SFREQ, [{"ch_name": name} for name in ch_names])
    for parameter in network.parameters():  # many start at zero, where any two networks agree
        nn.init.normal_(parameter, std=0.05)
    # Both sides get the kernels' logarithms in advance.
    x = torch.from_numpy(network.features(microvolts, ch_names, SFREQ))
    reference = TrainingStep(LayerByLayer(network), x)
    fast = TrainingStep(speed_up(network), x)
    return [training_case("MFMSRNet", 3, fast, reference, "layers.{}".format)]


class LayerByLayer(nn.Module):
    """Each layer takes all trials and blocks at once, in float64, with its own decomposition."""

    def __init__(self, network: MFMSRNet) -> None:
        super().__init__()
        self.layers: Any = copy.deepcopy(network)

    def forward(self, x: Tensor) -> Tensor:
        net = self.layers
        logarithms = net.band_logarithms(x)
        fused = matrix_exp.apply((net.attention(logarithms)[..., None, None] * logarithms).sum(1))
        fused = _bisre(fused, net.fused_bisre)
        tangents = [
            branch.tangent(matrix_log.apply(_bisre(branch.submatrices(fused), branch.bisre)))
            for branch in net.branches.values()
        ]
        features = net.dropout(net.norm(torch.cat(tangents, dim=1).float()))
        return net.final_layer(net.head_gain * features)


def _bisre(matrices: Tensor, layers: Iterable[BiSRe]) -> Tensor:
    for layer in layers:
        weight = layer.weight
        matrices = _Rectifier.apply(weight @ matrices @ weight.T, layer.beta)
    return matrices


class _Rectifier(torch.autograd.Function):
    """Written as spd-learn writes its own, whose softplus has no sharpness."""

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, beta: float) -> Tensor:
        output, *saved = modeig_forward(
            matrices, lambda e: nn.functional.softplus(e, beta, threshold=40) + FLOOR
        )
        ctx.save_for_backward(*saved)
        ctx.beta = beta
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        saved = ctx.saved_tensors
        return modeig_backward(gradient, *saved, lambda e: torch.sigmoid(ctx.beta * e)), None
