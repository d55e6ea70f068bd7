"""What a fitted pipeline predicts."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Trials
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.domains import asked_for, transform_step

_WINDOWS_AT_ONCE = 1000


def network_of(pipeline: Pipeline) -> NetworkClassifier | None:
    """Return the last step, if that is our classifier."""
    return pipeline[-1] if isinstance(pipeline[-1], NetworkClassifier) else None


def as_input(pipeline: Pipeline, trials: TrialSet) -> TrialSet | Trials:
    """Our classifier reads its batches from the files. Any other step needs an array."""
    return trials if len(pipeline) == 1 and network_of(pipeline) else trials.load()


def transformed(pipeline: Pipeline, values: Any, table: pd.DataFrame | None = None) -> Any:
    """Apply all steps but the last. A slice of the pipeline would refuse a stateless step."""
    for _, step in pipeline.steps[:-1]:
        if step not in (None, "passthrough"):
            values = (
                step.transform(values) if table is None else transform_step(step, values, table)
            )
    return values


def _call(method: Any, values: Any, table: pd.DataFrame | None) -> Any:
    return method(values, **{} if table is None else asked_for(method, table))


def decide(
    pipeline: Pipeline, values: Any, n_classes: int, table: pd.DataFrame | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's class by its position, and its probabilities or else NaN."""
    values, last = transformed(pipeline, values, table), pipeline[-1]
    probabilities = np.full((len(values), n_classes), np.nan)
    if hasattr(last, "predict_proba"):
        probabilities[:] = 0
        # pyRiemann's transfer methods give the classes back as text.
        probabilities[:, np.asarray(last.classes_, int)] = _call(last.predict_proba, values, table)
        if np.isnan(probabilities).any():
            raise FloatingPointError("The pipeline gave NaN for a probability.")
    if network_of(pipeline):
        return probabilities.argmax(1), probabilities
    return np.asarray(_call(last.predict, values, table), int), probabilities


def decide_all(pipeline: Pipeline, trials: TrialSet) -> tuple[np.ndarray, np.ndarray]:
    """Load the trials and `decide` on them."""
    classes, parts = trials.classes, [trials]
    if trials.are_windows:  # which are too many to hold at once
        cuts = np.array_split(np.arange(len(trials)), 1 + len(trials) // _WINDOWS_AT_ONCE)
        parts = list(map(trials.take, cuts))
    decided = (decide(pipeline, as_input(pipeline, own), len(classes), own.table) for own in parts)
    chosen, probabilities = map(np.concatenate, zip(*decided, strict=True))
    return chosen, probabilities


def predict(pipeline: Pipeline, trials: TrialSet) -> pd.DataFrame:
    """Return the trials' table with `predicted` and `p_<class>`."""
    classes, (chosen, probabilities) = trials.classes, decide_all(pipeline, trials)
    table = trials.table[trials.columns].infer_objects().assign(predicted=np.array(classes)[chosen])
    table[[f"p_{name}" for name in classes]] = probabilities
    return table
