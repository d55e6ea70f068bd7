"""Tests between classes, with the subject as the unit."""

from itertools import combinations

import numpy as np
import pandas as pd

from mieeg_bench.stats.subjects import holm, permutation_p

_COLUMNS = ["class_a", "class_b", "n_subjects", "difference", "p", "p_holm"]


def between_classes(values: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Test `value` between each two classes, for each combination of the columns `by`.

    `values` also has `subject` and `label`. A subject's rows are averaged first, the test is a
    paired permutation test, and Holm's correction is over all rows of the result.
    """
    means = values.groupby([*by, "subject", "label"], sort=False)["value"].mean().unstack("label")
    rows, differences = [], []
    for key, own in means.groupby(level=by, sort=False):
        for a, b in combinations(sorted(means.columns), 2):
            paired = (own[a] - own[b]).dropna().reset_index(drop=True)
            differences.append(paired)
            rows.append([*np.atleast_1d(np.array(key, object)), a, b, len(paired), paired.mean()])
    table = pd.DataFrame(rows, columns=[*by, *_COLUMNS[:4]])
    if not rows:
        return table.reindex(columns=[*by, *_COLUMNS])
    # Scaled, since the test rounds its sums and these values can have any size.
    scaled = pd.concat(differences, axis=1, ignore_index=True)
    table["p"] = permutation_p(scaled / scaled.abs().max().replace(0, 1))
    table["p_holm"] = np.where(table["p"].isna(), np.nan, holm(table["p"].fillna(1)))
    return table
