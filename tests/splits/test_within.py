from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import WithinSession
from mieeg_bench.evaluations.order import _changes
from mieeg_bench.evaluations.session_splits import default_split
from mieeg_bench.splits.dataset import outer_folds
from tests.studies import SMALL, fit_only

BLOCKED = ("a" * 10 + "b" * 10) * 3


def session(labels, n_runs=1):
    run = (np.arange(len(labels)) * n_runs // len(labels)).astype(str)
    return pd.DataFrame({"subject": 1, "session": "0", "run": run, "label": list(labels)})


def folds(table, **keys):
    return outer_folds(table, WithinSession(name="WithinSession", **keys))


def test_the_runs_tests_moments_equal_those_of_all_orders():
    changes = [_changes(np.array(order))[0] for order in permutations("aaabbc")]
    assert _changes(np.array(list("aaabbc")))[1:] == pytest.approx(
        [np.mean(changes), np.var(changes)]
    )


def test_random_orders_are_rarely_taken_for_blocks():
    rng = np.random.default_rng(0)
    splits = [default_split(session(rng.permutation(list(BLOCKED)))).name for _ in range(300)]
    assert splits.count("blocks") <= 3


def test_by_default_drift_earns_no_score_when_classes_come_in_blocks():
    table = session(BLOCKED)
    drift, labels = np.arange(len(table))[:, None], table["label"].to_numpy()

    def score(**keys):
        fits = (
            (KNeighborsClassifier(1).fit(drift[a], labels[a]), b) for a, b in folds(table, **keys)
        )
        return np.mean([fit.score(drift[b], labels[b]) for fit, b in fits])

    assert WithinSession(name="WithinSession").choose_split(table).name == "blocks"
    assert score(split="shuffled") > 0.85
    assert score() <= 0.5
    assert [test.tolist() for _, test in folds(table)] == np.arange(60).reshape(3, 20).tolist()


def test_runs_are_left_out_whole():
    tests = [test.tolist() for _, test in folds(session("ab" * 9, 3), split="runs")]
    assert tests == np.arange(18).reshape(3, 6).tolist()


def test_chronological_folds_train_on_the_past_alone():
    found = folds(session("ab" * 12), split="chronological", folds=3)
    assert [(a.min(), a.max(), b.min(), b.max()) for a, b in found] == [
        (0, 5, 6, 11), (0, 11, 12, 17), (0, 17, 18, 23),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("labels", "split", "message"),
    [("a" * 20 + "b" * 20, "auto", "in one block"), ("ab" * 10, "runs", "has one run")],
)
def test_an_impossible_split_is_refused(labels, split, message):
    with pytest.raises(InputError, match=f"subject 1, session 0 .*{message}"):
        folds(session(labels), split=split)


def test_results_name_the_split(tmp_path):
    datasets = [{"name": "Simulated", "subjects": [1], "parameters": SMALL | {"n_runs": 2}}]
    run = fit_only(
        tmp_path, datasets=datasets, evaluation={"name": "WithinSession", "split": "runs"}
    )
    assert run.results[["split", "samples"]].to_numpy().tolist() == [["runs", 24]] * 2
