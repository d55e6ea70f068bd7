"""Maps of the scalp, seen from above with the nose at the top."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import mne
import pandas as pd
from matplotlib.axes import Axes

from mieeg_bench.core.electrodes import electrode_key, is_lettered, standard_info

_FEWEST_CHANNELS = 4


@cache
def _standard_names() -> list[str]:
    return mne.channels.make_standard_montage("colin27_1005").ch_names


def on_scalp(ch_names: Sequence[str]) -> list[str]:
    """Return the channels that have a standard position, or none if too few for a map."""
    names = [name for name in ch_names if electrode_key(name) in _standard_names()]
    return [] if len(names) < _FEWEST_CHANNELS or is_lettered(ch_names) else names


def draw_scalp(axes: Axes, values: pd.Series, **settings: Any) -> Any:
    """Draw a value for each channel of `on_scalp`, and return the image for a colour bar."""
    info = standard_info(values.index.map(electrode_key))
    return mne.viz.plot_topomap(
        values.to_numpy(), info, axes=axes, cmap="RdBu_r", contours=0, show=False, **settings
    )[0]
