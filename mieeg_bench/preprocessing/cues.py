"""MOABB's step that turns a recording's markers into cues, with an account of those it loses."""

import mne
import numpy as np
from moabb.datasets.preprocessing import RawToEvents, SetRawAnnotations

from mieeg_bench.datasets.notes import note_lost


class AnnotateCues(SetRawAnnotations):
    """Notes a cue on the first sample or beyond an end, which MOABB omits or moves to the start."""

    def transform(self, raw: mne.io.BaseRaw, y: None = None) -> mne.io.BaseRaw:
        classes = {code: name for name, codes in self.event_id.items() for code in np.ravel(codes)}
        if has_trigger := "stim" in raw:
            markers = mne.find_events(raw, shortest_event=0, initial_event=True, verbose="error")
        else:
            markers = RawToEvents(self.event_id, (0, 0)).transform(raw)
        if not (markers := markers[np.isin(markers[:, 2], list(classes))]).size:
            return raw
        super().transform(raw)
        to_events, sfreq = RawToEvents(self.event_id, self.interval), raw.info["sfreq"]
        kept = to_events.transform(raw)[:, 0]
        for sample, _, code in markers[~np.isin(markers[:, 0], kept)]:
            note_lost(raw, sample / sfreq + self.interval[0], classes[code], "cut off")
        if not has_trigger:
            cues = np.flatnonzero(np.isin(raw.annotations.description, list(self.event_id)))
            raw.annotations.delete(cues[~np.isin(kept, markers[:, 0])])
        return raw
