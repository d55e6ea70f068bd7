"""Whether a new recording is like those that a decoder was trained on."""

import numpy as np

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.decoder.card import Signal
from mieeg_bench.decoder.recordings import UNIT_ADVICE, CutRecording
from mieeg_bench.errors import InputError
from mieeg_bench.signal.amplitude import UNLIKE, trial_amplitude

_FEWEST_TRIALS = 5
_USUAL_CHANGE = 0.15  # in correlation. The runs of one PhysioNet subject differ by up to this much
_FAR = 1.5  # times as far from the mean as the furthest training session


def signal_of(trials: TrialSet) -> Signal:
    amplitudes, correlations = [], []
    for session in trials.each("subject", "session"):
        amplitudes.append(session.table["amplitude"].median())
        correlations.append(_correlations(np.asarray(session.load())))
    mean = np.mean(correlations, axis=0)
    return Signal(
        amplitude=(min(amplitudes), max(amplitudes)),
        correlations=" ".join(f"{value:.2f}" for value in mean),
        spread=max(_distance(own, mean) for own in correlations),
    )


def check_likeness(run: CutRecording, signal: Signal | None) -> list[str]:
    """Refuse a recording of another scale, and return a warning on one of another covariance."""
    if signal is None or run.trials is None:
        return []
    values, (least, most) = np.asarray(run.trials.load()), signal.amplitude
    size = np.median(trial_amplitude(values))
    if not least / UNLIKE <= size <= most * UNLIKE:
        usual = " to ".join(dict.fromkeys(f"{edge:.3g}" for edge in (least, most)))
        raise InputError(
            f"{run.name}: its trials are about {size:.3g} µV, and the model was trained on "
            f"{usual} µV. {UNIT_ADVICE}"
        )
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
