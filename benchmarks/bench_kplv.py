"""Kernel PLV of real trials, against mne-connectivity's PLV over time."""

import numpy as np
from mne_connectivity import spectral_connectivity_time

from benchmarks.timing import Case, real_trials
from mieeg_bench.signal.kplv import BANDS, RIDGE, SIGMA, kplv

N_TRIALS = 32
SFREQ = 250.0
# Mean difference in PLV. A wavelet and a Butterworth filter weigh a band differently, but the
# values of another trial or another band differ by about 0.08.
TOLERANCE = 0.04


def cases() -> list[Case]:
    x, ch_names = real_trials(N_TRIALS)
    # One wavelet a band is the peer's least work. Like our filter, it halves the band's edges.
    low, high = np.transpose(BANDS)
    centres = (low + high) / 2
    n_cycles = np.sqrt(8 * np.log(2)) * centres / (high - low)

    def fast() -> np.ndarray:
        return kplv(x, SFREQ)

    def reference() -> np.ndarray:
        return spectral_connectivity_time(
            x, centres, "plv", sfreq=SFREQ, n_cycles=n_cycles, verbose="error"
        ).get_data("dense")

    rows, columns = np.tril_indices(len(ch_names), -1)
    kernels = fast()[:, :, rows, columns] * len(ch_names) * (1 + RIDGE)
    locking = np.sqrt(1 + 2 * SIGMA**2 * np.log(kernels))
    error = np.abs(locking - reference()[:, rows, columns].mT).mean()
    assert error < TOLERANCE, f"PLV differs from mne-connectivity's by {error:.3f} on average."
    return [
        Case(
            f"Kernel PLV, {N_TRIALS} trials of 22 × 1000, {len(BANDS)} bands",
            "mne-connectivity, one wavelet a band",
            20,
            fast,
            reference,
            agreement=f"PLV {error:.3f} apart on average, limit {TOLERANCE}",
        )
    ]
