"""Graphs of a connectivity matrix, and their small-world measures."""

import random
from itertools import combinations

import networkx as nx
import numpy as np

DENSITY = 0.2
N_RANDOM = 10

_MIN_MEAN_DEGREE = 4  # sparser random graphs have next to no triangles
_SWAPS_PER_LINK = 5


def connected_graph(matrix: np.ndarray) -> nx.Graph:
    """Add the strongest links to the maximum spanning tree, so that every path exists."""
    links = sorted(combinations(range(len(matrix)), 2), key=lambda link: -matrix[link])
    wanted = max(round(DENSITY * len(links)), _MIN_MEAN_DEGREE * len(matrix) // 2)
    complete = nx.Graph([(a, b, {"weight": matrix[a, b]}) for a, b in links])
    graph = nx.Graph(list(nx.maximum_spanning_edges(complete, data=False)))
    others = [link for link in links if not graph.has_edge(*link)]
    graph.add_edges_from(others[: wanted - graph.number_of_edges()])
    return graph


def degree_matched(graph: nx.Graph, generator: random.Random) -> nx.Graph:
    """Return a connected random graph in which every node keeps its degree."""
    # `nx.random_reference` does the same with a flow computation for every swap.
    rewired = graph.copy()
    nx.connected_double_edge_swap(rewired, _SWAPS_PER_LINK * len(graph.edges), seed=generator)
    return rewired


def small_world_measures(graph: nx.Graph) -> dict[str, tuple[float, float]]:
    """Return each measure with its mean in random graphs. The index is (C / Cᵣ) / (L / Lᵣ)."""
    generator = random.Random(0)
    graphs = [graph, *(degree_matched(graph, generator) for _ in range(N_RANDOM))]
    both = np.array(
        [(nx.average_clustering(g), nx.average_shortest_path_length(g)) for g in graphs]
    )
    (clustering, path), (random_clustering, random_path) = both[0], both[1:].mean(0)
    index = clustering / random_clustering * random_path / path if random_clustering else np.nan
    return {
        "clustering": (clustering, random_clustering),
        "path length": (path, random_path),
        "small-world index": (index, 1.0),
    }
