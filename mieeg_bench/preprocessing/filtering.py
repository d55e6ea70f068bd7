"""The filters. The default has zero phase, and no sample after a trial's end reaches the trial.

The forward pass runs over the recording, and the backward pass over each trial alone. Mirroring a
trial's end would do instead, but would turn strong line noise into a spike there.
"""

from fractions import Fraction
from functools import partial
from itertools import pairwise

import mne
import numpy as np
from scipy.signal import butter, iirnotch, resample_poly, sosfilt, sosfilt_zi

from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.breaks import breaks
from mieeg_bench.preprocessing.cleaning import name_recording
from mieeg_bench.preprocessing.settings import TrialSettings

_ORDER = 4  # that of MOABB's filter, so that the two pass the same frequencies
_NOTCH_WIDTH = 2.0  # Hz


def filter_sections(settings: TrialSettings, sfreq: float) -> np.ndarray:
    """Return the notches and the Butterworth band-pass as second-order sections (n, 6)."""
    sections = [np.hstack(iirnotch(hz, hz / _NOTCH_WIDTH, sfreq)) for hz in settings.notch or ()]
    if edges := [edge for edge in settings.edges if edge]:
        kind = "bandpass" if len(edges) == 2 else "highpass" if settings.edges[0] else "lowpass"
        sections += list(butter(_ORDER, np.squeeze(edges), kind, fs=sfreq, output="sos"))
    return np.array(sections)


def _forwards(signals: np.ndarray, sections: np.ndarray, restarts: list[int]) -> np.ndarray:
    """Filter (channels, times) in place, and start afresh at each of the samples `restarts`."""
    for start, stop in pairwise(sorted({0, *restarts, signals.shape[-1]})):
        signals[:, start:stop] = _from_rest(sections, signals[:, start:stop])
    return signals


def undo_delay(trials: np.ndarray, settings: TrialSettings, sfreq: float) -> None:
    """Run the causal filter backwards, in place, over (trials, channels, times) cut from it."""
    sections = filter_sections(settings, sfreq)
    if settings.filter == "causal" and len(sections):
        one_way = sosfilt if settings.edges[0] else _from_rest  # a high-pass has left no offset
        trials[..., ::-1] = one_way(sections, trials[..., ::-1])


def _from_rest(sections: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Filter as if the signals had always had their first value, so that no offset rings."""
    return sosfilt(sections, signals, zi=state_at_rest(sections, signals))[0]


def state_at_rest(sections: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Return `sosfilt`'s state after signals (..., times) have long had their first value."""
    return np.moveaxis(signals[..., :1, None] * sosfilt_zi(sections), -2, 0)


def resample(values: np.ndarray, rate: float, sfreq: float, n_times: int) -> np.ndarray:
    """Resample each trial at the rates' exact ratio. MNE would stretch it to whole samples."""
    ratio = Fraction(sfreq / rate).limit_denominator(10_000)
    offsets = values.mean(-1, keepdims=True)  # the filter's ripple would turn them into a tone
    values = offsets + resample_poly(
        values - offsets, ratio.numerator, ratio.denominator, axis=-1, padtype="antireflect"
    )
    return values[..., :n_times]


def check_rate(settings: TrialSettings, sfreq: float, where: str) -> None:
    """Refuse a band or a notch that a signal at `sfreq` cannot hold."""
    notch = settings.notch
    if notch and max(notch) + 1 >= sfreq / 2:
        raise InputError(
            f"trials.notch: {where} holds nothing from {sfreq / 2:g} Hz up. "
            f"Remove {max(notch):g} Hz."
        )
    if settings.highest_edge >= sfreq / 2:
        raise InputError(
            f"The band reaches {settings.highest_edge:g} Hz, but {where} at {sfreq:g} Hz "
            f"holds nothing from {sfreq / 2:g} Hz up. Lower the band."
        )


def band_pass(raw: mne.io.BaseRaw, settings: TrialSettings) -> mne.io.BaseRaw:
    """Remove line noise and band-pass a recording.

    "causal" only runs forwards here, and backwards over each trial when that is cut. "iir" is
    MOABB's filter and "fir" MNE's Hamming design, which both draw on later samples.
    """
    (fmin, fmax), notch = settings.edges, settings.notch
    sfreq = raw.info["sfreq"]
    check_rate(settings, sfreq, name_recording(raw))
    raw.load_data(verbose="error")
    if settings.filter == "causal":
        picks = [index for index, kind in enumerate(raw.get_channel_types()) if kind != "stim"]
        sections = filter_sections(settings, sfreq)
        if len(sections):
            forwards = partial(_forwards, sections=sections, restarts=breaks(raw))
            raw.apply_function(forwards, picks, channel_wise=False, verbose="error")
        return raw
    if notch:
        raw.notch_filter(list(notch), picks="eeg", verbose="error")
    if fmin or fmax:
        raw.filter(fmin or None, fmax, "data", method=settings.filter, verbose=False)
    return raw
