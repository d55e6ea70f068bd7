"""The rounds of MVMD, as `signal.mvmd` defines them."""

import numpy as np

from mieeg_bench.kernels.compiler import Array, compiled


@compiled
def settle(
    power: Array, gains: Array, centres: Array, alpha: float, tol: float, max_iter: int
) -> tuple[int, float]:
    """Update `gains` and `centres` in place, and return the rounds and the last one's change."""
    n_modes, n_bins = gains.shape
    if power.shape != (n_bins,) or centres.shape != (n_modes,):
        raise ValueError("MVMD needs power (bins), gains (modes, bins) and centres (modes).")
    power = power / power.sum()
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
    return n_iter, change
