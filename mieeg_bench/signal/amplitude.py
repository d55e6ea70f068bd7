"""How large a recording's signal is, and where it has none."""

import numpy as np

from mieeg_bench.signal.spectra import hann_spectra

# In µV, by `typical_amplitude`. A factor of 1000 takes any usual EEG out of this range.
POSSIBLE_EEG = (0.2, 500.0)
UNLIKE = 10  # times larger or smaller than other recordings, one has another unit or gain

_BAND = (2, 40)  # Hz: above offsets and drift, and below line noise
_DROPOUT = 0.1  # seconds for which no channel changes
_MOST_SECONDS = 200
_STILL = 1e-4  # of a channel's large steps. A filter leaves a dead stretch not quite constant


def typical_amplitude(signals: np.ndarray, sfreq: float) -> float:
    """Return the RMS at 2-40 Hz of (channels, times), as a median over seconds and channels.

    Flat and NaN seconds do not count. The result is NaN if there are no others.
    """
    length = min(max(round(sfreq), 8), signals.shape[1])
    seconds = signals[:, : signals.shape[1] // length * length].reshape(len(signals), -1, length)
    amplitudes = []
    for channel, pieces in zip(signals, seconds, strict=True):
        live = pieces[np.ptp(pieces, axis=1) > _stillness(channel)]
        if len(live):
            some = live[:: 1 + len(live) // _MOST_SECONDS]
            hertz, density = hann_spectra(some, sfreq)
            power = density[:, (hertz >= _BAND[0]) & (hertz <= _BAND[1])].sum(1) * sfreq / length
            amplitudes.append(np.sqrt(np.median(power)))
    return float(np.median(amplitudes)) if amplitudes else np.nan


def unchanging(channel: np.ndarray) -> np.ndarray:
    """Return whether each sample but the last has the value of the next."""
    return np.abs(np.diff(channel)) <= _stillness(channel)


def spans(is_still: np.ndarray, shortest: float) -> np.ndarray:
    """Return the start and stop (spans, 2) of the samples that `unchanging` found to be equal."""
    edges = np.flatnonzero(np.diff(is_still, prepend=False, append=False)).reshape(-1, 2)
    edges[:, 1] += 1
    return edges[edges[:, 1] - edges[:, 0] >= shortest]


def dropouts(all_still: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the `spans` in which no channel changes for so long that there is no signal."""
    return spans(all_still, max(_DROPOUT * sfreq, 8))


def _stillness(channel: np.ndarray) -> float:
    """Return the largest step that counts as no change, judged from every seventh step."""
    steps = np.abs(channel[1::7] - channel[:-1:7])
    steps = steps[np.isfinite(steps)]
    return _STILL * float(np.quantile(steps, 0.9)) if len(steps) else 0.0


def trial_amplitude(trials: np.ndarray) -> np.ndarray:
    """Map (..., channels, times) to the median standard deviation of channels that are not flat."""
    # Sorted, the flat channels come first, and the median lies in the middle of the rest.
    deviations = np.sort(trials.std(-1))
    n_chans, n_flat = deviations.shape[-1], (deviations <= _STILL * deviations[..., -1:]).sum(-1)
    middle = np.minimum((n_flat[..., None] + n_chans - np.array([1, 0])) // 2, n_chans - 1)
    return np.take_along_axis(deviations, middle, -1).mean(-1)
