"""Testing a dataset with models that were trained on the others alone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mieeg_bench.splits import cross_subject
from mieeg_bench.splits.cross_session import session_masks
from mieeg_bench.splits.within_session import Split
from mieeg_bench.study.schema import Evaluation


def name(table: pd.DataFrame, evaluation: Evaluation) -> str:
    return "other datasets"


def folds(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    """The training sides are empty until the other datasets join them.

    People who are in those too are tested in turn, so that the others can be trained on.
    """
    _, tested = session_masks(table, evaluation)
    groups = [np.arange(len(table))]
    if evaluation.folds or (table["is_elsewhere"].any() and table["subject"].nunique() > 1):
        groups = [test for _, test in cross_subject.groups(table, evaluation)]
    yield from ((rows[:0], rows[tested[rows]]) for rows in groups if tested[rows].any())
