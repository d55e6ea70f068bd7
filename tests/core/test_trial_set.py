import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError


def subject_one_of(dataset, first, names=("C3", "C4")):
    """Five trials, each filled with its own number."""
    numbers = first + np.arange(5)
    table = pd.DataFrame({"dataset": dataset, "person": f"{dataset}/1", "subject": 1, "n": numbers})
    return TrialSet.of(numbers[:, None, None] * np.ones((5, 2, 3)), table, TrialInfo(names, 1, 3))


@given(st.lists(st.integers(0, 9), min_size=1), st.data())
def test_rows_stay_with_their_signals_however_they_are_taken_and_joined(rows, data):
    taken = TrialSet.concat([subject_one_of("a", 0), subject_one_of("b", 5)]).take(np.array(rows))
    joined = TrialSet.concat([taken, subject_one_of("c", 10), taken])
    order = data.draw(st.permutations(range(len(joined))))
    shuffled = joined.take(np.array(order))
    expected = np.array([*rows, *range(10, 15), *rows])[order].tolist()
    assert shuffled.load()[:, 0, 0].tolist() == shuffled.table["n"].tolist() == expected


def test_two_datasets_that_both_have_a_subject_1_stay_apart():
    one, both = subject_one_of("a", 0), [subject_one_of("a", 0), subject_one_of("b", 5)]
    assert set(one.load().subjects) == {1}
    assert set(TrialSet.concat(both).load().subjects) == {"a/1", "b/1"}
    with pytest.raises(InputError, match="a/1 and b/1 differ in C4, Cz"):
        TrialSet.concat([one, subject_one_of("b", 5, ("C3", "Cz"))])
