"""Overconfidence, Brier's score and the curve, against scikit-learn and true probabilities."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from mieeg_bench.stats.reliability import reliability_curve, score_trials
from mieeg_bench.stats.subjects import interval
from tests.simulated_people import probable_rows


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_score_and_the_curve_are_scikit_learns(n_classes):
    rows, classes = probable_rows(7, np.random.default_rng(0), n_classes, sharpness=2)
    probabilities, trials = rows.filter(like="p_"), score_trials(rows, classes)
    assert trials["brier"].mean() == pytest.approx(brier_score_loss(rows["label"], probabilities))
    correct, confidence = calibration_curve(
        rows["label"] == rows["predicted"], probabilities.max(axis=1), strategy="quantile"
    )
    curve = reliability_curve(trials)
    assert curve["estimate"].to_numpy() == pytest.approx(correct)
    assert curve.index.to_numpy() == pytest.approx(confidence)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_true_probabilities_score_0_with_45_trials_a_person(n_classes):
    trials = score_trials(*probable_rows(16_000, np.random.default_rng(0), n_classes))
    gaps = trials["overconfidence"].groupby("subject").mean()
    low, high = interval(pd.DataFrame(gaps.to_numpy().reshape(16, -1)))
    assert gaps.mean() == pytest.approx(0, abs=0.002)
    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.95, abs=0.02)


def test_repeating_a_subjects_trials_changes_neither_the_curve_nor_its_interval():
    trials = score_trials(*probable_rows(8, np.random.default_rng(0)))
    trials["confidence"] = np.where(trials["confidence"] > 0.7, 0.9, 0.6)  # so that no edge moves
    repeated = pd.concat([trials, *[trials.loc[[3]]] * 4])
    curve = reliability_curve(trials)
    assert len(curve) == 2 and (curve["low"] < curve["high"]).all()
    pd.testing.assert_frame_equal(reliability_curve(repeated), curve)


def test_confidence_is_in_the_chosen_class_even_if_another_is_more_probable():
    row = {"subject": 1, "label": "a", "predicted": "a", "p_a": 0.4, "p_b": 0.6}
    scored = score_trials(pd.DataFrame([row]), ["a", "b"]).iloc[0]
    assert scored["overconfidence"] == pytest.approx(-0.6)
