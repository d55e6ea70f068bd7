"""Which classes each pipeline mistakes for which."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import INK

_CELL = 0.28  # inches that "100" needs, or a class's name on two lines
_ROOM = 5.2  # inches that the labels and the colour bar leave for a row of matrices


def confusion_figure(counts: dict[str, pd.DataFrame], title: str) -> Figure:
    """Draw each matrix of counts (true × predicted) as percentages of its rows.

    All matrices have the same classes, in their rows and in their columns.
    """
    classes = next(iter(counts.values())).index
    places, names = range(len(classes)), [layout.wrap(name, 16) for name in classes]
    side = np.clip(_CELL * len(classes), 1.3, _ROOM)
    font = min(7, 160 / len(classes))
    figure = layout.new_panels(title, counts, _ROOM // side, side, sharex=True, sharey=True)
    figure.set_figheight(figure.get_figheight() + 0.8)  # for the upright names
    for axes, table in zip(figure.axes, counts.values(), strict=True):
        shares = 100 * table[classes].div(table.sum(axis=1), axis=0)
        mesh = axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=100, ec="white")
        for (true, predicted), share in np.ndenumerate(shares):
            text = "–" if np.isnan(share) else f"{share:.0f}"  # NaN for a class without trials
            colour = "white" if share > 60 else INK
            axes.text(
                predicted,
                true,
                text,
                c=colour,
                size=font,
                ha="center",
                va="center",
                in_layout=False,
            )
        axes.set(aspect="equal", frame_on=False)
        axes.tick_params(axis="x", rotation=90)
    axes.set_xticks(places, names)  # which all panels share
    axes.set_yticks(places, names)
    axes.invert_yaxis()
    layout.label_edges(figure, "Predicted class", "True class")
    figure.colorbar(mesh, ax=figure.axes, label="Trials of the true class (%)", fraction=0.03)
    return figure
