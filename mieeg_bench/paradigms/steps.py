"""The steps from a recording to trials. Their parameters enter MOABB's result and cache keys."""

from fractions import Fraction
from typing import Any

import mne
import numpy as np
from moabb.datasets.preprocessing import FixedTransformer, RawToEvents
from scipy.signal import resample_poly

from mieeg_bench.datasets.notes import notes
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms.breaks import overlaps
from mieeg_bench.paradigms.cleaning import name_recording
from mieeg_bench.paradigms.odd_sizes import dead_trials, odd_sizes
from mieeg_bench.signal.causal_filter import CausalFilter
from mieeg_bench.signal.features import Features
from mieeg_bench.signal.trials import TrialInfo, Trials, channel_indices, with_features

_REASONS = {"NO_DATA": "cut off", "TOO_SHORT": "cut off", "DROP DUPLICATE": "repeated marker"}


class CutTrials(FixedTransformer):
    """Cut a window whose end is exclusive, so that 4 s at 250 Hz are 1000 samples."""

    def __init__(
        self,
        event_id: dict[str, int],
        interval: tuple[float, float],
        window: tuple[float, float],
        channels: list[str] | None,
        sfreq: float | None,
        max_amplitude: float | None,
        keep_empty: bool,
        backwards: CausalFilter | None,
    ) -> None:
        self.event_id, self.interval, self.window = event_id, interval, window
        self.channels, self.sfreq = channels, sfreq
        self.max_amplitude, self.keep_empty = max_amplitude, keep_empty
        self.backwards = backwards

    def transform(self, raw: mne.io.BaseRaw, y: None = None) -> mne.BaseEpochs | None:
        events = RawToEvents(self.event_id, self.interval).transform(raw)
        lost = [trial for trial in notes(raw)["dropped"] if trial["label"] in self.event_id]
        if len(events):
            epochs = self._cut(raw, events)
            lost += self._dropped(raw, events, epochs.drop_log)
        elif lost or notes(raw)["warnings"]:  # MNE makes no epochs of no events to carry them
            epochs = mne.EpochsArray(raw.get_data(stop=1)[None], raw.info, verbose="error")
            epochs.drop([0], verbose="error")
        else:
            return None
        lost.sort(key=lambda trial: np.inf if trial["onset"] is None else trial["onset"])
        epochs.info["temp"] = notes(raw) | {"dropped": lost}
        return epochs if len(epochs) or self.keep_empty else None

    def _cut(self, raw: mne.io.BaseRaw, events: np.ndarray) -> mne.BaseEpochs:
        if self.channels is None:
            picks = mne.pick_types(raw.info, eeg=True)
        else:
            picks = channel_indices(self.channels, raw.ch_names, name_recording(raw))
            if "stim" in raw.get_channel_types(picks):
                raise InputError("a trigger channel holds the labels. Leave it out of `channels`.")
        rate = raw.info["sfreq"]
        tmin, tmax = self.window
        first = round((self.interval[0] + tmin) * rate)
        n_times = round((tmax - tmin) * (self.sfreq or rate))
        # Rounding up leaves enough samples whatever the ratio of the two rates.
        length = int(np.ceil(n_times * rate / (self.sfreq or rate) - 1e-6))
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
        if self.backwards:
            values = epochs.get_data(copy=False)
            values[:] = self.backwards.backwards(values, rate)
        epochs.drop(dead_trials(epochs.get_data(copy=False)), "no signal", verbose="error")
        if self.max_amplitude:
            epochs.drop_bad({"eeg": self.max_amplitude}, verbose="error")
        if len(epochs):
            notes(raw)["warnings"] += odd_sizes(epochs.get_data(copy=False), epochs.ch_names)
        if len(epochs) and self.sfreq is not None and self.sfreq != rate:
            return _resample(epochs, self.sfreq, n_times)
        return epochs

    def _dropped(
        self, raw: mne.io.BaseRaw, events: np.ndarray, log: tuple[tuple[str, ...], ...]
    ) -> list[dict[str, Any]]:
        classes = {code: name for name, code in self.event_id.items()}
        return [
            {
                "onset": float(sample / raw.info["sfreq"] + self.interval[0]),
                "label": classes[code],
                "reason": f"amplitude of {' '.join(causes)}"
                if causes[0] in raw.ch_names
                else _REASONS.get(causes[0], causes[0]),
            }
            for (sample, _, code), causes in zip(events, log, strict=True)
            if causes
        ]


def _resample(epochs: mne.Epochs, sfreq: float, n_times: int) -> mne.EpochsArray:
    """Resample at the rates' exact ratio. MNE's method would stretch time to fit whole samples."""
    rate = epochs.info["sfreq"]
    ratio = Fraction(sfreq / rate).limit_denominator(10_000)
    values = epochs.get_data(copy=False)
    offsets = values.mean(-1, keepdims=True)  # the filter's ripple would turn them into a tone
    values = offsets + resample_poly(
        values - offsets, ratio.numerator, ratio.denominator, axis=-1, padtype="antireflect"
    )
    info = mne.create_info(epochs.ch_names, sfreq, epochs.get_channel_types())
    return mne.EpochsArray(
        values[..., :n_times],
        info.set_montage(epochs.get_montage(), on_missing="ignore", verbose="error"),
        epochs.events,
        epochs.tmin,
        selection=epochs.selection,
        drop_log=epochs.drop_log,
        raw_sfreq=rate,
        verbose="error",
    )


class ToTrials(FixedTransformer):
    """Turn a run's epochs into trials in microvolts, in the paradigm's form.

    Alignment needs a whole session, so the paradigm does it between `plain` and `finish`.
    """

    def __init__(
        self, unit_factor: float, align: str | None, features: Features | None, postprocess: Any
    ) -> None:
        self.unit_factor, self.align = unit_factor, align
        self.features, self.postprocess = features, postprocess

    def transform(self, epochs: mne.BaseEpochs, y: None = None) -> dict[str, np.ndarray]:
        if self.align:
            raise InputError("One run cannot be aligned by itself. Use the paradigm's `get_data`.")
        return {"X": self.finish(self.plain(epochs)), "events": epochs.events}

    def plain(self, epochs: mne.BaseEpochs) -> Trials:
        info = TrialInfo(tuple(epochs.ch_names), float(epochs.info["sfreq"]), len(epochs.times))
        return Trials(epochs.get_data(copy=False) * self.unit_factor, info)

    def finish(self, plain: Trials) -> np.ndarray:
        trials = with_features(plain, self.features)
        return trials if self.postprocess is None else self.postprocess.transform(trials)
