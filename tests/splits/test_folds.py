from itertools import product

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import EVALUATIONS
from mieeg_bench.splits.dataset import outer_folds


def evaluation_of(name, **keys):
    return EVALUATIONS[name](name=name, **keys)


def table_of(subjects=(1, 2, 3, 4), sessions=("0train", "1test"), n=10):
    rows = product(subjects, sessions, range(n))
    table = pd.DataFrame(rows, columns=["subject", "session", "trial"])
    return table.assign(run="0", label=table["trial"].mod(2).map({0: "a", 1: "b"}))


def sides(table, **evaluation):
    return [
        [
            sorted(set(zip(table["subject"][rows], table["session"][rows], strict=True)))
            for rows in split
        ]
        for split in outer_folds(table, evaluation_of(**evaluation))
    ]


@given(
    st.sampled_from(["WithinSession", "CrossSession", "CrossSubject"]),
    st.integers(2, 5),
    st.integers(10, 15),
)
def test_each_trial_is_tested_once_and_never_by_a_fold_that_trained_on_it(name, subjects, n):
    table = table_of(range(subjects), n=n)
    folds = outer_folds(table, evaluation_of(name=name))
    assert sorted(row for _, test in folds for row in test) == list(table.index)
    assert all(not set(train) & set(test) for train, test in folds)


def test_a_subjects_folds_do_not_depend_on_the_other_subjects():
    alone, among = table_of([3]), table_of()
    within = evaluation_of(name="WithinSession")
    first, second = (
        [
            t["trial"][test].tolist()
            for _, test in outer_folds(t, within)
            if t["subject"][test[0]] == 3
        ]
        for t in (alone, among)
    )
    assert first == second


def test_named_sessions_give_one_direction():
    expected = [[[(1, "0train")], [(1, "1test")]]]
    assert sides(table_of([1]), name="CrossSession", train_sessions=["0train"]) == expected
    assert sides(table_of([1]), name="CrossSession", test_sessions=["1test"]) == expected


def test_across_subjects_the_sessions_can_be_named_too():
    folds = sides(table_of(), name="CrossSubject", test_subjects=[4], train_sessions=["0train"])
    assert folds == [[[(1, "0train"), (2, "0train"), (3, "0train")], [(4, "1test")]]]


@pytest.mark.parametrize(
    ("evaluation", "message"),
    [
        ({"name": "WithinSession", "folds": 6}, "5 trials of a, too few for 6 folds"),
        ({"name": "CrossSession", "train_sessions": ["0trian"]}, 'Did you mean "0train"'),
        ({"name": "CrossSession", "train_sessions": ["0train", "1test"]}, "no session to test"),
    ],
)
def test_impossible_folds_are_refused(evaluation, message):
    with pytest.raises(InputError, match=message):
        outer_folds(table_of(), evaluation_of(**evaluation))
