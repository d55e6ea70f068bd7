"""A recording as a stream, read piece by piece."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.datasets.recordings.assembling import marked_spans
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.likeness import check_scale
from mieeg_bench.decoder.streaming import Stream, volts_of
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.breaks import bad_spans
from mieeg_bench.preprocessing.windows import pieces

_SECONDS_AT_ONCE = 30
_GLIMPSES = 10  # spread over the recording, which show its unit


def replay(
    card: Card,
    pipeline: Pipeline,
    source: Recording,
    bad_channels: Sequence[str],
    unit: float | None,
) -> pd.DataFrame:
    """Return a stream's rows for the whole recording. `unit` overrules the file's, in volts."""
    if source.epoch:
        raise InputError("it holds cut trials. Replay a whole recording.")
    stream = Stream(card, pipeline, source, bad_channels)
    raw, picks, rate = stream.raw, stream.rows, stream.raw.info["sfreq"]
    marked = list(bad_spans(marked_spans(source.annotations, rate, raw.n_times), 0, rate))
    parts = list(pieces(raw.n_times, marked, round(_SECONDS_AT_ONCE * rate)))

    # An amplifier that is still off or settling at the start shows no unit.
    spread = [part for part in parts if not part[2]] or [(0, raw.n_times, None)]
    spread = spread[:: 1 + len(spread) // _GLIMPSES]
    glimpse = round(_SECONDS_AT_ONCE * rate / len(spread))
    sample = np.hstack(
        [raw.get_data(picks, start, min(stop, start + glimpse)) for start, stop, _ in spread]
    )
    volts = volts_of(sample, rate, list(map(source.scales, stream.labels.values())), unit)

    rows = []
    for start, stop, cause in parts:
        if cause:
            rows += stream.after_gap(stop - start)
        else:
            rows += stream.decisions(volts * raw.get_data(picks, start, stop))
    if not rows:
        raise InputError("it is shorter than one window. Replay a longer recording.")
    if stream.amplitudes:
        check_scale(stream.amplitudes, card)
    table = stream.table(rows)
    if source.clock:
        gaps = source.clock.gaps
        n_earlier = np.searchsorted(list(gaps), (table["time"] * rate).round(), "right")
        table["time"] += np.cumsum([0, *gaps.values()])[n_earlier]
    return table
