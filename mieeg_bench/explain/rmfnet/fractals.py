"""Fractal measures, compared between decompositions and between classes."""

from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.explain.class_tests import between_classes
from mieeg_bench.explain.rmfnet.decompositions import components
from mieeg_bench.explain.rmfnet.measures import MEASURES, fractal_measures
from mieeg_bench.explain.rmfnet.panels import legend_below, panels
from mieeg_bench.explain.rmfnet.sample import PER_CLASS, Sample
from mieeg_bench.explain.saved_models import Analysis
from mieeg_bench.report.figures import pipeline_colours
from mieeg_bench.report.figures.style import GREY
from mieeg_bench.signal.region_modes import RegionModes

_N_TRIALS = 12
_WHOLE = "Whole signal"


def fractals_by_method(sample: Sample, settings: RegionModes) -> Analysis:
    trials, rows = sample.trials[:_N_TRIALS], []
    for trial in trials:
        for index, region in sample.probes.items():
            members = sample.regions[region]
            split = components(trial[members], members.index(index), settings)
            rows.append({"method": _WHOLE, "component": 0, **fractal_measures(trial[index])})
            rows += [
                {"method": method, "component": number, **fractal_measures(part)}
                for method, parts in split.items()
                for number, part in enumerate(parts, start=1)
            ]
    values = pd.DataFrame(rows).melt(["method", "component"], var_name="measure")
    groups = values.groupby(["measure", "method", "component"], sort=False)["value"]
    table = groups.agg(mean="mean", sd="std", n_signals="count").reset_index()

    figure, axes = panels(sample.title, len(MEASURES), columns=1, height=1.15)
    colours = pipeline_colours(split)
    for ax, (measure, label) in zip(axes, MEASURES.items(), strict=True):
        own = table[table["measure"] == measure]
        whole = own["mean"][own["method"] == _WHOLE].item()
        ax.axhline(whole, color=GREY, linestyle="--", linewidth=0.8, label=_WHOLE)
        for k, (method, colour) in enumerate(colours.items()):
            line = own[own["method"] == method]
            at = line["component"] + 0.06 * (k - 1.5)
            style: dict[str, Any] = {
                "color": colour,
                "marker": "os^D"[k],
                "markersize": 3,
                "linewidth": 0.9,
            }
            ax.errorbar(at, line["mean"], line["sd"], label=method, **style)
        ax.set(ylabel=f"{label}\n(no unit)", xticks=range(1, settings.n_modes + 1))
    axes[-1].set_xlabel("Component, slowest first")
    legend_below(figure, axes[0], columns=3)
    caption = (
        f"Fractal measures of each decomposition's components at {' and '.join(_names(sample))}, "
        f"as mean and standard deviation over {len(trials)} random test trials."
    )
    return Analysis("fractals-by-method", caption, table, figure)


def fractals_by_class(sample: Sample) -> Analysis:
    names = _names(sample)
    values = pd.DataFrame(
        {"subject": subject, "label": label, "channel": name, **fractal_measures(x)}
        for subject, label, signals in sample.probed
        for name, x in zip(names, signals, strict=True)
    ).melt(["subject", "label", "channel"], var_name="measure")
    table = between_classes(values, ["measure", "channel"])
    means = values.groupby(["measure", "channel", "label", "subject"])["value"].mean()
    overall = means.groupby(["measure", "channel", "label"]).mean()
    for side in "ab":
        keys = zip(table["measure"], table["channel"], table[f"class_{side}"], strict=True)
        table[f"mean_{side}"] = [overall[key] for key in keys]

    figure, axes = panels(sample.title, len(MEASURES), columns=1, height=1.25)
    colours = pipeline_colours(sorted(values["label"].unique()))
    offsets = np.linspace(-0.4, 0.4, len(colours) + 2)[1:-1]
    for ax, (measure, axis_label) in zip(axes, MEASURES.items(), strict=True):
        ticks = []
        for at, name in enumerate(names):
            subjects = means.loc[measure, name].unstack("subject").reindex(list(colours))
            ax.plot(at + offsets, subjects.to_numpy(), color=GREY, linewidth=0.5, alpha=0.6)
            for offset, (label, colour) in zip(offsets, colours.items(), strict=True):
                own = subjects.loc[label].to_numpy()
                style: dict[str, Any] = {
                    "color": colour,
                    "markersize": 3,
                    "label": None if at else label,
                }
                ax.plot(np.full(len(own), at + offset), own, "o", **style)
            p = table["p_holm"][(table["measure"] == measure) & (table["channel"] == name)].min()
            ticks.append(f"{name}, not tested" if pd.isna(p) else f"{name}, p = {p:.2g}")
        ax.set_xticks(range(len(names)), ticks)
        ax.set(ylabel=f"{axis_label}\n(no unit)", xlim=(-0.5, len(names) - 0.5))
    legend_below(figure, axes[0], columns=2)
    caption = (
        f"Each subject's mean fractal measures on up to {PER_CLASS} test trials of each class, "
        "with the smallest Holm-corrected p of the paired tests between classes."
    )
    return Analysis("fractals-by-class", caption, table, figure)


def _names(sample: Sample) -> list[str]:
    return [sample.info.ch_names[index] for index in sample.probes]
