import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn import metrics

from mieeg_bench.stats.metrics import score_session

CLASSES = ["right_hand", "feet", "left_hand", "tongue"]  # not in alphabetical order

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def session(truth, probabilities, folds):
    classes = CLASSES[: probabilities.shape[1]]
    trials = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes]).assign(
        label=np.take(classes, truth),
        predicted=np.take(classes, probabilities.argmax(1)),
        fold=folds,
    )
    return trials, classes


@given(st.integers(2, 4), st.integers(1, 40), st.integers(1, 5), st.integers(0, 2**32))
@example(4, 3, 2, 0)  # a class is absent
def test_scores_of_hard_predictions_equal_scikit_learns(n_classes, n_trials, n_folds, seed):
    rng = np.random.default_rng(seed)
    trials, classes = session(
        rng.integers(n_classes, size=n_trials),
        rng.dirichlet(np.ones(n_classes), n_trials),
        rng.integers(n_folds, size=n_trials),
    )
    pooled = trials["label"], trials["predicted"]
    folds = [metrics.accuracy_score(f["label"], f["predicted"]) for _, f in trials.groupby("fold")]
    expected = {
        "accuracy": np.mean(folds),
        "balanced_accuracy": metrics.balanced_accuracy_score(*pooled),
        "kappa": metrics.cohen_kappa_score(*pooled),
        "f1": metrics.f1_score(*pooled, average="macro"),
    }
    scores = score_session(trials, classes)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, nan_ok=True)


@given(st.integers(2, 4), st.integers(1, 3), st.integers(0, 2**32))
def test_roc_auc_is_scikit_learns_averaged_over_folds(n_classes, n_folds, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=(n_folds, 12))
    truth[:, :n_classes] = np.arange(n_classes)
    probabilities = rng.dirichlet(np.ones(n_classes), (n_folds, 12))
    areas = [
        metrics.roc_auc_score(y, p[:, 1] if n_classes == 2 else p, multi_class="ovr")
        for y, p in zip(truth, probabilities, strict=True)
    ]
    folds = np.repeat(np.arange(n_folds), 12)
    scores = score_session(*session(truth.ravel(), np.concatenate(probabilities), folds))
    assert scores["roc_auc"] == pytest.approx(np.mean(areas))


def test_roc_auc_leaves_out_a_fold_with_one_class():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7], [0.6, 0.4]])
    assert score_session(*session([0, 1, 0, 0], probabilities, [0, 0, 1, 1]))["roc_auc"] == 1


def test_a_classifier_without_probabilities_has_an_accuracy_and_no_roc_auc():
    trials, classes = session([0, 1], np.eye(2), 0)
    scores = score_session(trials.assign(p_right_hand=np.nan, p_feet=np.nan), classes)
    assert scores["accuracy"] == 1
    assert np.isnan(scores["roc_auc"])
