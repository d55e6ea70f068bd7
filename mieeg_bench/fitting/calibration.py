"""Adapting a model to a new person's first labelled trials, and testing it on the later ones.

The shared model's probabilities are mixed with those of a personal model. `rehearse` chooses how,
on training people. `personal_model` and `personal_weight` then need no training trial.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
import torch
from scipy.stats import sem
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline

from mieeg_bench.core.inputs import Input
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.estimator import fit_pipeline, is_machine_fault
from mieeg_bench.splits.calibration import first_and_later
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.windows import for_training
from mieeg_bench.store.records import CalibrationRule
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training.domains import takes_domains
from mieeg_bench.training.fine_tuning import TUNINGS, fine_tuned
from mieeg_bench.training.prediction import (
    Decisions,
    as_input,
    as_table,
    decide_all,
    fresh_copy,
    mixed,
    network_of,
    transformed,
    votes_in,
)

# How many of a person's trials a faultless shared model may be worth. The range is narrow, since a
# rehearsal is noisy, and its people resemble each other more than another lab's person does.
WORTHS = (20, 40, 80, 160)
_UNREHEARSED_WORTH = 40
_ASSUMED_RIGHT = 10  # trials, so that a few unlucky ones do not discredit the shared model
FEWEST_OF_A_CLASS = 2
_INNER_FOLDS, _MOST_REHEARSED = 3, 8  # people in each
_MOST_LABELLED, _MOST_TESTED = 40, 200  # trials of a rehearsed person
_FEWEST_TO_COMPARE = 3  # people
_MARGIN = 0.02  # in squared error


@dataclass
class Calibrator:
    """Calibrates a fold's model. Each `n` starts from `pipeline`, which is left as it is."""

    settings: Calibration
    spec: PipelineSpec
    pipeline: Pipeline
    train: TrialSet
    seed: int
    device: str
    rule: CalibrationRule | None = None  # a transfer method has none: it weighs the trials itself

    def calibrate(self, test: TrialSet) -> pd.DataFrame:
        """Return a row for each `n` and later trial. It rehearses first, unless it has a rule."""
        if self.rule is None and not is_transfer_method(self.pipeline):
            epochs = self.settings.epochs
            self.rule = rehearse(self.spec, self.train, epochs, self.seed, self.device)
        frames = []
        for first, later in first_and_later(test.table, max(self.settings.trials)):
            tested = test.take(later)
            shared = adapted_without_labels(self.pipeline, tested)
            before = decide_all(shared, tested, self.spec.handover)
            for n in self.settings.trials:
                labelled = test.take(first[:n])
                after = self._calibrated(shared, labelled, tested, before) if n else before
                frame = as_table(tested, after)
                frame.insert(frame.columns.get_loc("predicted"), "n", n)
                frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def _calibrated(
        self, shared: Pipeline, labelled: TrialSet, tested: TrialSet, before: Decisions
    ) -> Decisions:
        spec, seed, device = self.spec, self.seed, self.device
        if self.rule is None:
            refitted = fit_pipeline(spec, TrialSet.concat([self.train, labelled]), seed, device)
            return decide_all(refitted, tested, spec.handover)
        personal = personal_decisions(spec, shared, labelled, tested, self.rule, seed, device)
        if personal is None:  # the trials may be too few for a weight, too
            return before
        return mixed_in(before, personal, weight_for(spec, shared, labelled, self.rule))


def is_transfer_method(pipeline: Pipeline) -> bool:
    """Tell whether it is calibrated by a new fit, on the training trials and the person's."""
    return network_of(pipeline) is None and takes_domains(pipeline)


def mixed_in(before: Decisions, personal: Decisions | None, weight: float) -> Decisions:
    """Mix a personal model's decisions, if there is one, into the shared model's `before`."""
    return before if personal is None else mixed([(1 - weight, before), (weight, personal)])


def personal_model(
    spec: PipelineSpec,
    shared: Pipeline,
    labelled: TrialSet,
    rule: CalibrationRule,
    seed: int,
    device: str,
) -> Pipeline:
    """Return a fine-tuned copy of a network, or any other pipeline fitted to these trials alone."""
    network = network_of(shared)
    if network is None:
        return fit_pipeline(spec, labelled, seed, device)
    labelled = for_training(labelled)
    values = _network_input(shared, labelled)
    tuned = fine_tuned(network, values, labelled.y, rule.epochs, rule.tuning or TUNINGS[0])
    return _ending_in(shared, tuned)


def weight_for(
    spec: PipelineSpec,
    shared: Pipeline,
    labelled: TrialSet,
    rule: CalibrationRule,
    known: Decisions | None = None,
) -> float:
    """Return the `personal_weight` after these trials. All windows of a cue count as one.

    `known` saves predicting them again.
    """
    votes = _votes(spec, shared, labelled) if known is None else votes_in(known)
    n_cues = len(labelled.kind.cues(labelled.table))
    return personal_weight(rule.worth, labelled.y, votes, n_cues)


def personal_weight(worth: float, y: np.ndarray, shared: np.ndarray, n: int = 0) -> float:
    """Return the personal model's share of the mixture: n / (n + worth · skill).

    `y` holds the classes of the labelled trials, which are n unless that is given. `shared` has the
    shared model's probabilities for them. Its skill is its balanced accuracy there, from 0 at
    chance to 1.
    """
    n = n or len(y)
    score = balanced_accuracy_score(y, shared.argmax(1), adjusted=True)
    skill = max(0, n * score + _ASSUMED_RIGHT) / (n + _ASSUMED_RIGHT)
    return float(n / (n + worth * skill))


def rehearse(
    spec: PipelineSpec, train: TrialSet, epochs: int, seed: int, device: str
) -> CalibrationRule:
    """Choose the rule with the least squared error on training people who act as new ones.

    It serves any number of labelled trials.
    """
    rules = unrehearsed_rules(spec, epochs)
    errors: list[list[list[float]]] = []  # (people, tunings, worths)
    for model, labelled, tested in _rehearsals(spec, train, seed, device):
        shared = adapted_without_labels(model, tested)
        before, on_labelled = _votes(spec, shared, tested), _votes(spec, shared, labelled)
        weights = [personal_weight(worth, labelled.y, on_labelled) for worth in WORTHS]
        errors.append([])
        for rule in rules:
            personal = personal_decisions(spec, shared, labelled, tested, rule, seed, device)
            change = 0 if personal is None else votes_in(personal) - before
            errors[-1].append([_squared_error(tested.y, before + w * change) for w in weights])
    if not errors:
        return rules[0]
    tuning, worth = _best(np.array(errors))
    return rules[tuning].model_copy(update={"worth": WORTHS[worth], "n_rehearsed": len(errors)})


def unrehearsed_rules(spec: PipelineSpec, epochs: int) -> list[CalibrationRule]:
    """Return a rule for each tuning. The first serves where nothing can be rehearsed."""
    return [
        CalibrationRule(worth=_UNREHEARSED_WORTH, tuning=tuning, epochs=epochs)
        for tuning in (TUNINGS if spec.network else [None])
    ]


def _best(errors: np.ndarray) -> tuple[int, int]:
    """Return the positions of the tuning and of its worth, from (people, tunings, worths).

    The first tuning learns most from a person who is unlike the others, which these people cannot
    show. So another must beat it by a margin, beyond a standard error.
    """
    worths = errors.mean(0).argmin(1)
    at_best = errors[:, np.arange(len(worths)), worths]
    gains, tuning = at_best[:, :1] - at_best, 0
    if len(errors) >= _FEWEST_TO_COMPARE:
        leads = gains.mean(0) - sem(gains)
        if leads.max() > _MARGIN:
            tuning = int(leads.argmax())
    return tuning, int(worths[tuning])


def _rehearsals(
    spec: PipelineSpec, train: TrialSet, seed: int, device: str
) -> Iterator[tuple[Pipeline, TrialSet, TrialSet]]:
    """Yield a model of other people, and a training person's first and later trials.

    A network is trained only once, without half of the people or eight of them. Sliding windows
    are not rehearsed.
    """
    if train.are_windows:
        return
    n_groups = ceil(train.table["person"].nunique() / _MOST_REHEARSED)
    try:
        unit, folds = inner_folds(train.table, max(n_groups, 2 if spec.network else _INNER_FOLDS))
    except InputError:
        return
    if unit != "subjects":
        return
    for fitted, held in folds[: 1 if spec.network else _INNER_FOLDS]:
        model = fit_pipeline(spec, train.take(fitted), seed, device)
        network = network_of(model)
        if network and network.trains_with_target:
            network.access_ = "none"  # or each person would cost a training
        for person in list(train.take(held).each("dataset", "subject"))[:_MOST_REHEARSED]:
            ((first, later),) = first_and_later(person.table, min(len(person) // 2, _MOST_LABELLED))
            if are_enough(model, person.take(first)):
                yield model, person.take(first), person.take(later[:_MOST_TESTED])


def personal_decisions(
    spec: PipelineSpec,
    shared: Pipeline,
    labelled: TrialSet,
    tested: TrialSet,
    rule: CalibrationRule,
    seed: int,
    device: str,
) -> Decisions | None:
    """Return the personal model's decisions, unless the labelled trials are too few for one."""
    if not are_enough(shared, labelled):
        return None
    # A network can only diverge on few trials. Other estimators refuse them in many ways.
    failure = torch.linalg.LinAlgError if network_of(shared) else ValueError
    try:
        personal = personal_model(spec, shared, labelled, rule, seed, device)
        return decide_all(personal, tested, spec.handover)
    except (failure, ArithmeticError) as error:
        if is_machine_fault(error):
            raise
        return None


def are_enough(shared: Pipeline, labelled: TrialSet) -> bool:
    """Tell whether the trials hold each class twice, and none for which a network has no output."""
    network = network_of(shared)
    classes, counts = np.unique(labelled.y, return_counts=True)
    wanted = network.classes_ if network else range(len(labelled.classes))
    return set(classes) == set(wanted) and counts.min() >= FEWEST_OF_A_CLASS


def adapted_without_labels(pipeline: Pipeline, trials: TrialSet) -> Pipeline:
    """Let a network adapt to a person's trials now. Later, that would undo the fine-tuning."""
    network = network_of(pipeline)
    if network is None or network.test_access != "unlabelled":
        return pipeline
    return _ending_in(pipeline, network.adapted_to(_network_input(pipeline, trials)))


def _network_input(pipeline: Pipeline, trials: TrialSet) -> Input:
    """Pass the trials through a copy of the earlier steps, which may learn from what they see."""
    return transformed(fresh_copy(pipeline) or pipeline, as_input(pipeline, trials), trials.table)


def _ending_in(pipeline: Pipeline, last: object) -> Pipeline:
    *earlier, (name, _) = pipeline.steps
    return Pipeline([*earlier, (name, last)])


def _votes(spec: PipelineSpec, pipeline: Pipeline, trials: TrialSet) -> np.ndarray:
    return votes_in(decide_all(pipeline, trials, spec.handover))


def _squared_error(y: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the Brier score, with every class weighing the same."""
    errors = ((np.eye(probabilities.shape[1])[y] - probabilities) ** 2).sum(1)
    return float(np.average(errors, weights=1 / np.bincount(y)[y]))
