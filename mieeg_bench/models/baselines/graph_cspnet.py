"""Graph-CSPNet: band covariances as the nodes of a time-frequency graph."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import combinations

import torch
from pyriemann.geometry.distance import distance_riemann
from spd_learn.modules import BiMap, SPDBatchNormMean
from torch import Tensor, nn

from mieeg_bench.models.baselines.covariance_network import HIDDEN_SIZE, CovarianceNetwork
from mieeg_bench.models.layers.spd import floored, floored_logm
from mieeg_bench.signal.band_covariances import GraphCovariances

# For each band: its rhythm (theta, mu, beta, gamma), and how many windows ahead its edges reach.
_RHYTHM = (0, 1, 2, 2, 2, 2, 3, 3, 3)
_REACH = (2, 2, 2, 2, 2, 2, 4, 4, 4)
_KERNEL_WIDTH = 50


def graph_edges(window_counts: Sequence[int]) -> list[tuple[int, int]]:
    """Join nodes of one rhythm, forwards in time and upwards in frequency."""
    nodes = [(band, window) for band, count in enumerate(window_counts) for window in range(count)]
    return [
        (i, j)
        for (i, (band, window)), (j, (higher, later)) in combinations(enumerate(nodes), 2)
        if _RHYTHM[band] == _RHYTHM[higher] and 0 <= later - window <= _REACH[band]
    ]


class GraphCSPNet(CovarianceNetwork):
    """From "Graph Neural Networks on SPD Manifolds for Motor Imagery Classification: A Perspective
    from the Time-Frequency Analysis". The arguments are those of `CovarianceNetwork`.

    Call `fit_constants` with the training trials before training, as `NetworkClassifier` does.
    """

    features_type = GraphCovariances
    mixing: Tensor
    has_graph: Tensor

    def _build(self, output_size: int) -> None:
        n_nodes = sum(self.window_counts)
        self.register_buffer("mixing", torch.eye(n_nodes))
        self.register_buffer("has_graph", torch.tensor(False))
        self.first_bimap = _bimap(n_nodes, self.n_chans, HIDDEN_SIZE)
        self.second_bimap = _bimap(n_nodes, HIDDEN_SIZE, output_size)
        self.norm = SPDBatchNormMean(output_size)
        self.final_layer = nn.Linear(n_nodes * output_size**2, self.n_outputs)

    def fit_constants(self, batches: Iterable[Tensor]) -> None:
        """Weigh each edge by the Riemannian distance between its nodes' means over the trials."""
        # The distance ignores a common factor, so sums serve as means.
        sums = torch.stack([self.covariances(x).sum(0) for x in batches]).sum(0).numpy(force=True)
        adjacency = torch.eye(len(sums), dtype=torch.float64)
        for i, j in graph_edges(self.window_counts):
            squared = torch.tensor(distance_riemann(sums[i], sums[j], squared=True))
            adjacency[i, j] = adjacency[j, i] = (-squared / _KERNEL_WIDTH).exp()
        self.mixing.copy_(adjacency / adjacency.sum(1, keepdim=True).sqrt())
        self.has_graph.fill_(True)

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times), or their `features`, to logits (batch, classes)."""
        if self.training and not self.has_graph:
            warnings.warn(
                "GraphCSPNet builds its graph from the first batch alone. To use all training "
                "trials, call fit_constants first, or train with NetworkClassifier.",
                stacklevel=2,
            )
            self.fit_constants([x])
        nodes = torch.einsum("ij,bjmn->bimn", self.mixing, self.covariances(x))
        nodes = self.second_bimap(floored(self.first_bimap(nodes)))
        tangent = floored_logm(self.norm(nodes.flatten(0, 1)))
        return self.final_layer(tangent.reshape(len(x), -1)).to(x.dtype)


def _bimap(n_nodes: int, n_in: int, n_out: int) -> BiMap:
    """One free map a node, with orthonormal columns at the start. It pads if it must enlarge."""
    layer = BiMap(n_in, n_out, n_nodes, parametrized=False)
    size = max(n_in, n_out)
    draws = torch.rand(n_nodes, size, size, dtype=torch.float64)
    with torch.no_grad():
        layer.weight.copy_(torch.linalg.eigh(draws @ draws.mT).eigenvectors.flip(2)[..., :n_out])
    return layer
