"""Measure how often classifiers that were cross-validated on noise seem to beat chance."""

import numpy as np

from tests.labelled_runs import (
    fitted_to_noise,
    judge,
    predictions_of,
    rest_of_session,
    scores_of,
    session,
    trials_of,
)

CLASSIFIERS, JUDGED, FEATURES = 10_000, 500, 6
DESIGNS = {
    "20 to 20": [session(20, 20, folds=5)],
    "40 to 10": [session(40, 10, folds=5)],
    "32 to 8, and 8 to 32": [session(32, 8, folds=5), session(8, 32, folds=5)],
    "50 to 50, and 2 to 2": [session(50, 50, folds=2), session(2, 2, folds=2)],
    "four classes of 18": [session(18, 18, 18, 18, folds=5)],
}


def main() -> None:
    rng = np.random.default_rng(0)
    for name, design in DESIGNS.items():
        trials = trials_of(design)
        predicted = fitted_to_noise(trials, rest_of_session(trials), CLASSIFIERS, FEATURES, rng)
        predictions = predictions_of(trials, {"LDA": predicted[0]})
        metric = "balanced_accuracy" if predictions.chance.unequal else "accuracy"
        scores = scores_of(trials, predicted, metric)
        threshold = predictions.thresholds(metric)["1"]
        unraised = predictions.chance.thresholds(metric, mutual=False)["1"]
        verdicts = [
            judge(trials, {"LDA": own}, metric=metric, score=score)["beats_chance"]["LDA"]
            for own, score in zip(predicted[:JUDGED], scores, strict=False)
        ]
        print(
            f"{name}, {metric}: {(scores > threshold).mean():.1%} pass {threshold:.1%}, "
            f"{(scores > unraised).mean():.1%} pass the unraised {unraised:.1%}, "
            f"and {np.mean(verdicts):.1%} are said to beat chance"
        )


if __name__ == "__main__":
    main()
