"""Adapting a fold's model to a test subject's first trials, and testing it on the later ones."""

import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.evaluation.estimator import fit_pipeline
from mieeg_bench.splits.calibration import first_and_later
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training.fine_tuning import fine_tune
from mieeg_bench.training.prediction import as_input, network_of, predict, transformed


def calibrate(
    settings: Calibration,
    spec: PipelineSpec,
    pipeline: Pipeline,
    train: TrialSet,
    test: TrialSet,
    seed: int,
    device: str,
) -> pd.DataFrame:
    """Return a row for each `n` and later trial. Each `n` starts from `pipeline`, left as it is."""

    def adapted_to(own: TrialSet) -> Pipeline:
        if (network := network_of(pipeline)) is None:
            return fit_pipeline(spec, TrialSet.concat([train, own]), seed, device)
        values = transformed(pipeline, as_input(pipeline, own))
        *earlier, (name, _) = pipeline.steps
        return Pipeline([*earlier, (name, fine_tune(network, values, own.y, settings.epochs))])

    frames = []
    for first, later in first_and_later(test.table, max(settings.trials)):
        for n in settings.trials:
            model = adapted_to(test.take(first[:n])) if n else pipeline
            frames.append(frame := predict(model, test.take(later)))
            frame.insert(frame.columns.get_loc("predicted"), "n", n)
    return pd.concat(frames, ignore_index=True)
