"""The strongest links of the fused matrix, on the scalp."""

from math import ceil

import mne
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.explain.mfmsrnet.graphs import ranked_links
from mieeg_bench.explain.mfmsrnet.sample import STRENGTH, TRIALS, Sample
from mieeg_bench.explain.saved_models import Analysis

_PERCENT = 5
_FEWEST_ON_SCALP = 4


def strongest_links(sample: Sample) -> Analysis | None:
    montage = mne.channels.make_standard_montage("colin27_1005")
    standard = [e.name if e else "" for e in map(parse_electrode, sample.ch_names)]
    placed = [standard.index(name) for name in montage.ch_names if name in standard]
    if len(placed) < _FEWEST_ON_SCALP:
        return None
    info = mne.create_info([standard[index] for index in placed], 1, "eeg")
    info.set_montage(montage, verbose="error")
    names = [sample.ch_names[index] for index in placed]
    n_links = ceil(len(names) * (len(names) - 1) / 2 * _PERCENT / 100)
    rows = []
    for label, matrices in sample.by_class().items():
        fused = matrices[-1][np.ix_(placed, placed)]
        rows += [(label, names[a], names[b], fused[a, b]) for a, b in ranked_links(fused)[:n_links]]
    table = pd.DataFrame(rows, columns=["label", "channel_a", "channel_b", "value"])

    n_rows = ceil(table["label"].nunique() / 2)
    figure = sample.figure(3.5, 0.8 + 1.8 * n_rows)
    norm = Normalize(table["value"].min(), table["value"].max())
    for place, (label, own) in enumerate(table.groupby("label"), start=1):
        axes = figure.add_subplot(n_rows, 2, place)
        mne.viz.plot_sensors(info, axes=axes, show=False, pointsize=3, linewidth=0)
        positions = dict(zip(names, np.asarray(axes.collections[0].get_offsets()), strict=True))
        ends = [[positions[a], positions[b]] for a, b in own[["channel_a", "channel_b"]].to_numpy()]
        lines = LineCollection(ends, array=own["value"], norm=norm, cmap="viridis", linewidths=1.5)
        axes.add_collection(lines)
        axes.set_title(label)
    figure.colorbar(lines, ax=figure.axes, location="bottom", shrink=0.8, label=STRENGTH)
    caption = (
        f"The strongest {_PERCENT} % of the fused matrix's links, averaged over subjects and "
        f"{TRIALS}, with the nose up; volume conduction favours neighbouring electrodes."
    )
    return Analysis("strongest-links", caption, table, figure)
