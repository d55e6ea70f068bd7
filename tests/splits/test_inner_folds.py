import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.errors import InputError
from mieeg_bench.splits.inner import inner_folds


def table_of(labels="abbaabab", subjects=1, sessions=1, runs=1):
    levels = [range(subjects), range(sessions), range(runs), list(labels)]
    names = ["subject", "session", "run", "label"]
    table = pd.MultiIndex.from_product(levels, names=names).to_frame(index=False)
    return table.set_axis(table.index[::-1] + 100)  # a fold's rows keep the dataset's numbers


@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 4), st.integers(2, 4))
def test_each_trial_is_scored_once_and_the_largest_unit_stays_whole(subjects, sessions, runs, most):
    table = table_of(subjects=subjects, sessions=sessions, runs=runs)
    unit, folds = inner_folds(table, most)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(table)))
    assert all(sorted([*fit, *held]) == list(range(len(table))) for fit, held in folds)
    sizes = {"subject": subjects, "session": sessions, "run": runs}
    if column := next((name for name, size in sizes.items() if size > 1), None):
        assert (unit, len(folds)) == (f"{column}s", min(most, sizes[column]))
        values = table[column].to_numpy()
        assert not any(set(values[fit]) & set(values[held]) for fit, held in folds)


def test_one_run_is_cut_into_stretches_of_time():
    unit, folds = inner_folds(table_of("abba" * 3), 3)
    assert unit == "stretches of time"
    assert [held.tolist() for _, held in folds] == np.arange(12).reshape(3, 4).tolist()


def test_a_remnant_of_a_run_is_not_trained_on_alone():
    assert inner_folds(table_of(runs=2).iloc[:10], 3)[0] == "stretches of time"


@pytest.mark.parametrize("run_length", [60, 10])
def test_blocks_of_one_class_stay_whole(run_length):
    table = table_of(("a" * 10 + "b" * 10) * 3).assign(run=np.arange(60) // run_length)
    _, folds = inner_folds(table, 3)
    assert len(folds) == 3
    assert not any(set(fit // 10) & set(held // 10) for fit, held in folds)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (table_of("a" * 20 + "b" * 20), "one block of a class"),
        (table_of("aba"), "one trial of b"),
        (table_of("aabb").assign(subject=[1, 1, 2, 2]), "trains on one class"),
    ],
)
def test_trials_that_allow_no_honest_inner_fold_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        inner_folds(table, 3)
