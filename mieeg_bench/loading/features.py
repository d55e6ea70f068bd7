"""The features of cached trials, in a file beside each subject's."""

from dataclasses import asdict, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from mieeg_bench import kernels
from mieeg_bench.core.cache import is_whole, load_json, save
from mieeg_bench.core.digests import digest
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.revisions import BUILDING_BLOCKS, revision_digest
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials, with_features


def as_features(trials: TrialSet, features: Any) -> TrialSet:
    """Return the same trials over their features' files, which `compute_features` writes."""
    if features is None:
        return trials
    name = type(features).__name__
    revisions = revision_digest([name] if name in BUILDING_BLOCKS else BUILDING_BLOCKS)
    form = digest(name, asdict(features), revisions, kernels.enabled())
    paths = (Path(str(path).replace(".trials.npy", f"-{form}.npy")) for path in trials.arrays)
    return replace(trials, arrays=tuple(paths), info=replace(trials.info, features=features))


def missing_features(trials: TrialSet, features: Any) -> list[tuple[Any, Any, TrialInfo]]:
    """Return the arguments of `compute_features` for each file that the cache lacks."""
    wanted = as_features(trials, features)
    return [
        (plain, path, wanted.info)
        for plain, path in zip(trials.files, wanted.files, strict=True)
        if features is not None and not (is_whole(_timing(path)) and is_whole(path))
    ]


@one_quiet_thread()
def compute_features(plain: Path, path: Path, info: TrialInfo) -> None:
    """Save the features of the trials in the file `plain` at `path`, and the time they took."""
    trials = Trials(np.load(plain), replace(info, features=None))
    with_features(trials[:1], info.features)  # compiles any kernel, which is not to be timed
    start = perf_counter()
    values = with_features(trials, info.features)
    save(_timing(path), (perf_counter() - start) / len(trials))
    save(path, values)


def feature_seconds(trials: TrialSet) -> float | None:
    """Return how long these trials' features took."""
    if trials.info.features is None:
        return None
    counts = np.unique(trials.places[:, 0], return_counts=True)[1].tolist()
    return sum(load_json(_timing(path)) * n for path, n in zip(trials.files, counts, strict=True))


def _timing(features: Path) -> Path:
    return features.with_suffix(".seconds")
