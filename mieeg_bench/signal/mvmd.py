"""Multivariate variational mode decomposition (MVMD), without the dual step.

With the dual step τ = 0, each mode is the signal's spectrum times a real gain that all channels
share. So the iteration needs only the power spectrum, summed over channels.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat
from scipy.fft import dct, idct
from sklearn.exceptions import ConvergenceWarning

from mieeg_bench import kernels
from mieeg_bench.core.resources import allowed_threads
from mieeg_bench.core.schema import checked, number, whole
from mieeg_bench.errors import InputError

N_MODES = 4
ALPHA = 1000.0
TOL = 1e-8
MAX_ITER = 10_000  # most trials settle within 200 rounds, and a few need thousands


@dataclass(frozen=True, eq=False)
class ModeGains:
    """The filters that split a signal into modes, slowest mode first."""

    gains: np.ndarray  # (..., n_modes, times), at i / (2 times) cycles per sample
    frequencies: np.ndarray  # (..., n_modes), cycles per sample
    n_iter: np.ndarray  # (...)
    converged: np.ndarray  # (...)


@dataclass(frozen=True, eq=False)
class MVMDResult(ModeGains):
    """The modes, beside the filters that made them."""

    modes: np.ndarray  # (..., n_modes, channels, times)


def mvmd(
    x: np.ndarray,
    n_modes: int = N_MODES,
    alpha: float = ALPHA,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> MVMDResult:
    """Split signals into modes whose centre frequencies all channels share.

    Mode k is `idct(gₖ · dct(x))`. With P the power spectrum, summed over channels, each round
    updates every mode's gain gₖ and centre ωₖ in turn:

        gₖ(f) = (1 − Σⱼ≠ₖ gⱼ(f)) / (1 + α (f − ωₖ)²)
        ωₖ = Σ f gₖ(f)² P(f) / Σ gₖ(f)² P(f)

    Trials are spread over as many threads as BLAS may use, and a trial's result depends on that
    trial alone.

    Parameters
    ----------
    x : array (..., channels, times)
        Real signals, in any unit.
    n_modes : int
        The number of modes.
    alpha : float
        The bandwidth penalty α. A larger one gives narrower modes.
    tol : float
        A trial stops when a round changes its modes by less than `tol` times its energy.
    max_iter : int
        The most rounds. A trial that reaches it first is marked in `converged` and raises a
        `ConvergenceWarning`, unless `tol` is 0.

    Returns
    -------
    MVMDResult
        `modes` (..., n_modes, channels, times), slowest first, with their `gains`, their
        `frequencies` in cycles per sample, and each trial's `n_iter` and `converged`.

    References
    ----------
    Rehman and Aftab (2019). Multivariate variational mode decomposition. IEEE Transactions on
    Signal Processing 67(23), 6039-6052.
    """
    x = _checked(x, n_modes, alpha, tol, max_iter)
    modes = np.empty((*x.shape[:-2], n_modes, *x.shape[-2:]))
    return MVMDResult(**vars(_decompose(x, n_modes, alpha, tol, max_iter, modes)), modes=modes)


def mode_gains(x: np.ndarray, n_modes: int, alpha: float, tol: float, max_iter: int) -> ModeGains:
    """Run `mvmd` without building the modes. Mode k is `idct(gains[k] * dct(x))`."""
    x = _checked(x, n_modes, alpha, tol, max_iter)
    return _decompose(x, n_modes, alpha, tol, max_iter, modes=None)


def check_settings(n_modes: object, alpha: object, tol: object, max_iter: object) -> None:
    """Refuse settings that MVMD cannot run with."""
    checked("n_modes", n_modes, *whole(1))
    checked("max_iter", max_iter, *whole(1))
    checked("alpha", alpha, PositiveFloat, "a number above 0")
    checked("tol", tol, *number(0))


def _checked(x: np.ndarray, n_modes: int, alpha: float, tol: float, max_iter: int) -> np.ndarray:
    check_settings(n_modes, alpha, tol, max_iter)
    x = np.asarray(x)
    if x.ndim < 2 or 0 in x.shape[-2:] or np.iscomplexobj(x):
        raise InputError(
            f"MVMD needs real signals (..., channels, times), got {x.dtype} of shape {x.shape}. "
            "For one channel, pass x[None]."
        )
    if not np.isfinite(x).all():
        raise InputError("MVMD got NaN or infinite samples. Drop or repair those trials.")
    return x


def _decompose(
    x: np.ndarray, n_modes: int, alpha: float, tol: float, max_iter: int, modes: np.ndarray | None
) -> ModeGains:
    """Return every trial's gains, and fill `modes` if it is given."""
    trials = x.shape[:-2]
    gains = np.empty((*trials, n_modes, x.shape[-1]))
    frequencies = np.empty((*trials, n_modes))
    n_iter = np.empty(trials, dtype=np.int64)
    converged = np.empty(trials, dtype=bool)

    def solve(trial: tuple[int, ...]) -> None:
        # The DCT is the Fourier transform of the mirrored signal, for any length.
        spectra = dct(np.ascontiguousarray(x[trial], dtype=np.float64))
        gains[trial], frequencies[trial], n_iter[trial], converged[trial] = _iterate(
            np.square(spectra).sum(axis=0), int(n_modes), float(alpha), float(tol), int(max_iter)
        )
        if modes is not None:
            filtered = np.multiply(gains[trial][:, None], spectra, out=modes[trial])
            modes[trial] = idct(filtered, overwrite_x=True)

    # Python's threads, since numba's pools abort after a fork or when two threads call them.
    n_threads = min(allowed_threads(), n_iter.size)
    if n_threads > 1:
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(solve, np.ndindex(trials)))
    else:
        for trial in np.ndindex(trials):
            solve(trial)
    if tol > 0 and not converged.all():
        warnings.warn(
            f"MVMD stopped at max_iter={max_iter} before reaching tol={tol} on some trials, which "
            "keep the modes of the last round. Raise max_iter to let them settle.",
            ConvergenceWarning,
            stacklevel=1,  # one place, so that Python shows it once and not for every caller
        )
    return ModeGains(gains, frequencies, n_iter, converged)


def _iterate(
    power: np.ndarray, n_modes: int, alpha: float, tol: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """Return one trial's gains, centres, number of rounds and whether it converged."""
    gains, centres = np.zeros((n_modes, len(power))), 0.5 * np.arange(n_modes) / n_modes
    if not power.any():
        return gains, centres, 0, True
    settle = kernels.mvmd.settle if kernels.enabled() else _settle
    n_iter, change = settle(power, gains, centres, alpha, tol, max_iter)
    slowest_first = np.argsort(centres)
    return gains[slowest_first], centres[slowest_first], n_iter, change < tol


def _settle(
    power: np.ndarray,
    gains: np.ndarray,
    centres: np.ndarray,
    alpha: float,
    tol: float,
    max_iter: int,
) -> tuple[int, float]:
    """Update `gains` and `centres` in place, and return the rounds and the last one's change."""
    power, frequency = power / power.sum(), np.arange(len(power)) / (2 * len(power))
    unclaimed = np.ones(len(power))  # 1 - the sum of the gains
    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        n_iter, before = n_iter + 1, gains.copy()
        for k, gain in enumerate(gains):
            unclaimed += gain
            np.divide(unclaimed, 1 + alpha * (frequency - centres[k]) ** 2, out=gain)
            unclaimed -= gain
            weighted = gain * power
            energy = weighted @ gain
            if energy > 0:
                centres[k] = weighted @ (gain * frequency) / energy
        change = ((gains - before) ** 2 @ power).sum()
    return n_iter, change
