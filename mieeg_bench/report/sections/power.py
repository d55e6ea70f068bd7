"""The smallest difference that the planned tests could detect, and what a smaller one needs."""

import numpy as np

from mieeg_bench.report.analysis import Analysis, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import naming, score
from mieeg_bench.stats.power import detectable_effect, subjects_for

_TARGETS = {"subjects_for_5": 0.05, "subjects_for_2": 0.02, "subjects_for_1": 0.01}


def power_section(analysis: Analysis) -> Section:
    """Give the `power` table, for the planned pairs whose differences have a known spread."""
    metric, values = analysis.scores.metric, analysis.scores.values
    planned = analysis.pairs.query("family != 'exploratory'")
    planned = planned.assign(n_comparisons=planned.groupby("family")["family"].transform("size"))
    data = planned.dropna(subset="low")[["pipeline_a", "pipeline_b", "n_subjects", "n_comparisons"]]
    if data.empty:
        return Section()
    found = []
    for a, b, n, family in data.to_numpy():
        sd = (values[a] - values[b]).std()
        needed = [subjects_for(target / sd, family) for target in _TARGETS.values()]
        found.append([sd, sd * detectable_effect(n, family), *needed])
    data[["sd", "detectable", *_TARGETS]] = found
    data = data.astype(dict.fromkeys(_TARGETS, int)).sort_values("detectable")
    rows = [
        [a, b, str(n), score(sd, metric), score(detectable, metric), *map("{:,}".format, needed)]
        for a, b, n, _, sd, detectable, *needed in data.to_numpy()
    ]
    caption = (
        f"{analysis.where}: the smallest true difference in {metric.in_points} that the "
        "corrected test of A against B finds in 80 % of such studies, and the subjects that "
        "three other differences need. Both assume that the subjects' differences spread as they "
        "did here (SD)."
    )
    unknown = planned["pipeline_a"].drop(data.index)
    caption += "".join(naming(unknown, " Too few subjects, or equal differences, give no SD: {}."))
    if np.isinf(data["detectable"]).any():
        caption += " ∞ means that there are too few subjects for any difference to be significant."
    targets = (f"Subjects for {metric.factor * target:g}" for target in _TARGETS.values())
    grid = Grid(caption, ["A", "B", "n", "SD", "Detectable", *targets], rows, n_labels=2)
    return Section("Power", {"power": Table(data.assign(metric=metric.name), [grid])})
