"""What a fitted pipeline predicts, and which test trials it gets to see for that."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from pickle import PicklingError
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.pipeline import Pipeline

from mieeg_bench.core.access import Access, most_access
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials, with_features
from mieeg_bench.errors import AccessError
from mieeg_bench.signal.riemann import riemann_shortcuts
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.domains import call_with_domains, steps_of, transform_step

_WINDOWS_AT_ONCE = 1000
_NOBODY = pd.DataFrame()  # the table of trials of which nothing is known
# What a pipeline may know of a test trial. Even the name of its run can tell its class.
_UNLABELLED = ["dataset", "person", "subject", "session", "trial", "time", "is_target"]
_NO_COPY = (
    "Each tested person needs a fresh copy of a pipeline that changes as it predicts, and "
    "`copy.deepcopy` fails on this one. Give its step a `__deepcopy__` method."
)

Decisions = tuple[np.ndarray, np.ndarray]  # classes (trials,), and probabilities (trials, classes)


def network_of(pipeline: Pipeline) -> NetworkClassifier | None:
    """Return the last step, if that is our classifier."""
    return pipeline[-1] if isinstance(pipeline[-1], NetworkClassifier) else None


def as_input(pipeline: Pipeline, trials: TrialSet) -> TrialSet | Trials:
    """Our classifier reads its batches from the files. Any other step needs an array."""
    return trials if len(pipeline) == 1 and network_of(pipeline) else trials.load()


@riemann_shortcuts()
def transformed(pipeline: Pipeline, values: Any, table: pd.DataFrame = _NOBODY) -> Any:
    """Apply all steps but the last. A slice of the pipeline would refuse a stateless step."""
    for step in steps_of(pipeline)[:-1]:
        values = transform_step(step, values, table)
    return values


@riemann_shortcuts()
def decode(pipeline: Pipeline, trial: Trials, features: Features | None) -> np.ndarray:
    """Go from a plain trial to probabilities, or to a class if there are none, without delay."""
    trial = with_features(trial, features)
    if network := network_of(pipeline):
        return network.decode(transformed(pipeline, trial))
    return getattr(pipeline, "predict_proba", pipeline.predict)(trial)


def fresh_copy(pipeline: Pipeline) -> Pipeline | None:
    """Return a copy that shares nothing with the pipeline, or None if a step allows none."""
    try:
        with torch.random.fork_rng(devices=[]):  # copying a network builds it, which draws numbers
            return deepcopy(pipeline)
    except (TypeError, RuntimeError, AttributeError, PicklingError):
        return None


def decide(
    pipeline: Pipeline,
    values: Any,
    n_classes: int,
    table: pd.DataFrame = _NOBODY,
    twin: Any = None,
) -> Decisions:
    """Return each trial's class by its position, and its probabilities or else NaN.

    A last step that learns from what it predicts must not get a trial twice. So its copy, the
    `twin`, gives the classes.
    """
    values, last = transformed(pipeline, values, table), pipeline[-1]
    probabilities = np.full((len(values), n_classes), np.nan)
    if hasattr(last, "predict_proba"):
        probabilities[:] = 0
        # pyRiemann's transfer methods give the classes back as text.
        known = np.asarray(last.classes_, int)
        probabilities[:, known] = call_with_domains(last.predict_proba, table, values)
        if np.isnan(probabilities).any():
            raise FloatingPointError("The pipeline gave NaN for a probability.")
    if network_of(pipeline) or vars(type(last)).get("predicts_likeliest"):  # a subclass may not
        return probabilities.argmax(1), probabilities
    chooser = last if twin is None else twin
    return np.asarray(call_with_domains(chooser.predict, table, values), int), probabilities


class PersonalCopy:
    """A pipeline for one person. What it learns of them reaches nobody else."""

    def __init__(self, pipeline: Pipeline, access: Access, n_classes: int) -> None:
        copy = fresh_copy(pipeline)
        if copy is None and access == "causal":
            raise AccessError(_NO_COPY)
        self.is_copy, self._is_causal = copy is not None, access == "causal"
        self._pipeline, self._n_classes = copy or pipeline, n_classes
        self._twin = deepcopy(copy[-1]) if copy and not network_of(copy) else None

    def decide(self, values: Trials, table: pd.DataFrame = _NOBODY) -> Decisions:
        """Decide on the person's next trials, which are in time order."""
        pipeline, n_classes = self._pipeline, self._n_classes
        if not self._is_causal:
            return decide(pipeline, values, n_classes, table, self._twin)
        singles = [(values[row : row + 1], table[row : row + 1]) for row in range(len(values))]
        if _network_access(pipeline) != "causal":
            return _joined(decide(pipeline, x, n_classes, row, self._twin) for x, row in singles)
        # Our classifier goes through the trials in turn by itself, and keeps nothing after a call.
        parts = [transformed(pipeline, *single) for single in singles]
        joined = np.concatenate(parts)
        if info := getattr(parts[0], "info", None):
            joined = Trials(joined, info, values.subjects)
        return decide(pipeline[-1:], joined, n_classes)


def decide_all(pipeline: Pipeline, trials: TrialSet, access: Access = "none") -> Decisions:
    """Hand the trials over without their labels, as the access allows, and `decide` on them.

    Under "none" they go in one batch. Otherwise each person's go to a copy of their own, in time
    order: all in one call, or under "causal" one a call. The access is at least that which our
    classifier's adaptation needs.
    """
    access, n_classes = most_access(access, _network_access(pipeline)), len(trials.classes)
    if trials.info.centring:  # which needs whole sessions, and an array no longer knows them
        trials = trials.with_features(pipeline[-1].info_.features)
    unlabelled = replace(trials, table=trials.table.filter(_UNLABELLED), notes={})
    if access == "none":
        return _joined(
            decide(pipeline, as_input(pipeline, part), n_classes, part.table)
            for part in _in_parts(unlabelled)
        )

    def for_person(rows: np.ndarray) -> Decisions:
        person = unlabelled.take(rows)
        if len(pipeline) == 1 and _network_access(pipeline) != "none":  # it makes its own copy
            return decide(pipeline, person, n_classes)
        personal = PersonalCopy(pipeline, access, n_classes)
        copied.append(personal.is_copy)
        is_one_call = access != "causal" or _network_access(pipeline) == "causal"
        parts = [person] if is_one_call else _in_parts(person)
        return _joined(personal.decide(part.load(), part.table) for part in parts)

    copied: list[bool] = []
    people = list(_each_in_time_order(trials.table))
    decided = list(map(for_person, people))
    if not all(copied):  # then one pipeline served them all, and must have kept nothing
        again = for_person(people[0])
        if not np.allclose(np.c_[again], np.c_[decided[0]], atol=1e-6, equal_nan=True):
            raise AccessError(_NO_COPY)
    chosen, probabilities = _joined(decided)
    as_given = np.concatenate(people).argsort()
    return chosen[as_given], probabilities[as_given]


def predict(pipeline: Pipeline, trials: TrialSet, access: Access = "none") -> pd.DataFrame:
    """Return the trials' table with `predicted` and `p_<class>`.

    `access` is the `handover` of the pipeline's spec.
    """
    return as_table(trials, decide_all(pipeline, trials, access))


def as_table(trials: TrialSet, decisions: Decisions) -> pd.DataFrame:
    """Return the trials' table with these decisions, as `predict` does."""
    classes, (chosen, probabilities) = trials.classes, decisions
    table = trials.table[trials.columns].infer_objects().assign(predicted=np.array(classes)[chosen])
    table[[f"p_{name}" for name in classes]] = probabilities
    return table


def votes_in(decisions: Decisions) -> np.ndarray:
    """Return the probabilities, or 1 for the chosen class where there are none."""
    chosen, probabilities = decisions
    return np.where(np.isnan(probabilities), np.eye(probabilities.shape[1])[chosen], probabilities)


def mixed(parts: Sequence[tuple[float, Decisions]]) -> Decisions:
    """Join several pipelines' decisions by their shares. One alone keeps its own."""
    first = parts[0][1]
    if len(parts) == 1:
        return first
    votes = np.sum([share * votes_in(decisions) for share, decisions in parts], axis=0)
    return votes.argmax(1), np.where(np.isnan(first[1]), np.nan, votes)


def _network_access(pipeline: Pipeline) -> Access:
    network = network_of(pipeline)
    return network.test_access if network else "none"


def _in_parts(trials: TrialSet) -> Iterator[TrialSet]:
    """Windows are too many to hold at once."""
    n_parts = 1 + len(trials) // _WINDOWS_AT_ONCE if trials.are_windows else 1
    return map(trials.take, np.array_split(np.arange(len(trials)), n_parts))


def _each_in_time_order(table: pd.DataFrame) -> Iterator[np.ndarray]:
    for rows in table.groupby(["dataset", "subject"], sort=False).indices.values():
        yield rows[table["trial"].to_numpy()[rows].argsort(kind="stable")]


def _joined(parts: Iterable[Decisions]) -> Decisions:
    chosen, probabilities = map(np.concatenate, zip(*parts, strict=True))
    return chosen, probabilities
