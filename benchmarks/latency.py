"""Each network's time from one raw trial to a decision, on one thread.

The clock starts with 4 s of 22 PhysioNet channels at 160 Hz in memory, as they were recorded. It
covers the 4-40 Hz Butterworth filter in both directions over that trial alone, resampling to 1000
samples, the features (MVMD or kernel PLV), scaling, the network and the softmax. Reading the file
and designing the filter are left out. The networks are trained for one epoch.
"""

import warnings
from collections.abc import Callable
from time import perf_counter

import mne
import numpy as np
import torch
from scipy.signal import resample_poly, sosfiltfilt
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.timing import DATA
from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.training import NetworkClassifier

NETWORKS = {"RMF-Net": "RMFNet", "MI-MBFT": "MBFT", "MFMSRNet": "MFMSRNet", "EEGNet": "EEGNet"}
N_SUBJECTS = 7  # of 45 trials each
N_TRAINING = 15  # the first trials, which also warm up and are not timed
AIM_MS = 25

_CHANNELS = tuple(CHANNELS_2A[index] for index in canonical_order(CHANNELS_2A))
_INFO = TrialInfo(_CHANNELS, 250.0, 1000)
_BAND_PASS = mne.filter.create_filter(None, 160, 4, 40, method="iir", verbose="error")


def table() -> str:
    """Return the latencies as a Markdown table."""
    raw, labels = _raw_trials()
    rows = [
        f"| Network | Median of {len(raw) - N_TRAINING} trials, ms | 99th percentile, ms | Aim, ms "
        "| Through `predict_proba`: median, ms | 99th percentile, ms |",
        "|---" * 6 + "|",
    ]
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        torch.set_num_threads(1)
        for name, network in NETWORKS.items():
            direct, public = np.percentile(_latencies(network, raw, labels), [50, 99], axis=0).T
            rows.append(
                f"| {name} | {direct[0]:.1f} | {direct[1]:.1f} "
                f"| {AIM_MS}{'' if direct[1] < AIM_MS else ', missed'} "
                f"| {public[0]:.1f} | {public[1]:.1f} |"
            )
    return "\n".join(rows)


def _latencies(network: str, raw: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return milliseconds (trials, 2): calling the network itself, and `predict_proba`."""
    classifier = NetworkClassifier(network, max_epochs=1, validation=0, device="cpu")
    classifier.fit(Trials(_prepared(raw[:N_TRAINING]), _INFO), labels[:N_TRAINING])
    classifier.module_.eval()

    def direct(trial: np.ndarray) -> np.ndarray:
        return _probabilities(classifier, _prepared(trial))

    def public(trial: np.ndarray) -> np.ndarray:
        return classifier.predict_proba(Trials(_prepared(trial), _INFO))

    for trial in raw[:N_TRAINING, None]:
        np.testing.assert_allclose(direct(trial), public(trial), rtol=0, atol=1e-6)
    trials = raw[N_TRAINING:, None]
    return np.array([[_milliseconds(path, x) for x in trials] for path in (direct, public)]).T


def _prepared(raw: np.ndarray) -> np.ndarray:
    """Filter and resample one trial by itself."""
    filtered = sosfiltfilt(_BAND_PASS["sos"], raw, padlen=_BAND_PASS["padlen"])
    return resample_poly(filtered, 25, 16, axis=-1, padtype="antireflect").astype(np.float32)


@torch.inference_mode()
def _probabilities(classifier: NetworkClassifier, x: np.ndarray) -> np.ndarray:
    features, scaling = classifier.info_.features, classifier.scaling_
    values = x if features is None else features(x, _CHANNELS, _INFO.sfreq)
    if (signal := values if features is None else features.signal(values)) is not None:
        signal -= scaling.mean
        signal /= scaling.deviation
    return classifier.module_(torch.from_numpy(values)).double().softmax(1).numpy()


def _milliseconds(path: Callable[[np.ndarray], np.ndarray], trial: np.ndarray) -> float:
    start = perf_counter()
    path(trial).argmax()
    return 1000 * (perf_counter() - start)


def _raw_trials() -> tuple[np.ndarray, np.ndarray]:
    unfiltered = ImageryTrials(fmin=None, fmax=None, tmax=4, channels=_CHANNELS, resample=None)
    with data_folder(DATA):
        x, labels, _ = unfiltered.get_data(PhysionetLeftRight(), range(1, N_SUBJECTS + 1))
    return np.asarray(x), labels


if __name__ == "__main__":
    print(table())
