"""The decoder's preprocessing as matrices, found by passing an identity through it."""

from collections.abc import Callable
from functools import partial

import mne
import numpy as np
import torch
from torch import Tensor

from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.recordings import CUE, preprocessor_of
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.filtering import band_pass
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import Online, TrialSettings, count_samples, samples_to_cut
from mieeg_bench.preprocessing.windows import Windower

Step = Callable[[Tensor], Tensor]

_NEGLIGIBLE = 1e-5  # of the impulse response's norm
_LONGEST = 60  # seconds that a filter may take to settle
_AT_ONCE = 256  # impulses


def margins(settings: TrialSettings, rate: float) -> tuple[int, int]:
    """Return how many samples before a trial reach it through the filter, and how many after."""
    half = round(2 * _LONGEST * rate)
    response = band_pass(_as_raw(np.eye(1, 2 * half + 1, half), rate), settings).get_data()[0]
    least = _NEGLIGIBLE**2 * np.square(response).sum()
    before, after = (
        int((np.square(tail).cumsum() > least).sum())
        for tail in (response[:half:-1], response[:half])
    )
    if before > _LONGEST * rate:
        raise InputError(
            f"Its filter takes over {_LONGEST} s to settle, which no window should hold. "
            "Raise the lower edge of `trials.band`, and train it again."
        )
    return before + 1, after  # the filter starts from the first sample's level


def temporal_matrix(card: Card, rate: float) -> np.ndarray:
    """Return (samples, times), which filters, cuts and resamples a channel of the file's input."""
    settings = card.preprocessing.changed(reference=None, bad_channels=None, max_amplitude=None)
    (before, after), seconds = margins(settings, rate), preprocessor_of(card, 0).seconds
    sfreq = settings.sfreq or rate
    n_samples = before + samples_to_cut(count_samples(seconds, sfreq), sfreq, rate) + after
    through = partial(_window_of if card.online else _trial_of, settings, seconds, before)
    return np.vstack(
        [
            through(_as_raw(np.eye(min(_AT_ONCE, n_samples - first), n_samples, first), rate))
            for first in range(0, n_samples, _AT_ONCE)
        ]
    )


def whitening_matrix(trial: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """Return the matrix by which the alignment turned this trial, once centred, into `aligned`."""
    if trial.shape[1] <= len(trial):
        raise InputError("Its whitening cannot be fixed from fewer samples than channels.")
    return aligned @ np.linalg.pinv(centred(trial), 1e-10)


def centred(values: np.ndarray) -> np.ndarray:
    """Subtract the mean over time."""
    return values - values.mean(-1, keepdims=True)


def preprocessing_step(spatial: np.ndarray, temporal: np.ndarray) -> Step:
    """Return the step from one input (channels, samples) to a trial (1, channels, times)."""
    mixing, filtering, of_level = (
        torch.tensor(matrix, dtype=torch.float32) for matrix in (spatial, temporal, temporal.sum(0))
    )

    def step(eeg: Tensor) -> Tensor:
        # An amplifier's offset would use up float32's digits in the sums, so it goes round them.
        level = eeg[:, :1]
        return (mixing @ (eeg - level) @ filtering + mixing @ level * of_level)[None]

    return step


def _as_raw(signals: np.ndarray, rate: float) -> mne.io.BaseRaw:
    return mne.io.RawArray(signals, mne.create_info(len(signals), rate, "eeg"))


def _trial_of(
    settings: TrialSettings, seconds: float, start: int, raw: mne.io.BaseRaw
) -> np.ndarray:
    settings = settings.changed(channels=None, classes=[CUE], tmin=0, tmax=seconds)
    raw.set_annotations(mne.Annotations(start / raw.info["sfreq"], 0, CUE))
    epochs = Preprocessor(settings, {CUE: 1}, (0, seconds)).cut(band_pass(raw, settings))
    assert epochs is not None
    return epochs.get_data()[0]


def _window_of(
    settings: TrialSettings, seconds: float, start: int, raw: mne.io.BaseRaw
) -> np.ndarray:
    online = Online.model_construct(window=seconds, step=start / raw.info["sfreq"])
    settings = settings.changed(channels=raw.ch_names)
    # A flat channel makes a window bad, so the impulses ride on a wave that is taken off again.
    wave = np.tile(np.sin(np.arange(raw.n_times)), (len(raw.ch_names), 1))
    both, alone = (
        np.asarray(Windower(raw.info, settings, online, dtype=np.float64).push(signals)[1].values)
        for signals in (wave + raw.get_data(), wave)
    )
    return both - alone
