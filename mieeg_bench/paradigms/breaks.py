"""Where a recording is interrupted or marked as bad, in samples."""

from collections.abc import Iterator

import mne

from mieeg_bench.datasets.recordings.reading import is_bad, is_break

NO_SIGNAL = "BAD no signal"


def bad_spans(raw: mne.io.BaseRaw) -> Iterator[tuple[int, int, str]]:
    """Yield the start, stop and cause of each span that no trial may overlap.

    MNE compares them in rounded seconds, and so drops trials that only touch one.
    """
    for span in raw.annotations:
        start, text = span["onset"] - raw.first_time, str(span["description"])
        if is_bad(text):
            first, stop = raw.time_as_index([start, start + span["duration"]], use_rounding=True)
            cause = "no signal" if text == NO_SIGNAL else text
            yield first, stop, "break in the recording" if is_break(text) else cause


def breaks(raw: mne.io.BaseRaw) -> list[int]:
    """Return the samples that do not continue the signal before them."""
    causes = "no signal", "break in the recording"
    edges = (edge for *span, cause in bad_spans(raw) if cause in causes for edge in span)
    return [edge for edge in edges if 0 < edge < raw.n_times]
