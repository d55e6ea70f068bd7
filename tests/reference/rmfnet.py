"""RMF-Net layer by layer, with torch's own convolutions and batch norms."""

import copy

import torch
from torch import nn

from mieeg_bench.signal.mvmd import mvmd


class ReferenceRMFNet(nn.Module):
    """Runs a copy of a network's layers one after the other, on modes that are already built."""

    def __init__(self, network):
        super().__init__()
        self.layers = copy.deepcopy(network)
        self.train(network.training)

    def forward(self, x, modes=None):
        """`modes` holds one (batch, modes, channels, times) tensor for each region."""
        net = self.layers
        regions = []
        for index, channels in enumerate(net.region_channels.values()):
            branch, signal = net.branches[index], x[:, channels]
            if modes is not None:
                attention = branch.mode_fusion.mode_attention(signal)
                fused = (attention[:, :, None] * modes[index]).sum(dim=1)
                shares = branch.mode_fusion.adaptive_fusion(signal + fused)
                signal = shares[:, :1] * signal + shares[:, 1:] * fused
            maps = branch.convolution.norm(branch.convolution.spatial(signal))
            regions.append(nn.functional.elu(branch.norm(branch.convolution.temporal(maps))))

        maps = joined = torch.cat(regions, dim=1)
        if net.fusion.excitation is not None:
            maps = maps * net.fusion.excitation(maps.mean(dim=-1))[..., None]
        if net.fusion.shuffle:
            maps = nn.functional.channel_shuffle(maps, len(regions))
        if net.fusion.residual is not None:
            maps = maps + net.fusion.residual(joined)

        norm, _, _, dropout, _ = net.head
        maps = nn.functional.elu(norm(net.fusion.reduction(maps)))
        return net.final_layer(dropout(nn.functional.avg_pool1d(maps, 125)).flatten(1))


def region_modes(network, x):
    """Build the `modes` argument for plain trials `x`."""
    if network.features is None:
        return None
    return [
        torch.from_numpy(mvmd(x[:, channels].numpy(), network.features.n_modes).modes).to(x)
        for channels in network.region_channels.values()
    ]
