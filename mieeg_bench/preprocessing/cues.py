"""MOABB's step that turns a recording's markers into cues, with an account of those it loses."""

from typing import Any

import mne
import numpy as np
from moabb.datasets.preprocessing import RawToEvents, SetRawAnnotations

from mieeg_bench.datasets.notes import note_lost


def class_names(event_id: dict[str, Any]) -> dict[int, str]:
    """Return the class of each marker. A class may have a list of markers."""
    return {int(code): name for name, codes in event_id.items() for code in np.ravel(codes)}


class AnnotateCues(SetRawAnnotations):
    """Notes a cue on the first sample or beyond an end, which MOABB omits or moves to the start."""

    def transform(self, raw: mne.io.BaseRaw, y: None = None) -> mne.io.BaseRaw:
        classes, has_trigger = class_names(self.event_id), "stim" in raw
        if has_trigger:
            markers = mne.find_events(raw, shortest_event=0, initial_event=True, verbose="error")
        else:
            markers = RawToEvents(self.event_id, (0, 0)).transform(raw)
        markers = markers[np.isin(markers[:, 2], list(classes))]
        if not markers.size:
            return raw
        super().transform(raw)
        kept = RawToEvents(self.event_id, self.interval).transform(raw)[:, 0]
        for sample, _, code in markers[~np.isin(markers[:, 0], kept)]:
            note_lost(raw, sample / raw.info["sfreq"] + self.interval[0], classes[code], "cut off")
        if not has_trigger:
            cues = np.flatnonzero(np.isin(raw.annotations.description, list(self.event_id)))
            raw.annotations.delete(cues[~np.isin(kept, markers[:, 0])])
        return raw
