"""Where a recording is interrupted or marked as bad, in samples."""

from collections.abc import Iterator

import mne
import numpy as np

from mieeg_bench.datasets.recordings.reading import is_bad, is_break

NO_SIGNAL = "BAD no signal"

_BREAK = "break in the recording"
_PADDING = 0.04  # seconds. A dataset's window may just reach into the zeros between its epochs


def overlaps(raw: mne.io.BaseRaw, markers: np.ndarray, first: int, length: int) -> np.ndarray:
    """Return why each trial, which starts `first` samples after its marker, cannot be used, or "".

    MNE compares rounded seconds, and so drops trials that only touch a span.
    """
    causes = np.full(len(markers), "", object)
    for start, stop, cause in bad_spans(raw.annotations, raw.first_time, raw.info["sfreq"]):
        slack = _PADDING * raw.info["sfreq"] if cause == "no signal" else 0
        begin, end = first, first + length
        if cause == _BREAK:  # beyond it, the signal is not that of the marker
            begin, end = min(begin, 0), max(end, 1)
        causes[(start + slack < markers + end) & (stop - slack > markers + begin)] = cause
    return causes


def bad_spans(
    annotations: mne.Annotations, first_time: float, sfreq: float
) -> Iterator[tuple[int, int, str]]:
    """Yield each bad annotation's first sample, its stop, and its cause in words."""
    for span in annotations:
        start, text = span["onset"] - first_time, str(span["description"])
        if is_bad(text):
            first, stop = (round(edge * sfreq) for edge in (start, start + span["duration"]))
            cause = "no signal" if text == NO_SIGNAL else text
            yield first, stop, _BREAK if is_break(text) else cause


def breaks(raw: mne.io.BaseRaw) -> list[int]:
    """Return the samples that do not continue the signal before them."""
    causes = "no signal", _BREAK
    edges = (
        edge
        for *span, cause in bad_spans(raw.annotations, raw.first_time, raw.info["sfreq"])
        if cause in causes
        for edge in span
    )
    return [edge for edge in edges if 0 < edge < raw.n_times]
