"""Linear classifiers that should fail, run on a study's own folds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from mieeg_bench.controls import features
from mieeg_bench.controls.decoding import hits_under, permuted, shuffled
from mieeg_bench.core.cache import cache_folder, load_json, save
from mieeg_bench.core.digests import digest
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.revisions import revision_digest
from mieeg_bench.datasets import data_folder
from mieeg_bench.loading.features import as_aligned
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.stats.chance import pooled_chance
from mieeg_bench.store import ControlRecord

CONTROLS = ("eyes", "before_cue", "shuffled", "cue_response")
_PERMUTATIONS = 499
_SHUFFLES = 50


@one_quiet_thread()
def run_control(
    name: str,
    dataset: SplitDataset,
    data_dir: str | Path | None,
    alignments: Sequence[Alignment | None] = (None,),
) -> ControlRecord:
    """Run one of `CONTROLS`. Its test is cached, under a key that covers what it sees.

    It looks at the trials under each of the `alignments`, whose files must be in the cache.
    """
    if name == "before_cue":  # it reads the recording, which nothing aligns
        alignments = [None]
    try:
        datasets = (replace(dataset, trials=as_aligned(dataset.trials, a)) for a in alignments)
        found = _most_significant([_findings(name, d, data_dir) for d in datasets], alignments)
    except (ValueError, MemoryError) as error:  # the report says so, and the pipelines still run
        found = {"sees": f"it failed ({type(error).__name__}: {error!s:.200})"}
    code = dataset.source.code
    record = ControlRecord(control=name, dataset=code, sees="", n_controls=len(CONTROLS))
    return record.model_copy(update=found)


def _most_significant(
    findings: list[dict[str, Any]], alignments: Sequence[Alignment | None]
) -> dict[str, Any]:
    """Choose among a control's findings under several alignments, with Bonferroni's correction."""
    if len(findings) == 1 or any(found.get("p") is None for found in findings):
        return findings[0]
    found, alignment = min(zip(findings, alignments, strict=True), key=lambda pair: pair[0]["p"])
    under = f"{alignment.method} alignment" if alignment else "no alignment"
    return found | {"p": min(1.0, len(findings) * found["p"]), "sees": f"{found['sees']} ({under})"}


def _findings(name: str, dataset: SplitDataset, data_dir: str | Path | None) -> dict[str, Any]:
    with data_folder(data_dir):
        evidence = getattr(features, "power" if name == "shuffled" else name)(dataset)
    if evidence.values is None:
        return {"sees": evidence.words}
    design = dataset.fold_keys(), dataset.split, dataset.source.facts.order
    key = digest(name, evidence.values, *design, revision_digest(["controls"]))
    path = cache_folder() / f"{key}.control"
    found = load_json(path)
    if found is None:
        test = _shuffled if name == "shuffled" else _against_permutations
        found = _by_subject(dataset, *test(dataset, evidence.values))
        save(path, found)
    return found | {"sees": evidence.words}


def _against_permutations(dataset: SplitDataset, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Test by permutation, since cross-validated hits vary more than a binomial count does."""
    labels = permuted(dataset, _PERMUTATIONS)
    weights = dataset.trials.kind.class_weights(np.bincount(labels[:, 0]))
    hits = hits_under(values, dataset.folds, labels, labels, weights)
    totals = np.nansum(hits, axis=0)
    return hits[:, 0], np.mean(totals >= totals[0])


def _shuffled(dataset: SplitDataset, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Average many shuffles: a single one can point along the true classes by luck."""
    labels = shuffled(dataset, _SHUFFLES)
    hits = hits_under(values, dataset.folds, labels[:, 1:], labels[:, :1]).mean(1)
    tested = ~np.isnan(hits)
    trials = dataset.table[tested].infer_objects()
    chance = trials["subject"].map(pooled_chance(trials)).mean()
    return hits, stats.binom.sf(round(np.nansum(hits)) - 1, tested.sum(), chance)


def _by_subject(dataset: SplitDataset, hits: np.ndarray, p: float) -> dict[str, Any]:
    trials = dataset.table.assign(hit=hits).dropna(subset="hit")
    subjects = trials.groupby("subject", sort=False)["hit"].agg(accuracy="mean", n_trials="size")
    return {
        "p": float(p) if len(trials) else None,
        "subjects": subjects.reset_index().to_dict("records"),
    }
