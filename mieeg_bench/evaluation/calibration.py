"""Adapting a fold's model to a test subject's first trials, and testing it on the later ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.fitting import Side, fit_pipeline, predict
from mieeg_bench.evaluation.leaks import SharedSignal
from mieeg_bench.evaluation.within import Split
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.fine_tuning import fine_tune


def check_calibration(settings: Calibration, shared: SharedSignal, folds: list[Split]) -> None:
    """Refuse before any training."""
    table = shared.trials
    if (most := max(settings.trials)) == 0:
        raise InputError("`trials` needs a number above 0, such as [5, 10, 20].")
    splits = [
        (test[first], test[later])
        for _, test in folds
        for first, later in _first_and_later(table.iloc[test], most)
    ]
    first, later = min(splits, key=lambda split: len(split[0]) + len(split[1]))
    if len(later) == 0:
        raise InputError(
            f"subject {table['subject'].iloc[first[0]]} has {len(first)} test trials, so none "
            f"would be left after the first {most}. Keep `trials` below {len(first)}, or leave "
            "the subject out."
        )
    shared.check(splits, "let the largest of `trials` end a run")


def check_outputs(settings: Calibration, table: pd.DataFrame, folds: list[Split]) -> None:
    """A network can be fine-tuned only on the classes that it was trained on."""
    most = max(settings.trials)
    for train, test in folds:
        for first, _ in _first_and_later(table.iloc[test], most):
            own = table.iloc[test[first]]
            new = own[~own["label"].isin(table["label"].iloc[train])]
            if len(new):
                subject, label = new[["subject", "label"]].iloc[0]
                raise InputError(
                    f'subject {subject} has "{label}" among its first {most} trials, but its fold '
                    "trains on no such trial, so a network has no output for it. Leave the class "
                    "out of `trials.classes`, or train on subjects who have it."
                )


def calibrate(
    settings: Calibration,
    recipe: Recipe,
    pipeline: Pipeline,
    train: Side,
    test: Side,
    classes: list[str],
    seed: int,
    device: str,
) -> pd.DataFrame:
    """Return a row for each `n` and later trial. Each `n` starts from `pipeline`, left as it is."""

    def adapted_to(own: Side) -> Pipeline:
        if isinstance(pipeline[-1], NetworkClassifier):
            return _fine_tuned(pipeline, recipe, own, classes, settings.epochs)
        table, files = pd.concat([train.table, own.table]), train.files | own.files
        return fit_pipeline(recipe, replace(train, table=table, files=files), classes, seed, device)

    frames = []
    for first, later in _first_and_later(test.table, max(settings.trials)):
        tested = test.take(later)
        for n in settings.trials:
            model = adapted_to(test.take(first[:n])) if n else pipeline
            predicted, probabilities = predict(model, tested.trials_for(recipe), len(classes))
            frame = tested.table.assign(n=n, predicted=np.array(classes)[predicted])
            frame[[f"p_{name}" for name in classes]] = probabilities
            frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _first_and_later(table: pd.DataFrame, most: int) -> Iterator[Split]:
    """Yield the positions of each subject's first and later trials, in the order of recording."""
    for rows in table.groupby("subject", sort=False).indices.values():
        in_order = rows[table["trial"].to_numpy()[rows].argsort()]
        yield in_order[:most], in_order[most:]


def _fine_tuned(
    pipeline: Pipeline, recipe: Recipe, own: Side, classes: list[str], epochs: int
) -> Pipeline:
    *earlier, (name, network) = pipeline.steps
    trials = own.trials_for(recipe)
    if earlier:
        trials = pipeline[:-1].transform(trials)
    y = np.searchsorted(classes, own.table["label"])
    return Pipeline([*earlier, (name, fine_tune(network, trials, y, epochs))])
