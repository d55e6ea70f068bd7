"""Linear classifiers that should fail, run on a study's own folds."""

from pathlib import Path

import mne
import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from mieeg_bench.datasets import data_folder
from mieeg_bench.evaluation.controls import features
from mieeg_bench.evaluation.controls.decoding import hits_under, permuted, shuffled
from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.store import ControlRecord
from mieeg_bench.store.chance import pooled_chance

_CONTROLS = ("eyes", "before_cue", "shuffled", "cue_response")
_PERMUTATIONS = 499
_SHUFFLES = 50


def run_controls(plan: Plan, data_dir: str | Path | None) -> list[ControlRecord]:
    with data_folder(data_dir), mne.use_log_level("error"), threadpool_limits(1):
        return [
            _attempt(name, dataset).model_copy(update={"n_controls": len(_CONTROLS)})
            for dataset in plan.datasets.values()
            for name in _CONTROLS
        ]


def _attempt(name: str, dataset: DatasetPlan) -> ControlRecord:
    try:
        if name == "shuffled":
            return _shuffled(dataset)
        return _against_permutations(name, dataset, getattr(features, name)(dataset))
    except (ValueError, MemoryError) as error:  # the report says so, and the pipelines still run
        reason = f"it failed ({type(error).__name__}: {error!s:.200})"
        return ControlRecord(control=name, dataset=dataset.source.dataset.code, sees=reason)


def _against_permutations(name: str, dataset: DatasetPlan, seen: features.Seen) -> ControlRecord:
    """Test by permutation, since cross-validated hits vary more than a binomial count does."""
    if seen.values is None:
        return ControlRecord(control=name, dataset=dataset.source.dataset.code, sees=seen.words)
    labels = permuted(dataset, _PERMUTATIONS)
    hits = hits_under(seen.values, dataset.folds, labels, labels)
    totals = np.nansum(hits, axis=0)
    return _record(name, dataset, seen.words, hits[:, 0], np.mean(totals >= totals[0]))


def _shuffled(dataset: DatasetPlan) -> ControlRecord:
    """Average many shuffles: a single one can point along the true classes by luck."""
    seen, labels = features.power(dataset), shuffled(dataset, _SHUFFLES)
    assert seen.values is not None
    hits = hits_under(seen.values, dataset.folds, labels[:, 1:], labels[:, :1]).mean(1)
    tested = ~np.isnan(hits)
    trials = dataset.table[tested]
    chance = trials["subject"].map(pooled_chance(trials)).mean()
    p = stats.binom.sf(round(np.nansum(hits)) - 1, tested.sum(), chance)
    return _record("shuffled", dataset, seen.words, hits, p)


def _record(
    name: str, dataset: DatasetPlan, sees: str, hits: np.ndarray, p: float
) -> ControlRecord:
    trials = dataset.table.assign(hit=hits).dropna(subset="hit")
    subjects = trials.groupby("subject", sort=False)["hit"].agg(accuracy="mean", n_trials="size")
    return ControlRecord(
        control=name,
        dataset=dataset.source.dataset.code,
        sees=sees,
        p=p if len(trials) else None,
        subjects=subjects.reset_index().to_dict("records"),
    )
