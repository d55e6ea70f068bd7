"""Multivariate variational mode decomposition (MVMD), without the dual step.

With the dual step τ = 0, each mode is the signal's spectrum times a real gain that all channels
share. So the iteration needs only the power spectrum, summed over channels.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real

import numba
import numpy as np
from scipy.fft import dct, idct
from sklearn.exceptions import ConvergenceWarning

from mieeg_bench.errors import InputError
from mieeg_bench.signal.lanes import compiler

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
    """Split signals (..., channels, times) into modes whose centre frequencies all channels share.

    A larger `alpha` gives narrower modes. A trial stops when a round changes its modes by less than
    `tol` times its energy, so units do not matter. One that reaches `max_iter` first is marked in
    `converged` and raises a `ConvergenceWarning`, unless `tol` is 0. Trials are spread over
    `numba.get_num_threads()` threads, and a trial's result depends on that trial alone.
    """
    x = _checked(x, n_modes, alpha, tol, max_iter)
    modes = np.empty((*x.shape[:-2], n_modes, *x.shape[-2:]))
    return MVMDResult(**vars(_decompose(x, n_modes, alpha, tol, max_iter, modes)), modes=modes)


def mode_gains(
    x: np.ndarray,
    n_modes: int = N_MODES,
    alpha: float = ALPHA,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> ModeGains:
    """Run `mvmd` without building the modes. Mode k is `idct(gains[k] * dct(x))`."""
    x = _checked(x, n_modes, alpha, tol, max_iter)
    return _decompose(x, n_modes, alpha, tol, max_iter, modes=None)


def check_settings(n_modes: object, alpha: object, tol: object, max_iter: object) -> None:
    """Refuse settings that MVMD cannot run with."""
    for name, count in (("n_modes", n_modes), ("max_iter", max_iter)):
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"{name} must be a whole number of 1 or more, got {count!r}.")
    if not isinstance(alpha, Real) or not 0 < float(alpha) < np.inf:
        raise InputError(f"alpha must be a number above 0, got {alpha!r}.")
    if not isinstance(tol, Real) or not float(tol) >= 0:
        raise InputError(f"tol must be a number of 0 or more (in YAML, 1.0e-8), got {tol!r}.")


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

    _for_each(solve, list(np.ndindex(trials)))
    if tol > 0 and not converged.all():
        warnings.warn(
            f"MVMD stopped at max_iter={max_iter} before reaching tol={tol} on some trials, which "
            "keep the modes of the last round. Raise max_iter to let them settle.",
            ConvergenceWarning,
            stacklevel=1,  # one place, so that Python shows it once and not for every caller
        )
    return ModeGains(gains, frequencies, n_iter, converged)


@compiler((), fastmath={"reassoc", "contract"})
def _iterate(
    power: np.ndarray, n_modes: int, alpha: float, tol: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """Return one trial's gains, centres, number of rounds and whether it converged."""
    n_bins = len(power)
    gains = np.zeros((n_modes, n_bins))
    centres = 0.5 * np.arange(n_modes) / n_modes
    total = power.sum()
    if total == 0:
        return gains, centres, 0, True
    power = power / total
    frequency = np.arange(n_bins) / (2 * n_bins)
    unclaimed = np.ones(n_bins)  # 1 - the sum of the gains
    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        n_iter, change = n_iter + 1, 0.0
        for k in range(n_modes):
            gain, centre = gains[k], centres[k]
            energy = moment = 0.0
            for i in range(n_bins):
                old = gain[i]
                available = unclaimed[i] + old
                new = available / (1 + alpha * (frequency[i] - centre) ** 2)
                gain[i] = new
                unclaimed[i] = available - new
                change += (new - old) ** 2 * power[i]
                energy += new * new * power[i]
                moment += new * new * power[i] * frequency[i]
            if energy > 0:
                centres[k] = moment / energy
    slowest_first = np.argsort(centres)
    return gains[slowest_first], centres[slowest_first], n_iter, change < tol


def _for_each(solve: Callable[[tuple[int, ...]], None], trials: list[tuple[int, ...]]) -> None:
    """Use Python threads, since numba's pools abort after a fork or when two threads call them."""
    _start_numba_aside()
    n_threads = min(numba.get_num_threads(), len(trials))
    if n_threads <= 1:
        for trial in trials:
            solve(trial)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(solve, trials))


@cache
def _start_numba_aside() -> None:
    """Numba's first use resets the OpenMP thread count of its caller, which is also torch's."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(numba.get_num_threads).result()
