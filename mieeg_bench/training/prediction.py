"""What a fitted pipeline predicts."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials, with_features
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.domains import call_with_domains, steps_of, transform_step

_WINDOWS_AT_ONCE = 1000
_NOBODY = pd.DataFrame()  # the table of trials of which nothing is known


def network_of(pipeline: Pipeline) -> NetworkClassifier | None:
    """Return the last step, if that is our classifier."""
    return pipeline[-1] if isinstance(pipeline[-1], NetworkClassifier) else None


def as_input(pipeline: Pipeline, trials: TrialSet) -> TrialSet | Trials:
    """Our classifier reads its batches from the files. Any other step needs an array."""
    return trials if len(pipeline) == 1 and network_of(pipeline) else trials.load()


def transformed(pipeline: Pipeline, values: Any, table: pd.DataFrame = _NOBODY) -> Any:
    """Apply all steps but the last. A slice of the pipeline would refuse a stateless step."""
    for step in steps_of(pipeline)[:-1]:
        values = transform_step(step, values, table)
    return values


def decode(pipeline: Pipeline, trial: Trials, features: Features | None) -> np.ndarray:
    """Go from a plain trial to probabilities, or to a class if there are none, without delay."""
    trial = with_features(trial, features)
    if network := network_of(pipeline):
        return network.decode(transformed(pipeline, trial))
    return getattr(pipeline, "predict_proba", pipeline.predict)(trial)


def decide(
    pipeline: Pipeline, values: Any, n_classes: int, table: pd.DataFrame = _NOBODY
) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's class by its position, and its probabilities or else NaN."""
    values, last = transformed(pipeline, values, table), pipeline[-1]
    probabilities = np.full((len(values), n_classes), np.nan)
    if hasattr(last, "predict_proba"):
        probabilities[:] = 0
        # pyRiemann's transfer methods give the classes back as text.
        known = np.asarray(last.classes_, int)
        probabilities[:, known] = call_with_domains(last.predict_proba, table, values)
        if np.isnan(probabilities).any():
            raise FloatingPointError("The pipeline gave NaN for a probability.")
    if network_of(pipeline):
        return probabilities.argmax(1), probabilities
    return np.asarray(call_with_domains(last.predict, table, values), int), probabilities


def decide_all(pipeline: Pipeline, trials: TrialSet) -> tuple[np.ndarray, np.ndarray]:
    """Load the trials and `decide` on them. Windows are too many to hold at once."""
    n_parts = 1 + len(trials) // _WINDOWS_AT_ONCE if trials.are_windows else 1
    parts = map(trials.take, np.array_split(np.arange(len(trials)), n_parts))
    decided = (
        decide(pipeline, as_input(pipeline, part), len(trials.classes), part.table)
        for part in parts
    )
    chosen, probabilities = map(np.concatenate, zip(*decided, strict=True))
    return chosen, probabilities


def predict(pipeline: Pipeline, trials: TrialSet) -> pd.DataFrame:
    """Return the trials' table with `predicted` and `p_<class>`."""
    classes, (chosen, probabilities) = trials.classes, decide_all(pipeline, trials)
    table = trials.table[trials.columns].infer_objects().assign(predicted=np.array(classes)[chosen])
    table[[f"p_{name}" for name in classes]] = probabilities
    return table
