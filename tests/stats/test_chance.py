import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mieeg_bench.stats.chance import Chance, pooled_chance
from mieeg_bench.stats.metrics import score_session
from tests.labelled_runs import (
    fitted_to_noise,
    guessing,
    in_random_order,
    judge,
    knowing,
    majority,
    predictions_of,
    rest_of_session,
    scores_of,
    session,
    trials_of,
)

DESIGNS = {
    "equal": [session(20, 20, folds=5)],
    "unequal": [session(40, 10, folds=5)],
    "very unequal": [session(38, 2)],
    "opposite sessions": [session(32, 8, folds=4), session(8, 32, folds=4)],
    "a long and a short session": [session(50, 50, folds=2), session(2, 2, folds=2)],
    "a long and a short fold": [[[30, 30], [2, 1]]],
    "folds of one class": [[[10, 0], [0, 10]] * 3],
    "four classes": [session(40, 20, 6, 4, folds=2), session(9, 9, 9, 0, folds=3)],
}


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize("design", DESIGNS)
def test_at_most_one_guesser_in_twenty_passes_the_threshold(design, metric):
    trials, rng, n = trials_of(DESIGNS[design]), np.random.default_rng(0), 4000
    chance, shares = Chance(trials), trials["label"].value_counts(normalize=True)
    classes, folds = shares.index.to_numpy(str), trials.groupby(["session", "fold"]).ngroup()
    odds = [None, shares, shares[::-1], *rng.dirichlet(np.ones(len(classes)), 3)]
    guesses = [rng.choice(classes, (n, len(trials)), p=p) for p in odds]
    guesses.append(rng.choice(classes, (n, folds.max() + 1))[:, folds])
    guesses.append(majority(trials, rng).to_numpy(str)[None])
    scores = [scores_of(trials, own, metric) for own in guesses]
    assert (
        max((own > chance.thresholds(metric, mutual=False)["1"]).mean() for own in scores) < 0.057
    )
    assert max(own.mean() for own in scores) == pytest.approx(chance.levels(metric)["1"], abs=0.01)

    last = trials.assign(predicted=guesses[0][-1], **{f"p_{name}": 0.5 for name in classes})
    stored = [score_session(own, list(classes))[metric] for _, own in last.groupby("session")]
    assert np.mean(stored) == pytest.approx(scores[0].iloc[-1])


@pytest.mark.parametrize(
    ("design", "split", "drift"),
    [
        (DESIGNS["equal"], "shuffled", 0),
        (DESIGNS["unequal"], "shuffled", 0),
        (DESIGNS["opposite sessions"], "runs", 0),
        (DESIGNS["a long and a short session"], "shuffled", 0),
        ([session(18, 18, 18, 18, folds=5)], "shuffled", 0),
        ([session(30, 30)] * 2, "leave one session out", 0),
        ([session(60, 60, folds=6)], "blocks", 3),
    ],
)
def test_at_most_one_classifier_in_twenty_passes_the_threshold_on_noise(design, split, drift):
    trials = trials_of(design) if drift else in_random_order(trials_of(design))
    training = np.logical_not if "session" in split else rest_of_session(trials)
    predicted = fitted_to_noise(trials, training, 2000, 6, np.random.default_rng(0), drift)
    predictions = predictions_of(trials, {"A": "c0"}, split)
    passed = [
        (scores_of(trials, predicted, metric) > predictions.thresholds(metric)["1"]).mean()
        for metric in ("accuracy", "balanced_accuracy")
    ]
    assert 0 < max(passed) <= 0.05


@pytest.mark.parametrize("split", ["leave one subject out", "named sessions", "chronological"])
def test_the_threshold_is_not_raised_where_a_subjects_folds_do_not_train_on_each_other(split):
    predictions = predictions_of(in_random_order(trials_of(DESIGNS["equal"])), {"A": "c0"}, split)
    assert predictions.thresholds("accuracy")["1"] == stats.binom.ppf(0.95, 40, 0.5) / 40


@pytest.mark.parametrize(
    ("design", "metric", "n", "p"),
    [
        ("equal", "accuracy", 40, 0.5),
        ("equal", "balanced_accuracy", 40, 0.5),
        ("unequal", "accuracy", 50, 0.8),
        ("opposite sessions", "accuracy", 80, 0.8),
    ],
)
def test_trials_of_equal_weight_have_the_binomial_threshold(design, metric, n, p):
    chance = Chance(trials_of(DESIGNS[design]))
    assert chance.levels(metric)["1"] == pytest.approx(p)
    assert chance.thresholds(metric, mutual=False)["1"] == pytest.approx(
        stats.binom.ppf(0.95, n, p) / n
    )


def test_a_short_session_weighs_as_much_in_the_threshold_as_in_the_score():
    long, short, rng = 100, 4, np.random.default_rng(0)
    scores = (rng.binomial(long, 0.5, 10**5) / long + rng.binomial(short, 0.5, 10**5) / short) / 2
    threshold = Chance(trials_of(DESIGNS["a long and a short session"])).thresholds(
        "accuracy", False
    )
    assert threshold["1"] == pytest.approx(np.quantile(scores, 0.95))


def test_pooled_accuracy_has_each_sessions_largest_class_as_its_chance():
    assert pooled_chance(trials_of([session(30, 10), session(2, 8)]))["1"] == 38 / 50


@pytest.mark.parametrize(
    ("subjects", "unequal"),
    [
        ([[session(21, 24, folds=5)]], False),
        ([[session(21, 24)], [session(24, 21)], [session(23, 22)]], False),
        ([[session(72, 72, 70, 66)]], False),
        ([[session(30, 20)]], True),
        ([[session(72, 72, 72, 40)]], True),
        ([DESIGNS["opposite sessions"]], True),
        ([[session(40, 10)], *[[session(25, 25)]] * 19], True),
    ],
)
def test_classes_are_unequal_by_the_labels_of_each_session(subjects, unequal):
    trials = pd.concat([trials_of(own, str(n)) for n, own in enumerate(subjects)])
    assert Chance(trials).unequal == unequal


@pytest.mark.slow
def test_the_luckiest_of_ten_guessers_rarely_beats_chance_on_one_subject():
    trials, rng = trials_of([session(30, 10)]), np.random.default_rng(0)
    studies = [judge(trials, {n: guessing(trials, rng) for n in "ABCDEFGHIJ"}) for _ in range(60)]
    assert sum(table["beats_chance"].any() for table in studies) <= 6  # uncorrected: about 20


def test_cross_validated_classifiers_rarely_beat_chance_on_noise():
    trials, rng = trials_of([session(20, 20, folds=2)]), np.random.default_rng(0)
    predicted = fitted_to_noise(trials, np.logical_not, 600, 6, rng)
    luckiest = predicted[scores_of(trials, predicted, "accuracy").nlargest(60).index]
    assert sum(judge(trials, {"A": own})["beats_chance"]["A"] for own in luckiest) <= 0.05 * 600


def test_one_fold_has_the_p_of_fishers_exact_test():
    trials = trials_of([session(15, 10)])
    predicted = np.repeat(["c0", "c1", "c0", "c1"], [11, 4, 3, 7])
    expected = stats.fisher_exact([[11, 4], [3, 7]], "greater").pvalue
    assert judge(trials, {"A": predicted})["p_chance"]["A"] == pytest.approx(expected, abs=0.012)


def test_only_folds_that_train_on_each_other_need_more_evidence():
    trials = in_random_order(trials_of([session(50, 50, folds=2)]))
    predicted = {"A": np.tile(np.repeat(["c0", "c1", "c0", "c1"], [15, 10, 9, 16]), 2)}  # 62 %
    assert judge(trials, predicted, "chronological")["beats_chance"]["A"]
    assert judge(trials, predicted)["p_chance"]["A"] == pytest.approx(0.05, abs=0.035)
    assert judge(trials, predicted)["p_chance"]["A"] > 0.025


@pytest.mark.parametrize("design", ["equal", "unequal", "opposite sessions", "four classes"])
def test_a_good_decoder_beats_chance_on_one_subject_and_a_majority_vote_gives_one_class(design):
    trials, rng = trials_of(DESIGNS[design]), np.random.default_rng(0)
    table = judge(trials, {"Good": knowing(0.8)(trials, rng), "Vote": majority(trials, rng)})
    assert list(table["flaw"]) == ["", "gives one class"]
    assert list(table["beats_chance"]) == [True, False]


def test_an_informed_decoder_below_the_largest_class_does_not_beat_chance_in_accuracy():
    trials = trials_of([session(160, 40)])
    predicted = {"A": knowing(0.5)(trials, np.random.default_rng(0))}
    assert judge(trials, predicted, score=0.75)["beats_chance"]["A"]
    assert not judge(trials, predicted, metric="accuracy", score=0.75)["beats_chance"]["A"]


def test_a_few_whole_blocks_are_no_evidence_however_many_trials_they_hold():
    trials = trials_of([session(100, 100, folds=2)])
    assert judge(trials, {"A": trials["label"]})["beats_chance"]["A"]
    assert not judge(trials, {"A": trials["label"]}, "blocks")["beats_chance"]["A"]


def test_roc_auc_is_tested_by_the_order_of_the_probabilities():
    trials = trials_of([session(20, 20)])
    trials = trials.assign(p_c1=np.linspace(0.1, 0.4, 40), p_c0=np.linspace(0.9, 0.6, 40))
    assert judge(trials, {"A": "c0"}, metric="roc_auc")["beats_chance"]["A"]
    assert not judge(trials, {"A": "c0"})["beats_chance"]["A"]


def test_one_class_is_found_if_it_differs_by_subject_and_has_a_few_exceptions():
    trials = pd.concat([trials_of([session(20, 20)], str(n)) for n in range(8)], ignore_index=True)
    stuck = ("c" + (trials["subject"].astype(int) % 2).astype(str)).mask(trials["trial"] == 0, "c1")
    predicted = {
        f"{n} stuck": stuck.where(trials["subject"] < str(n), trials["label"]) for n in (8, 7, 4)
    }
    assert list(judge(trials, predicted)["one_class"]) == [True, True, False]


def test_a_right_decoder_of_a_very_rare_class_does_not_give_one_class():
    trials = trials_of([session(197, 3, folds=5)])
    assert not judge(trials, {"A": trials["label"]})["one_class"]["A"]
