"""One difference from those of several independent groups of people, by random effects."""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import paired_tests, standard_error

FEWEST_TO_WEIGH = 5  # groups. With fewer, weights make the interval cover as little as 91 %
POOLED = ["difference", "low", "high", "p", "i_squared", "tau", "low_here", "high_here"]


def pool(differences: pd.DataFrame) -> dict[str, float]:
    """Pool differences (people × groups, NaN where absent). One group gets its paired test."""
    if differences.shape[1] == 1:
        return paired_tests(differences).iloc[0].reindex(POOLED).to_dict()
    columns = differences.mean(), standard_error(differences), differences.count()
    return random_effects(*(column.to_numpy() for column in columns))


def random_effects(effects: np.ndarray, errors: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    """Return the `POOLED` figures of two or more groups' mean effects, standard errors and sizes.

    The 95 % interval is Hartung and Knapp's, which rests on how far the effects lie apart. The
    weights use Sidik and Jonkman's variance between groups. They are equal if the groups are too
    few to tell that variance, or if an error is NaN. Effects that all agree give no such
    interval.

    A few groups can agree by luck, so `p` is never below what their own errors allow. `tau` is the
    standard deviation of the true effects (Paule and Mandel), and `i_squared` the share of the
    effects' variance that their errors do not explain. `low_here` and `high_here` are Welch's
    interval for these very groups, which claims nothing about others.
    """
    n_groups, variances = len(effects), errors**2
    found = dict.fromkeys(POOLED, np.nan) | {"difference": effects.mean()}
    agree = np.ptp(effects) < 1e-11
    if agree and np.nansum(errors) <= 1e-11:
        return found
    totals = np.ones(n_groups)
    with np.errstate(divide="ignore", invalid="ignore"):  # in I², where the effects agree
        if not np.isnan(variances).any():
            plain = combine_effects(effects, variances)
            # Rounding can leave Q below 0, and statsmodels' own I² is then huge.
            i_squared = 1 - plain.df / max(plain.q, plain.df)
            found |= {"i_squared": i_squared, "tau": np.sqrt(plain.tau2)}
            if n_groups >= FEWEST_TO_WEIGH:
                first = combine_effects(effects, variances + effects.var())
                totals = variances + effects.var() * first.scale_hksj_fe
        fit = combine_effects(effects, totals)  # whose fixed effect has the weights 1 / totals
    mean, error, t = fit.mean_effect_fe, max(fit.sd_eff_w_fe_hksj, 1e-12), stats.t
    half = error * t.isf(ALPHA / 2, n_groups - 1)
    shares = fit.weights_rel_fe**2 * variances
    within = max(np.sqrt(np.nansum(shares)), 1e-12)
    here = within * t.isf(ALPHA / 2, within**4 / (shares**2 / (sizes - 1)).sum())
    p = 2 * max(t.sf(abs(mean) / error, n_groups - 1), stats.norm.sf(abs(mean) / within))
    found |= {"difference": mean, "p": p, "low_here": mean - here, "high_here": mean + here}
    return found if agree else found | {"low": mean - half, "high": mean + half}
