"""A recording's sliding windows, each labelled by what its person did in the middle of it."""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import pandas as pd
from moabb.datasets.preprocessing import RawToEvents

from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.core.trials import Trials
from mieeg_bench.datasets.notes import Notes, notes
from mieeg_bench.preprocessing.breaks import bad_spans
from mieeg_bench.preprocessing.cleaning import clean
from mieeg_bench.preprocessing.cutting import Interval, are_dead
from mieeg_bench.preprocessing.settings import Online, TrialSettings
from mieeg_bench.preprocessing.windows import Window, Windower, pieces


@dataclass(frozen=True)
class CutRun:
    """`table` has a row for each of `trials`, with at least `onset` and `label`."""

    table: pd.DataFrame
    trials: Trials | None
    notes: Notes


def label_windows(
    raw: mne.io.BaseRaw,
    settings: TrialSettings,
    online: Online,
    event_id: dict[str, int],
    interval: Interval,
    unit_factor: float,
) -> CutRun | None:
    """`time` is that of a window's last sample. `cue` and `cued` are those of the latest trial."""
    events, rate = RawToEvents(event_id, interval).transform(raw), raw.info["sfreq"]
    if not len(events):  # nothing says that it is rest
        return None
    marked = list(bad_spans(raw.annotations, raw.first_time, rate))
    signals, info = raw.get_data() * unit_factor, raw.info.copy()
    clean(raw, settings, unit_factor)  # for its checks and notes
    channels = settings.channels or [
        raw.ch_names[row] for row in mne.pick_types(raw.info, eeg=True)
    ]
    windower, windows = Windower(info, settings.changed(channels=channels), online), []
    for start, stop, cause in pieces(raw.n_times, marked, raw.n_times):
        windows += (
            windower.interrupt(stop - start, cause)
            if cause
            else windower.push(signals[:, start:stop])
        )

    amplitudes = np.nan_to_num([window.amplitude / 1e6 for window in windows])
    for position in np.flatnonzero(are_dead(amplitudes) & (amplitudes > 0)) if windows else ():
        windows[position] = Window(windows[position].end, None, "no signal")

    ends = np.array([window.end for window in windows])
    table = pd.DataFrame({"onset": (ends - windower.length) / rate, "time": (ends - 1) / rate})
    names = {int(code): name for name, codes in event_id.items() for code in np.ravel(codes)}
    cues = np.append(-np.inf, (events[:, 0] - raw.first_samp) / rate + interval[0])
    classes = np.array([REST, *(names[code] for code in events[:, 2])], object)
    middle = table["onset"].to_numpy() + online.window / 2
    current = np.searchsorted(cues, middle, "right") - 1
    table["label"] = np.where(
        middle - cues[current] < interval[1] - interval[0], classes[current], REST
    )
    is_used = table["label"].isin([REST, *(settings.classes or ())]).to_numpy()
    commands = np.isin(classes, settings.classes or ()) & (classes != REST)
    latest = np.searchsorted(cues[commands], table["time"], "right")
    table["cue"] = np.append(np.nan, cues[commands])[latest]
    table["cued"] = np.append(REST, classes[commands])[latest]
    is_good = np.array([window.values is not None for window in windows], bool)
    lost: Any = table[["onset", "label", "cue"]].assign(reason=[window.fault for window in windows])
    seen_cues = set(cues[current[table["label"] != REST]])
    unseen = [  # cues that lie outside the signal, or too near its end for any window
        *(row | {"cue": row["onset"]} for row in notes(raw)["dropped"]),
        *(
            {"onset": cue, "label": name, "cue": cue, "reason": "cut off"}
            for cue, name in zip(cues[commands], classes[commands], strict=True)
            if cue not in seen_cues
        ),
    ]
    notes(raw)["dropped"] = [
        *lost[is_used & ~is_good].fillna(-1).to_dict("records"),
        *(row for row in unseen if row["label"] in (settings.classes or ())),
    ]
    kept = [window.values for window, use in zip(windows, is_used & is_good, strict=True) if use]
    trials = Trials(np.array(kept), windower.info) if kept else None
    return CutRun(table[is_used & is_good], trials, notes(raw))
