"""Letting a fold's stored model predict again, on test trials that were disturbed."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.rows import opened
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.fitting.estimator import seed_globally
from mieeg_bench.fitting.fold import check_code
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.disturbances import Disturbance
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model, own_types
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.prediction import fresh_copy, predict

_ROUNDING = 0.01  # of a probability. The model may have been tested on another device


@dataclass(frozen=True)
class RetestTask:
    """All that a worker needs to test the model of the fit `key` under some disturbances."""

    key: str
    spec: PipelineSpec
    code: tuple[str, str]  # as in `FoldTask`
    seed: int
    test: TrialSet  # as they were cut
    alignment: Alignment | None
    features: Features | None
    folder: RunFolder
    disturbances: dict[str, Disturbance]  # by the key under which the predictions are stored

    @property
    def paths(self) -> list[Path]:
        """Those that a worker must be able to reach."""
        return [self.folder.path, *self.test.files]

    def __call__(self, device: str) -> None:
        folder = self.folder
        if not folder.has_fold(self.key):  # the fit has failed, and says so itself
            return
        check_code(self.spec, self.code)
        record = folder.read_record(self.key).model_copy(update={"curves": {}, "candidates": []})
        if record.model_not_saved:
            raise InputError(
                "its model could not be saved, so it cannot predict again. Let its fitted state be "
                f"arrays, numbers and text. The cause: {record.model_not_saved}"
            )
        with one_quiet_thread():
            model, errors = self._model(self.spec.device(device)), {}
            for key, disturbance in self.disturbances.items():
                if folder.has_fold(key):
                    continue
                try:
                    predictions = self._predict(model, disturbance)
                except Exception as error:  # such as the logarithm of a flat channel's power
                    errors[f"test.{disturbance.kind} {disturbance.amount:g}"] = error
                    continue
                with folder.new_fold(key) as fold:
                    folder.write_outcome(fold, record, predictions)
        if errors:
            cause = next(iter(errors.values()))
            raise RunError(f"it cannot predict at {', '.join(errors)}: {cause}") from cause

    def _model(self, device: str) -> Pipeline:
        """Return the stored model, if it repeats its own predictions. A user's class may not."""
        fold = self.folder.fold_path(self.key)
        try:
            model = load_model(fold, own_types(self.spec.build()), device)
        except (InputError, AttributeError, ImportError) as error:
            raise InputError(
                "its stored model holds a class that cannot be imported with its steps. Define "
                "that class at the top level of their module. The log of failures names it."
            ) from error
        stored, again = (
            table.sort_values(["subject", "trial"], ignore_index=True)
            for table in (self.folder.read_predictions(fold), self._predict(model, None))
        )
        change = (again.filter(regex="^p_") - stored.filter(regex="^p_")).abs().max(axis=None)
        if np.isnan(change):  # it gives classes only
            change = (again["predicted"] != stored["predicted"]).any()
        if change > _ROUNDING:
            raise InputError(
                "its stored model does not repeat its predictions on the unchanged test trials, so "
                "a difference would mean nothing. Keep all that it learns in its attributes, and "
                "let it predict without chance."
            )
        return model

    def _predict(self, model: Pipeline, disturbance: Disturbance | None) -> pd.DataFrame:
        """Disturb each subject's whole sessions, since an alignment also sees untested trials."""
        seed_globally(self.seed)
        model, tables = fresh_copy(model) or model, []
        for trials in self.test.each("subject"):
            if disturbance:
                (number,) = np.unique(trials.places[:, 0])
                subject, values = trials.table["subject"][0], opened(trials.arrays[number])
                arrays = list(trials.arrays)
                arrays[number] = disturbance(np.asarray(values), trials.info, subject)
                trials = replace(trials, arrays=tuple(arrays))
            if self.alignment:
                with warnings.catch_warnings():
                    # Where an electrode is lost, rounding exceeds the tolerance of the mean.
                    warnings.filterwarnings("ignore", "Convergence not reached")
                    trials = self.alignment.apply(trials)
            tables.append(predict(model, trials.with_features(self.features), self.spec.handover))
        return pd.concat(tables, ignore_index=True)
