"""Faults that can be planted in simulated recordings, to see the controls find them."""

import numpy as np
from scipy.interpolate import make_interp_spline

# Where the eyes go at each class's cue: to the right, and up.
_GAZE = {"left_hand": (-1, 0), "right_hand": (1, 0), "feet": (0, -1), "tongue": (0, 1)}
_GLANCE = ([0.2, 0.3, 1.5, 1.8], [0, 1, 1, 0])  # seconds from the cue, and how far the eyes are
_DRIFT_SECONDS = 30


def glances(
    electrodes: np.ndarray, labels: np.ndarray, cues: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Return the potential (channels, times) of a glance after each cue, about 1 by the eyes."""
    right, front = electrodes[:, 0], electrodes[:, 1]
    spread = np.exp(2 * (front - 0.7))[:, None] * np.column_stack([right, np.full_like(right, 0.5)])
    gaze = np.zeros((2, len(times)))
    for label, cue in zip(labels, cues, strict=True):
        gaze += np.outer(_GAZE[label], np.interp(times - cue, *_GLANCE))
    return spread @ gaze


def log_gain(rng: np.random.Generator, times: np.ndarray) -> np.ndarray:
    """Return a smooth random course of deviation about 1, as an electrode's contact drifts."""
    knots = np.linspace(0, times[-1], max(4, round(times[-1] / _DRIFT_SECONDS)))
    return make_interp_spline(knots, rng.standard_normal(len(knots)))(times)
