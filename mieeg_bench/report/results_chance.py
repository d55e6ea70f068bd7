"""What a table of scores can tell about chance. It holds neither trials nor class counts."""

import numpy as np
import pandas as pd
from scipy import stats

from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.chance import ALPHA, FIXED_CHANCE, MUTUAL_VARIANCE, too_unequal
from mieeg_bench.stats.subjects import holm
from mieeg_bench.store.verdicts import verdict_table

_EVEN_SHARE = ("balanced_accuracy", "f1")


def shows_unequal_classes(table: pd.DataFrame, values: pd.DataFrame) -> set[str]:
    """Return the datasets whose accuracy lies too far from balanced accuracy for equal classes."""
    if not {"accuracy", "balanced_accuracy"} <= set(values):
        return set()
    gaps = (values["accuracy"] - values["balanced_accuracy"]).abs()
    sessions = gaps.groupby([table[name] for name in ("dataset", "subject", "session")]).max()
    subjects = sessions.groupby(["dataset", "subject"]).mean()
    return {str(code) for code, own in subjects.groupby("dataset") if too_unequal(own)}


def known_chance(subjects: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return subjects × metrics, with NaN where chance depends on the classes' sizes."""
    known = FIXED_CHANCE | dict.fromkeys(_EVEN_SHARE, subjects["even_share"])
    return pd.DataFrame({name: known.get(name, np.nan) for name in metrics}, subjects.index)


def lowest_chance(scores: Scores, metric: str) -> pd.Series:
    """Return chance, or what it would be with equal classes. MOABB's `score` has no lower one."""
    bounded = metric in ("accuracy", "score")
    return scores.subjects["even_share"] if bounded else scores.chance[metric]


def table_verdicts(scores: Scores) -> pd.DataFrame:
    """Find who fails even against the lowest chance. Whether the others beat it stays unknown."""
    metric = "balanced_accuracy" if "balanced_accuracy" in scores.metrics else scores.metric
    chance = lowest_chance(scores, metric)
    leads = scores.by_subject(metric).sub(chance, axis=0).dropna(axis=1, how="all")
    lead, n = leads.mean(), leads.count()
    variances = MUTUAL_VARIANCE * chance * (1 - chance) / scores.subjects["n_trials"]
    if (variances > 0).all():
        z = lead * n / np.sqrt(variances @ leads.notna().astype(float))
        fails = holm(pd.Series(stats.norm.sf(z), z.index)) >= ALPHA
    else:  # few subjects make this test weak enough without a correction
        fails = lead <= (stats.t.isf(ALPHA, n - 1) * leads.sem()).fillna(0) + 1e-9
    return verdict_table(scores.pipelines, beats_chance=pd.Series(False, lead.index[fails]))
