"""Testing on subjects who were not trained on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import CrossSubjectSplitter
from sklearn.model_selection import GroupKFold

from mieeg_bench.core.schema import as_listed
from mieeg_bench.splits.cross_session import require_both, session_masks
from mieeg_bench.splits.within_session import Split
from mieeg_bench.study.schema import Evaluation


def name(table: pd.DataFrame, evaluation: Evaluation) -> str:
    if evaluation.test_subjects:
        return "named subjects"
    return "groups of subjects" if evaluation.folds else "leave one subject out"


def folds(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    trains, tests = session_masks(table, evaluation)
    for train, test in groups(table, evaluation):
        fold = f"the fold of subject {table['subject'][test[0]]}"
        yield require_both(train[trains[train]], test[tests[test]], fold)


def groups(table: pd.DataFrame, evaluation: Evaluation) -> list[Split]:
    if evaluation.test_subjects:
        tested = table["subject"].map(as_listed).isin(evaluation.test_subjects).to_numpy()
        return [(np.flatnonzero(~tested), np.flatnonzero(tested))]
    grouped = {"cv_class": GroupKFold, "n_splits": evaluation.folds} if evaluation.folds else {}
    splits = CrossSubjectSplitter(**grouped).split(table["label"].to_numpy(), table)
    return sorted(splits, key=lambda split: split[1][0])
