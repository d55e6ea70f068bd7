"""Adapting a fold's model to a test subject's first trials, and testing it on the later ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.estimator import fit_pipeline, is_machine_fault
from mieeg_bench.signal.commands import votes
from mieeg_bench.splits.calibration import first_and_later
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training.domains import takes_domains
from mieeg_bench.training.fine_tuning import fine_tuned
from mieeg_bench.training.prediction import as_input, network_of, predict, transformed

_INNER_FOLDS, _MOST_REHEARSED = 3, 8  # people in each
_FEWEST_OF_A_CLASS = 2


@dataclass
class Calibrator:
    """Each `n` starts from `pipeline`, which is left as it is."""

    settings: Calibration
    spec: PipelineSpec
    pipeline: Pipeline
    train: TrialSet
    seed: int
    device: str
    own_weights: dict[int, float] = field(default_factory=dict)

    def calibrate(self, test: TrialSet) -> pd.DataFrame:
        """Return a row for each `n` and later trial."""
        if network_of(self.pipeline) is None and not takes_domains(self.pipeline):
            self.own_weights = self._choose_weights()
        frames = []
        for first, later in first_and_later(test.table, max(self.settings.trials)):
            before = predict(self.pipeline, tested := test.take(later), self.spec.handover)
            for n in self.settings.trials:
                frame = self._adapted(test.take(first[:n]), tested, before) if n else before.copy()
                frame.insert(frame.columns.get_loc("predicted"), "n", n)
                frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def _adapted(self, labelled: TrialSet, tested: TrialSet, before: pd.DataFrame) -> pd.DataFrame:
        if network := network_of(self.pipeline):
            values = transformed(self.pipeline, as_input(self.pipeline, labelled), labelled.table)
            *earlier, (name, _) = self.pipeline.steps
            tuned = fine_tuned(network, values, labelled.y, self.settings.epochs)
            return predict(Pipeline([*earlier, (name, tuned)]), tested, self.spec.handover)
        if not self.own_weights:  # a transfer method weighs the trials itself
            return predict(
                self._fit(TrialSet.concat([self.train, labelled])), tested, self.spec.handover
            )
        if (personal := self._personal(labelled, tested)) is None:
            return before.copy()
        weight, columns = self.own_weights[len(labelled)], [f"p_{name}" for name in tested.classes]
        mixed = (1 - weight) * votes(before, tested.classes) + weight * personal
        frame = before.assign(predicted=np.array(tested.classes)[mixed.argmax(1)])
        frame[columns] = frame[columns].where(frame[columns].isna(), mixed)
        return frame

    def _fit(self, trials: TrialSet) -> Pipeline:
        return fit_pipeline(self.spec, trials, self.seed, self.device)

    def _personal(self, labelled: TrialSet, tested: TrialSet) -> np.ndarray | None:
        """Return the probabilities of a model of these trials alone, unless they are too few."""
        if np.bincount(labelled.y, minlength=len(labelled.classes)).min() < _FEWEST_OF_A_CLASS:
            return None
        try:
            return votes(predict(self._fit(labelled), tested, self.spec.handover), tested.classes)
        except (ValueError, ArithmeticError) as error:
            if is_machine_fault(error):
                raise
            return None

    def _choose_weights(self) -> dict[int, float]:
        """Find the mixture with the least squared error on training people who act as new ones."""
        counts = self.settings.trials[1:]
        sums = {n: np.zeros(2) for n in counts}
        for labelled, shared in self._rehearsals():
            for n in counts:
                first = np.arange(min(n, len(labelled) // 2))
                later = labelled.take(np.arange(len(first), len(labelled)))
                if (personal := self._personal(labelled.take(first), later)) is not None:
                    change = personal - shared[len(first) :]
                    error = np.eye(len(labelled.classes))[later.y] - shared[len(first) :]
                    balance = 1 / np.bincount(later.y)[later.y]
                    sums[n] += balance @ (change * error).sum(1), balance @ (change**2).sum(1)
        # With nobody to rehearse on, the trials weigh as they would among the training trials.
        return {
            n: float(np.clip(gain / size, 0, 1)) if size else n / (n + len(self.train))
            for n, (gain, size) in sums.items()
        }

    def _rehearsals(self) -> Iterator[tuple[TrialSet, np.ndarray]]:
        """Yield a training person's trials, and the probabilities of a model of other people."""
        try:
            unit, folds = inner_folds(self.train.table, _INNER_FOLDS)
        except InputError:
            return
        for fitted, held in folds if unit == "subjects" else ():
            model = self._fit(self.train.take(fitted))
            for labelled in list(self.train.take(held).each("subject"))[:_MOST_REHEARSED]:
                predicted = predict(model, labelled, self.spec.handover)
                yield labelled, votes(predicted, labelled.classes)
