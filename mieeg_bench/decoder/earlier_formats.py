"""How the releases that wrote earlier formats read a file, so that their models predict alike."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

import numpy as np

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.schema import validate
from mieeg_bench.datasets.recordings.channels import sort_channels
from mieeg_bench.datasets.recordings.markers import Markers, find_cues, find_markers
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.decoder.card import Card
from mieeg_bench.errors import InputError, UnsettledError

LAST_TO_GUESS = 3  # the last format whose release guessed columns, arrays and triggers

_MOST_TRIED = 20
_NAMES = ("marker_column", "time_column", "event_columns", "data", "labels")


def open_unless_in_doubt(
    open_with: Callable[[ReadOptions], Recording], options: ReadOptions, keys: Collection[str]
) -> Recording:
    """Open a file without being told its columns, if those that hold cues give the same ones."""
    try:
        return open_with(options)
    except UnsettledError as error:
        if (
            error.key not in _NAMES
            or getattr(options, error.key)
            or len(error.candidates) > _MOST_TRIED
        ):
            raise
        doubt = error
    by_cues: dict[tuple[float, ...], Recording] = {}
    for candidate in doubt.candidates:
        with suppress(InputError):
            settled = validate(dict(options) | {doubt.key: candidate}, ReadOptions)
            recording = open_unless_in_doubt(open_with, settled, keys)
            markers = find_markers(recording, sort_channels(recording, {}, (), ()).triggers)
            cues = find_cues(markers, dict.fromkeys(keys, ""))
            if cues or not keys or len(doubt.candidates) == 1:
                by_cues.setdefault(tuple(sorted(round(time, 2) for time, _ in cues)), recording)
    if len(by_cues) != 1:
        raise doubt
    return next(iter(by_cues.values()))


def annotations_first(markers: Markers, events: Mapping[str, str]) -> Markers:
    """Let annotations win over a trigger channel with up to twice as many cues."""
    counts = {name: len(find_cues({name: found}, events)) for name, found in markers.items()}
    return {"": markers[""]} if 2 * counts[""] >= max(*counts.values(), 1) else markers


def unit_of_format_1(source: Recording, labels: Mapping[str, str]) -> float | None:
    """Such a model was trained on volts or microvolts wherever MNE does not know a file's unit."""
    if any(applied == stated for applied, stated in map(source.scales, labels.values())):
        return None
    signals, _ = source.signals(list(labels.values()))
    return 1e-6 if np.median(np.abs(np.diff(signals[:, :10_000]))) > 0.01 else 1.0


def window_dtype(card: Card) -> type:
    """Up to format 4, windows were whitened before they were rounded, and not after."""
    return np.float64 if card.format <= 4 else np.float32
