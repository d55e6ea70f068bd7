"""Whether a new recording is like those that a decoder was trained on."""

from collections.abc import Sequence

import numpy as np

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.decoder.card import Card, Signal
from mieeg_bench.decoder.recordings import UNIT_ADVICE, CutRecording
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.signal.amplitude import POSSIBLE_EEG, UNLIKE, trial_amplitude

_FEWEST_TRIALS = 5
_USUAL_CHANGE = 0.15  # in correlation. The runs of one PhysioNet subject differ by up to this much
_FAR = 1.5  # times as far from the mean as the furthest training session


def signal_of(trials: TrialSet) -> Signal:
    """Return the range of the sessions' amplitudes and of their channels' correlations."""
    amplitudes, correlations = [], []
    for session in trials.each("subject", "session"):
        amplitudes.append(session.table["amplitude"].median())
        correlations.append(_correlations(np.asarray(session.load())))
    mean = np.mean(correlations, axis=0)
    return Signal(
        amplitude=(min(amplitudes), max(amplitudes)),
        correlations=_as_text(mean),
        spread=max(_distance(session, mean) for session in correlations),
    )


def signal_after(signal: Signal, own: TrialSet) -> Signal:
    """Return what a model expects once it is adapted: the correlations of that person's trials."""
    mean = _correlations(np.asarray(own.load()))
    return signal.model_copy(update={"correlations": _as_text(mean)})


def _as_text(correlations: np.ndarray) -> str:
    return " ".join(f"{value:.2f}" for value in correlations)


def scale_of(card: Card) -> tuple[float, float]:
    """Return the least and the largest amplitude in µV that is no sign of a wrong unit or gain."""
    if card.signal is None:  # it aligns. Its band holds less than the whole EEG
        return POSSIBLE_EEG[0] / UNLIKE, POSSIBLE_EEG[1] * UNLIKE
    least, most = card.signal.amplitude
    return least / UNLIKE, most * UNLIKE


def check_scale(amplitudes: Sequence[float] | np.ndarray, card: Card, noun: str) -> None:
    """Refuse a recording whose trials or windows are of another scale than the model's."""
    (least, most), size = scale_of(card), np.median(amplitudes)
    if card.signal is not None and not least <= size <= most:
        usual = " to ".join(dict.fromkeys(f"{edge:.3g}" for edge in card.signal.amplitude))
        raise InputError(
            f"its {noun} are about {size:.3g} µV, and the model "
            f"was trained on {usual} µV. {UNIT_ADVICE}"
        )


def check_likeness(run: CutRecording, card: Card) -> list[str]:
    """Refuse a recording of another scale, and return a warning on one of another covariance."""
    signal = card.signal
    if signal is None or run.trials is None:
        return []
    values = np.asarray(run.trials)
    with blaming(run.name):
        check_scale(trial_amplitude(values), card, "trials")
    distance = _distance(_correlations(values), np.array(signal.correlations.split(), float))
    if len(values) < _FEWEST_TRIALS or distance <= max(_USUAL_CHANGE, _FAR * signal.spread):
        return []
    return [
        f"{run.name}: its covariance lies far outside the training sessions', so the predictions "
        "may be poor. If it has another reference, train with `reference: average`."
    ]


def _correlations(trials: np.ndarray) -> np.ndarray:
    """Return the correlation of each pair of channels. No loud trial outweighs the others."""
    centred = trials - trials.mean(-1, keepdims=True)
    covariances = centred @ centred.mT
    mean = (covariances / np.trace(covariances, axis1=1, axis2=2)[:, None, None]).mean(0)
    deviations = np.sqrt(mean.diagonal() + 1e-12)  # a flat channel correlates with none
    return (mean / np.outer(deviations, deviations))[np.triu_indices(len(mean), 1)]


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.sqrt(np.mean((one - other) ** 2))) if len(one) else 0.0
