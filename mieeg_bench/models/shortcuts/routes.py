"""The faster `forward` of four of braindecode's networks. It reads the stock layers' weights."""

from collections.abc import Callable
from typing import Any

from braindecode.models import ATCNet, EEGConformer, EEGNet, ShallowFBCSPNet
from torch import Tensor, nn

from mieeg_bench.models.shortcuts.encoder import encode
from mieeg_bench.models.shortcuts.first_layers import merged, spatial_first
from mieeg_bench.models.shortcuts.later_layers import run_layers


def _eegnet(network: EEGNet, x: Tensor) -> Tensor:
    ensure_4d, shuffle, temporal, norm, spatial, *rest = network.children()
    maps = spatial_first(shuffle(ensure_4d(x)).squeeze(1), temporal, norm, spatial)
    return run_layers(rest, maps[:, :, None])


def _atcnet_convolutions(block: Any, x: Tensor) -> Tensor:
    temporal, norm, spatial, *rest = block.children()
    return run_layers(rest, spatial_first(x.squeeze(1).mT, temporal, norm, spatial)[..., None])


def _shallow(network: ShallowFBCSPNet, x: Tensor) -> Tensor:
    ensure_4d, shuffle, pair, *rest = network.children()
    maps = merged(shuffle(ensure_4d(x)).squeeze(1).mT, pair.conv_time, pair.conv_spat)
    return run_layers(rest, maps[..., None])


def _conformer(network: Any, x: Tensor) -> Tensor:
    temporal, spatial, *rest = network.patch_embedding.shallownet
    maps = run_layers(rest, merged(x, temporal, spatial)[:, :, None])
    features = encode(network.transformer, network.patch_embedding.projection(maps))
    return features if network.return_features else network.final_layer(network.fc(features))


# For each network, the name of the part that is rerouted ("" is the whole), and its route.
ROUTES: dict[type[nn.Module], tuple[str, Callable[..., Tensor]]] = {
    EEGNet: ("", _eegnet),
    ATCNet: ("conv_block", _atcnet_convolutions),
    ShallowFBCSPNet: ("", _shallow),
    EEGConformer: ("", _conformer),
}
