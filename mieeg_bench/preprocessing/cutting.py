"""Cutting a filtered recording into trials, and noting those that are lost or odd."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import mne
import numpy as np
from moabb.datasets.preprocessing import RawToEvents

from mieeg_bench.core.trials import channel_indices
from mieeg_bench.datasets.notes import notes
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.breaks import overlaps
from mieeg_bench.preprocessing.cleaning import name_recording
from mieeg_bench.preprocessing.cues import class_names
from mieeg_bench.preprocessing.filtering import resample, undo_delay
from mieeg_bench.preprocessing.settings import TrialSettings, count_samples, samples_to_cut
from mieeg_bench.signal.amplitude import trial_amplitude

Interval = tuple[float, float]  # of a dataset's trials, in seconds from their marker
_REASONS = {"NO_DATA": "cut off", "TOO_SHORT": "cut off", "DROP DUPLICATE": "repeated marker"}
_FAR = 30  # times
_FAINT = 1e-6  # volts
_FLAT = 1e-5  # of the other channels. Those are named as flat


def cut_trials(
    raw: mne.io.BaseRaw, settings: TrialSettings, event_id: dict[str, int], interval: Interval
) -> mne.BaseEpochs | None:
    """Cut a window whose end is exclusive, so that 4 s at 250 Hz are 1000 samples.

    Return None if the recording has no trial and nothing to note. `max_amplitude` is in its units.
    """
    events = RawToEvents(event_id, interval).transform(raw)
    lost = [trial for trial in notes(raw)["dropped"] if trial["label"] in event_id]
    if len(events):
        epochs = _cut(raw, events, settings, interval[0])
        lost += _dropped(raw, epochs.drop_log, events, event_id, interval[0])
    elif lost or notes(raw)["warnings"]:  # MNE makes no epochs of no events to carry them
        epochs = mne.EpochsArray(raw.get_data(stop=1)[None], raw.info, verbose="error")
        epochs.drop([0], verbose="error")
    else:
        return None
    lost.sort(key=lambda trial: np.inf if trial["onset"] is None else trial["onset"])
    epochs.info["temp"] = notes(raw) | {"dropped": lost}
    return epochs


def _cut(
    raw: mne.io.BaseRaw, events: np.ndarray, settings: TrialSettings, cue: float
) -> mne.BaseEpochs:
    if settings.channels is None:
        picks = mne.pick_types(raw.info, eeg=True)
    else:
        picks = channel_indices(settings.channels, raw.ch_names, name_recording(raw))
        if "stim" in raw.get_channel_types(picks):
            raise InputError("a trigger channel holds the labels. Leave it out of `channels`.")
    rate = raw.info["sfreq"]
    tmin, tmax = settings.tmin, cast(float, settings.tmax)
    first = round((cue + tmin) * rate)
    sfreq = settings.sfreq or rate
    n_times = count_samples(tmax - tmin, sfreq)
    length = samples_to_cut(n_times, sfreq, rate)
    epochs = mne.Epochs(
        raw,
        events,
        tmin=first / rate,
        tmax=(first + length - 1) / rate,
        baseline=None,
        picks=picks,
        proj=False,
        preload=True,
        reject_by_annotation=False,
        event_repeated="drop",
        verbose="error",
    )
    causes = overlaps(raw, events[:, 0] - raw.first_samp, first, length)
    for cause in set(causes[epochs.selection]) - {""}:
        epochs.drop(causes[epochs.selection] == cause, cause, verbose="error")
    if len(epochs) == 0:
        return epochs
    undo_delay(epochs.get_data(copy=False), settings, rate)
    is_dead = are_dead(trial_amplitude(epochs.get_data(copy=False)))
    epochs.drop(is_dead, "no signal", verbose="error")
    if settings.max_amplitude:
        epochs.drop_bad({"eeg": settings.max_amplitude}, verbose="error")
    if len(epochs) == 0:
        return epochs
    notes(raw)["warnings"] += odd_sizes(epochs.get_data(copy=False), epochs.ch_names)
    return epochs if sfreq == rate else _resample(epochs, sfreq, n_times)


def _dropped(
    raw: mne.io.BaseRaw, log: Any, events: np.ndarray, event_id: dict[str, int], cue: float
) -> list[dict[str, Any]]:
    classes = class_names(event_id)
    return [
        {
            "onset": float(sample / raw.info["sfreq"] + cue),
            "label": classes[code],
            "reason": f"amplitude of {' '.join(causes)}"
            if causes[0] in raw.ch_names
            else _REASONS.get(causes[0], causes[0]),
        }
        for (sample, _, code), causes in zip(events, log, strict=True)
        if causes
    ]


def _resample(epochs: mne.Epochs, sfreq: float, n_times: int) -> mne.EpochsArray:
    rate = epochs.info["sfreq"]
    info = mne.create_info(epochs.ch_names, sfreq, epochs.get_channel_types())
    return mne.EpochsArray(
        resample(epochs.get_data(copy=False), rate, sfreq, n_times),
        info.set_montage(epochs.get_montage(), on_missing="ignore", verbose="error"),
        epochs.events,
        round(epochs.tmin * sfreq) / sfreq,  # between two samples, MNE would miscount the times
        selection=epochs.selection,
        drop_log=epochs.drop_log,
        raw_sfreq=rate,
        verbose="error",
    )


def are_dead(amplitudes: np.ndarray) -> np.ndarray:
    """Find, by their volts, trials in which only an amplifier's last bit flickers."""
    return amplitudes < min(_FAINT, np.quantile(amplitudes, 0.9) / _FAR)


def odd_sizes(trials: np.ndarray, ch_names: Sequence[str]) -> Iterator[str]:
    """Yield a warning for what a median over the whole run would hide."""
    sizes = np.median(trials.std(-1), axis=0)
    usual = np.quantile(sizes, 0.5, method="nearest")
    odd = (sizes > _FAR * usual) | ((sizes < usual / _FAR) & (sizes > _FLAT * usual))
    if usual and odd.any():
        yield (
            f"Over {_FAR} times larger or smaller than the other channels: "
            f"{', '.join(np.array(ch_names)[odd])}. Correct the unit in the file, or list it as a "
            "bad channel"
        )
    sizes = trial_amplitude(trials)
    if (sizes > _FAR * np.quantile(sizes, 0.25, method="lower")).any():
        yield (
            f"Some trials are over {_FAR} times larger than others, so their results mean little. "
            "Mark that span as bad in the file, or set `trials.max_amplitude`"
        )
