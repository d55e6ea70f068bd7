"""Choosing a pipeline's settings on a fold's training trials alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mieeg_bench.clock import working_seconds
from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.candidates import draw_candidate
from mieeg_bench.evaluation.fitting import Side, fit_pipeline, is_machine_fault, predict
from mieeg_bench.evaluation.inner_folds import inner_folds
from mieeg_bench.evaluation.within import Split
from mieeg_bench.files import PARTIAL, read_sealed, write_sealed
from mieeg_bench.signal.trials import with_features
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.study.spaces import count_candidates, own_settings, with_settings
from mieeg_bench.training.augmentation import needs_plain_trials
from mieeg_bench.training.networks import build_network

_JOURNAL = TypeAdapter(list[CandidateRecord])


def choose_settings(
    recipe: Recipe, train: Side, classes: list[str], seed: int, device: str, journal: Path | None
) -> tuple[Recipe, list[CandidateRecord]]:
    """Return the recipe with the best candidate's settings and no search, and all candidates.

    The first candidate is the recipe itself, and of equally good ones the earliest wins. A search
    goes on from the candidates in the file `journal`, and keeps it current.
    """
    if recipe.search is None:
        return recipe, []
    _, folds = inner_folds(train.table, recipe.search.folds)
    own = {key: value for key, value in own_settings(recipe).items() if key in recipe.space}
    unchanged = with_settings(recipe, {})

    tried: list[CandidateRecord] = []
    if journal is not None:
        journal.parent.mkdir(parents=True, exist_ok=True)
        tried = _JOURNAL.validate_json(read_sealed(journal) or b"[]")
    for _ in range(len(tried), count_candidates(recipe)):
        settings = draw_candidate(recipe.space, tried, seed) if tried else own
        score, error, start = None, None, working_seconds()
        try:
            candidate = with_settings(recipe, settings) if tried else unchanged
            with _prepared(candidate, train, len(classes), journal) as side:
                score = _accuracy(candidate, side, folds, classes, seed, device)
        except Exception as failure:
            if is_machine_fault(failure):
                raise
            error = f"{type(failure).__name__}: {failure}"
        seconds = working_seconds() - start
        tried.append(CandidateRecord(settings=settings, score=score, seconds=seconds, error=error))
        if journal is not None:
            write_sealed(journal, _JOURNAL.dump_json(tried))

    best = max(tried, key=lambda record: -1 if record.score is None else record.score)
    if best.score is None:
        if journal is not None:  # so that running again tries again
            journal.unlink()
        raise InputError(
            f"All {len(tried)} candidates of the search failed. "
            f"The pipeline's own settings gave {best.error}"
        )
    best.chosen = True
    return unchanged if best is tried[0] else with_settings(recipe, best.settings), tried


def _accuracy(
    recipe: Recipe, train: Side, folds: list[Split], classes: list[str], seed: int, device: str
) -> float:
    """Return the accuracy on the held-out trials, or the balanced one for unequal classes."""
    hits = []
    for fit_rows, held_rows in folds:
        pipeline = fit_pipeline(recipe, train.take(fit_rows), classes, seed, device)
        held = train.take(held_rows)
        predicted, _ = predict(pipeline, held.trials_for(recipe), len(classes))
        labels = held.table["label"].to_numpy()
        hits.append(pd.Series(np.array(classes)[predicted] == labels, labels))
    right = pd.concat(hits)
    return float((right.groupby(level=0).mean() if train.unequal else right).mean())


@contextmanager
def _prepared(recipe: Recipe, train: Side, n_classes: int, journal: Path | None) -> Iterator[Side]:
    """Yield the trials with the candidate's features, so that its inner folds share them.

    They are files, which need no memory. The cache would grow by a copy with each candidate.
    """
    features: Any = None
    if recipe.is_plain_network and (settings := recipe.network):
        network = build_network(settings["network"], settings["model"], train.info, n_classes)
        features = network.features if hasattr(network, "features_type") else None
    if features is None or needs_plain_trials(recipe.augment, features):
        yield train
        return
    # A run folder removes what a killed worker leaves under this prefix.
    with TemporaryDirectory(prefix=PARTIAL, dir=journal and journal.parent) as folder:
        subjects, files = train.table.groupby("subject", sort=False), {}
        for number, (subject, rows) in enumerate(subjects.indices.items()):
            plain = train.take(rows).mapped().load(np.float32)
            files[subject] = Path(folder, f"{number}.npy")
            np.save(files[subject], np.asarray(with_features(plain, features)))
        table, info = train.table.assign(trial=subjects.cumcount()), train.info
        yield replace(train, table=table, files=files, info=replace(info, features=features))
