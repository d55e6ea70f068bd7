"""What a fitted pipeline predicts."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TRIAL_COLUMNS, TrialSet
from mieeg_bench.core.trials import Trials
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.domains import asked_for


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
            values = _call(step.transform, values, table)
    return values


def _call(method: Any, values: Any, table: pd.DataFrame | None) -> Any:
    return method(values, **{} if table is None else asked_for(method, table))


def predict(pipeline: Pipeline, trials: TrialSet) -> pd.DataFrame:
    """Return the trials' table with `predicted`, and `p_<class>` that are NaN if it gives none."""
    values, last = transformed(pipeline, as_input(pipeline, trials), trials.table), pipeline[-1]
    classes = trials.classes
    probabilities = np.full((len(trials), len(classes)), np.nan)
    if hasattr(last, "predict_proba"):
        probabilities[:] = 0
        # pyRiemann's transfer methods give the classes back as text.
        probabilities[:, np.asarray(last.classes_, int)] = _call(
            last.predict_proba, values, trials.table
        )
        if np.isnan(probabilities).any():
            raise FloatingPointError("The pipeline gave NaN for a probability.")
    chosen = (
        probabilities.argmax(1)
        if network_of(pipeline)
        else np.asarray(_call(last.predict, values, trials.table), int)
    )
    table = trials.table[TRIAL_COLUMNS].infer_objects().assign(predicted=np.array(classes)[chosen])
    table[[f"p_{name}" for name in classes]] = probabilities
    return table
