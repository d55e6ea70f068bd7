"""Band attention and graph measures for each subject and class, with tests between classes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mieeg_bench.explain.class_tests import between_classes
from mieeg_bench.explain.mfmsrnet.graphs import N_RANDOM, connected_graph, small_world_measures
from mieeg_bench.explain.mfmsrnet.sample import TRIALS, Sample
from mieeg_bench.explain.saved_models import Analysis
from mieeg_bench.report.figures.style import GREY, INK, pipeline_colours

_FEWEST_CHANNELS = 10  # with fewer, a graph holds half of all links and hardly differs from chance
_MOST_SUBJECTS = 20
_UNITS = {"clustering": "0–1", "path length": "links", "small-world index": "ratio"}


def band_attention(sample: Sample) -> Analysis | None:
    if sample.attention.empty:
        return None
    groups = sample.attention.groupby(["band", "subject", "label"], sort=False)
    values = groups["value"].agg(value="mean", n_trials="size").reset_index()
    figure = sample.figure(3.5, 2.8)
    axes = figure.subplots()
    _draw(axes, values, "band")
    axes.axhline(1 / len(sample.bands), color=GREY, linestyle="--", lw=1, label="equal weights")
    axes.set(xlabel="Band (Hz)", ylabel="Weight (the bands sum to 1)")
    _legend(figure, axes)
    table, verdict = _with_tests(values, "band")
    caption = f"The weight of each band for each subject (dots), on {TRIALS}; {verdict}."
    return Analysis("band-attention", caption, table, figure)


def small_world(sample: Sample) -> Analysis | None:
    if len(sample.ch_names) < _FEWEST_CHANNELS:
        return None
    subjects = sorted({subject for subject, _ in sample.matrices})
    chosen = np.random.default_rng(0).permutation(subjects)[:_MOST_SUBJECTS].tolist()
    rows = []
    for (subject, label), matrices in sample.matrices.items():
        if subject in chosen:
            graph = connected_graph(matrices[-1])
            measures = small_world_measures(graph).items()
            rows += [(name, subject, label, *pair, len(graph.edges)) for name, pair in measures]
    columns = ["measure", "subject", "label", "value", "random", "n_links"]
    values = pd.DataFrame(rows, columns=columns)
    figure = sample.figure(3.5, 2.6)
    for axes, (name, unit) in zip(figure.subplots(1, len(_UNITS)), _UNITS.items(), strict=True):
        own = values[values["measure"] == name]
        _draw(axes, own, "measure")
        axes.axhline(own["random"].mean(), color=GREY, linestyle="--", lw=1, label="random graphs")
        axes.set(xticks=[], ylabel=f"{name.capitalize()} ({unit})")
    _legend(figure, axes)
    table, verdict = _with_tests(values, "measure")
    caption = (
        f"Graphs of {len(graph.edges)} links from the mean fused matrices of {len(chosen)} of "
        f"{len(subjects)} subjects (dots), each against {N_RANDOM} random graphs with the same "
        f"degrees; {verdict}."
    )
    return Analysis("small-world", caption, table, figure)


def _with_tests(values: pd.DataFrame, by: str) -> tuple[pd.DataFrame, str]:
    """Return the subjects' rows followed by the tests' rows, and the tests in words."""
    tests = between_classes(values, [by])
    table = pd.concat([values.assign(row="subject"), tests.assign(row="test")], ignore_index=True)
    if tests["p_holm"].isna().all():
        return table, "there are too few subjects to test between classes"
    return table, f"the smallest Holm-corrected p between classes is {tests['p_holm'].min():.2g}"


def _draw(axes: Axes, values: pd.DataFrame, by: str) -> None:
    names = list(values[by].unique())
    colours = pipeline_colours(sorted(values["label"].unique()))
    offsets = np.linspace(-0.5, 0.5, len(colours) + 2)[1:-1]
    for offset, (label, colour) in zip(offsets, colours.items(), strict=True):
        own = values[values["label"] == label]
        x = own[by].map(names.index) + offset
        axes.plot(x, own["value"], "o", color=colour, markersize=3, alpha=0.8, label=label)
        means = own["value"].groupby(x).mean()
        axes.plot(means.index, means, "_", color=INK, markersize=8, label="mean")
    axes.set_xticks(range(len(names)), [name.removesuffix(" Hz") for name in names])
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    once = dict(sorted(zip(labels, handles, strict=True), key=lambda pair: pair[0] == "mean"))
    figure.legend(list(once.values()), list(once), loc="outside lower center", ncols=2)
