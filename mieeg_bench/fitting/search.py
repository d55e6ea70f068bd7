"""Choosing a pipeline's settings on a fold's training trials. Optuna is an extra, imported late."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mieeg_bench.core.clock import working_seconds
from mieeg_bench.core.files import PARTIAL, read_sealed, write_sealed
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import FoldRows
from mieeg_bench.fitting.estimator import fit_pipeline, has_unequal_classes, is_machine_fault
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.spaces import (
    Space,
    Values,
    count_candidates,
    current_settings,
    with_settings,
)
from mieeg_bench.training.prediction import predict

_JOURNAL = TypeAdapter(list[CandidateRecord])
_BEFORE_TPE = 5  # Optuna's own 10 would leave half of the default budget to chance
_MOST_DRAWS = 10_000
_FAILED = -1.0  # below any accuracy, so that TPE keeps away


def choose_settings(
    spec: PipelineSpec, train: TrialSet, seed: int, device: str, journal: Path | None
) -> tuple[PipelineSpec, list[CandidateRecord]]:
    """Return the spec with the best candidate's settings and no search, and all candidates.

    The first candidate is the spec itself, and of equally good ones the earliest wins. A search
    goes on from the candidates in the file `journal`, and keeps it current.
    """
    if spec.search is None:
        return spec, []
    _, folds = inner_folds(train.table, spec.search.folds)
    first = {key: value for key, value in current_settings(spec).items() if key in spec.space}
    unchanged = with_settings(spec, {})

    tried: list[CandidateRecord] = []
    if journal is not None:
        journal.parent.mkdir(parents=True, exist_ok=True)
        tried = _JOURNAL.validate_json(read_sealed(journal) or b"[]")
    for _ in range(len(tried), count_candidates(spec)):
        settings = draw_candidate(spec.space, tried, seed) if tried else first
        score, error, start = None, None, working_seconds()
        try:
            candidate = with_settings(spec, settings) if tried else unchanged
            with _prepared(candidate, train, journal) as prepared:
                score = _accuracy(candidate, prepared, folds, seed, device)
        except Exception as failure:
            if is_machine_fault(failure):
                raise
            error = f"{type(failure).__name__}: {failure}"
        seconds = working_seconds() - start
        tried.append(CandidateRecord(settings=settings, score=score, seconds=seconds, error=error))
        if journal is not None:
            write_sealed(journal, _JOURNAL.dump_json(tried))

    best = max(tried, key=_score)
    if best.score is None:
        if journal is not None:  # so that running again tries again
            journal.unlink()
        raise InputError(
            f"All {len(tried)} candidates of the search failed. "
            f"The pipeline's own settings gave {best.error}"
        )
    best.chosen = True
    return unchanged if best is tried[0] else with_settings(spec, best.settings), tried


def _accuracy(
    spec: PipelineSpec, train: TrialSet, folds: list[FoldRows], seed: int, device: str
) -> float:
    """Return the accuracy on the held-out trials, or the balanced one for unequal classes."""
    hits = []
    for fit_rows, held_rows in folds:
        pipeline = fit_pipeline(spec, train.take(fit_rows), seed, device)
        held = predict(pipeline, train.take(held_rows), spec.handover)
        hits.append((held["predicted"] == held["label"]).set_axis(held["label"]))
    right = pd.concat(hits)
    return float((right.groupby(level=0).mean() if has_unequal_classes(train) else right).mean())


@contextmanager
def _prepared(spec: PipelineSpec, train: TrialSet, journal: Path | None) -> Iterator[TrialSet]:
    """Yield the trials with the candidate's features, so that its inner folds share them.

    They are files, which need no memory. The cache would grow by a copy with each candidate.
    """
    features = spec.features(train.info, len(train.classes)) if spec.is_plain_network else None
    if features is None:
        yield train
        return
    # A run folder removes what a killed worker leaves under this prefix.
    with TemporaryDirectory(prefix=PARTIAL, dir=journal and journal.parent) as folder:
        arrays, places = [], np.empty_like(train.places)
        for number, rows in enumerate(train.table.groupby("subject", sort=False).indices.values()):
            arrays.append(Path(folder, f"{number}.npy"))
            np.save(arrays[-1], train.take(rows).with_features(features).load(np.float32))
            places[rows, 0], places[rows, 1] = number, np.arange(len(rows))
        info = replace(train.info, features=features)
        yield replace(train, info=info, arrays=tuple(arrays), places=places)


def draw_candidate(space: Space, tried: list[CandidateRecord], seed: int) -> dict[str, Any]:
    """Return untried settings. They depend on the arguments alone, so resuming needs no more."""
    import optuna

    distributions = {key: _distribution(values) for key, values in space.items()}
    seed = int(np.random.SeedSequence([seed, len(tried)]).generate_state(1)[0])
    tpe = optuna.samplers.TPESampler(n_startup_trials=_BEFORE_TPE, seed=seed)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=tpe)
    optuna.logging.set_verbosity(verbosity)
    for candidate in tried:
        point = {key: _nearest(values, candidate.settings[key]) for key, values in space.items()}
        if None not in point.values():
            value = _score(candidate)
            study.add_trial(
                optuna.create_trial(params=point, distributions=distributions, value=value)
            )
    chance = optuna.samplers.RandomSampler(seed)
    for _ in range(_MOST_DRAWS):
        drawn = study.ask(distributions).params
        settings = {
            key: values[drawn[key]] if isinstance(values, list) else drawn[key]
            for key, values in space.items()
        }
        if all(settings != candidate.settings for candidate in tried):
            break
        study.sampler = chance  # among few choices, TPE would return to its favourite for ever
    return settings


def _score(candidate: CandidateRecord) -> float:
    return _FAILED if candidate.score is None else candidate.score


def _distribution(values: Values) -> Any:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(values, list):  # by position, since Optuna takes no list as a choice
        return CategoricalDistribution(range(len(values)))
    return (IntDistribution if isinstance(values["low"], int) else FloatDistribution)(**values)


def _nearest(values: Values, value: Any) -> float | None:
    """Place a value for the sampler. A pipeline's own may lie outside the space."""
    if isinstance(values, list):
        return values.index(value) if value in values else None
    value = value or 0  # no weight decay is null
    if not isinstance(value, int | float):
        return None
    return type(values["low"])(min(max(value, values["low"]), values["high"]))
