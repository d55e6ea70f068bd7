"""Numbered trials in a continuous signal, and reading them back without any filter."""

import warnings
from types import SimpleNamespace

import mne
import numpy as np

from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.preprocessing.preprocessor import Preprocessor

NAMES, SFREQ, LENGTH = ["C3", "Cz", "C4"], 100, 200
EVENTS = {1: "left", 2: "right"}
CODES = np.array([1, 2, 2, 1, 2, 1, 1, 1, 2, 2, 1, 2])
LABELS = [EVENTS[code] for code in CODES]
STARTS = 150 + 310 * np.arange(len(CODES))
SIGNAL = np.random.default_rng(0).normal(0, 10, (3, 4000)).round(1)  # microvolts
TRIALS = np.stack([SIGNAL[:, start : start + LENGTH] for start in STARTS])


def read(dataset, subject=1):
    settings = ImageryTrials(fmin=None, fmax=None, resample=SFREQ)._settings()
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        trials = Preprocessor.for_dataset(dataset, settings).load(dataset, subject)
    return SimpleNamespace(
        values=np.asarray(trials.load()),
        labels=trials.table["label"].tolist(),
        table=trials.table,
        channels=list(trials.info.ch_names),
        dropped=[(row["label"], row["reason"]) for row in trials.notes["dropped"]],
        warnings=" ".join(row["text"] for row in trials.notes["warnings"]),
        readings=trials.notes["readings"],
    )


def assert_planted(dataset, kept=slice(None)):
    """The trials are those of the signal to the sample, under their own labels."""
    found = read(dataset)
    assert found.channels == NAMES
    assert found.labels == np.array(LABELS)[kept].tolist()
    np.testing.assert_allclose(found.values, TRIALS[kept], atol=1e-3)
    return found


def planted_raw():
    raw = mne.io.RawArray(SIGNAL * 1e-6, mne.create_info(NAMES, SFREQ, "eeg"), verbose="error")
    return raw.set_annotations(mne.Annotations(STARTS / SFREQ, 0, CODES.astype(str)))


def trigger(codes=CODES, samples=1):
    line = np.zeros(SIGNAL.shape[1])
    for start, code in zip(STARTS, codes, strict=True):
        line[start : start + samples] = code
    return line
