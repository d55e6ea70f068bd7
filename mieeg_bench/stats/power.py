"""What `permutation_p` with Holm's correction can detect, if the differences are normal.

An effect is a mean difference over the standard deviation of the subjects' differences. It is
taken to be the only one in its family, so that Holm's correction is at its strictest.

That standard deviation is only an estimate: with 16 subjects, the true one can be a quarter lower
or half as high again, and the detectable difference with it.
"""

from bisect import bisect_left
from functools import cache
from itertools import product

import numpy as np
from scipy import special, stats

from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import MAX_EXACT, subjects_needed

POWER = 0.8

_COARSE = 5  # up to so many subjects above the fewest, the test is clearly weaker than a t-test
_DRAWS = (40, 100)  # in blocks, to bound the memory


@cache
def detectable_effect(n: int, n_comparisons: int) -> float:
    """Return the smallest effect that n subjects show with a power of 80 %, which may be ∞."""
    level, spare = ALPHA / n_comparisons, n - subjects_needed(n_comparisons)
    if spare < 0:
        return np.inf
    if spare > _COARSE or n > MAX_EXACT:
        return special.nctdtrinc(n - 1, 1 - POWER, stats.t.isf(level / 2, n - 1)) / np.sqrt(n)
    # Changing the signs of a subset of the subjects raises the sum if the subset's mean is
    # negative. The test is significant if fewer than k are, so the k-th lowest mean of a draw of
    # noise tells what effect that draw needs.
    k = int(level * 2 ** (n - 1))
    subsets = np.array(list(product((0, 1), repeat=n)))[1:].T
    means = subsets / subsets.sum(0)
    noise = np.random.default_rng(0).normal(size=(*_DRAWS, n))
    needed = [-np.partition(block @ means, k - 1)[:, k - 1] for block in noise]
    return float(np.quantile(needed, POWER))


def subjects_for(effect: float, n_comparisons: int) -> int:
    """Return the fewest subjects with whom an effect is detectable."""
    return bisect_left(range(10**7), -effect, key=lambda n: -detectable_effect(n, n_comparisons))
