"""A recording's sliding windows, each labelled by what its person did in the middle of it."""

from dataclasses import replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from moabb.datasets.preprocessing import RawToEvents

from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.datasets.notes import notes
from mieeg_bench.preprocessing.breaks import bad_spans
from mieeg_bench.preprocessing.cleaning import clean, good_eeg
from mieeg_bench.preprocessing.cues import class_names
from mieeg_bench.preprocessing.cutting import Interval, are_dead
from mieeg_bench.preprocessing.runs import CutRun
from mieeg_bench.preprocessing.settings import Online, TrialSettings
from mieeg_bench.preprocessing.window_views import WindowViews
from mieeg_bench.preprocessing.windows import SECONDS_AT_ONCE, Window, Windower, pieces


def label_windows(
    raw: mne.io.BaseRaw,
    settings: TrialSettings,
    online: Online,
    event_id: dict[str, int],
    interval: Interval,
    unit_factor: float,
) -> CutRun | None:
    """Return the good windows of the chosen classes and of rest, and note those that are lost."""
    events, rate = RawToEvents(event_id, interval).transform(raw), raw.info["sfreq"]
    if not len(events):  # nothing says that it is rest
        return None
    windower, windows, signal = _slide(raw, settings, online, unit_factor)
    ends = np.array([window.end for window in windows], int)
    table = pd.DataFrame({"onset": (ends - windower.length) / rate, "time": (ends - 1) / rate})

    # A cue of rest, long before the recording, gives every window a cue to look back on.
    cues = np.append(-np.inf, (events[:, 0] - raw.first_samp) / rate + interval[0])
    classes = np.array([REST, *map(class_names(event_id).get, events[:, 2])], object)
    middle = table["onset"] + online.window / 2
    current = np.searchsorted(cues, middle, "right") - 1
    is_in_trial = middle - cues[current] < interval[1] - interval[0]
    table["label"] = np.where(is_in_trial, classes[current], REST)
    chosen = settings.classes or []
    is_command = np.isin(classes, chosen) & (classes != REST)
    latest = np.searchsorted(cues[is_command], table["time"], "right")
    table["cue"] = np.append(np.nan, cues[is_command])[latest]
    table["cued"] = np.append(REST, classes[is_command])[latest]

    is_used = table["label"].isin([REST, *chosen])
    is_good = np.array([not window.fault for window in windows], bool)
    bad = table[["onset", "label", "cue"]].assign(reason=[window.fault for window in windows])
    # Cues may lie outside the signal, or too near its end for any window.
    is_unseen = is_command & ~np.isin(cues, cues[current[table["label"] != REST]])
    notes(raw)["dropped"] = [
        *bad[is_used & ~is_good].fillna(-1).to_dict("records"),
        *(row | {"cue": row["onset"]} for row in notes(raw)["dropped"] if row["label"] in chosen),
        *(
            {"onset": cue, "label": name, "cue": cue, "reason": "cut off"}
            for cue, name in zip(cues[is_unseen], classes[is_unseen], strict=True)
        ),
    ]
    # A stream's alignment also takes in the windows that are not decoded here.
    passed = np.flatnonzero([window.filtered is not None for window in windows])
    kept = table[is_used & is_good]
    positions = np.searchsorted(passed, kept.index)
    kept = kept.assign(n_skipped=np.diff(positions, prepend=-1) - 1)
    starts = ends[passed[: positions.max(initial=-1) + 1]] - windower.length
    views = WindowViews(signal, starts, np.full(len(starts), rate), windower.info)
    return CutRun(kept, views if len(kept) else None, notes(raw))


def _slide(
    raw: mne.io.BaseRaw, settings: TrialSettings, online: Online, unit_factor: float
) -> tuple[Windower, list[Window], np.ndarray]:
    """Pass a recording through the steps that a live signal takes.

    The windows are views of the last result, the filtered signal (1, channels, samples).
    """
    marked = list(bad_spans(raw.annotations, raw.first_time, raw.info["sfreq"]))
    info = raw.info.copy()
    unmixed = raw.copy() if settings.bad_for_all or settings.reference else raw
    clean(raw, settings, unit_factor)  # for its checks and notes
    channels = settings.channels or good_eeg(raw.info)
    windower = Windower(info, settings.changed(channels=channels), online)
    # What is yet to be resampled keeps its precision.
    dtype: Any = WindowViews.dtype if windower.info.sfreq == windower.rate else float
    windows, signal = [], np.zeros((1, len(channels), raw.n_times), dtype)
    for start, stop, cause in pieces(raw.n_times, marked, round(SECONDS_AT_ONCE * windower.rate)):
        if cause:
            windows += windower.interrupt(stop - start, cause)
            continue
        for window in windower.push(unmixed.get_data(start=start, stop=stop) * unit_factor):
            if window.filtered is not None:
                view = signal[0, :, window.end - windower.length : window.end]
                view[:] = window.filtered
                window = replace(window, filtered=view)
            windows.append(window)
    if windows:
        amplitudes = np.nan_to_num([window.amplitude / 1e6 for window in windows])
        for position in np.flatnonzero(are_dead(amplitudes) & (amplitudes > 0)):
            windows[position] = replace(windows[position], fault="no signal")
    return windower, windows, signal
