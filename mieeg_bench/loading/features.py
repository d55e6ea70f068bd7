"""What pipelines read of cached trials, in files beside each subject's: whitened ones, features."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mieeg_bench import kernels
from mieeg_bench.core.cache import is_whole, load_json, save, save_rows
from mieeg_bench.core.digests import digest
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.revisions import BUILDING_BLOCKS, revision_digest
from mieeg_bench.core.rows import file_of
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials, with_features
from mieeg_bench.preprocessing.alignment import Alignment, WhitenedWindows


class MissingFile(NamedTuple):
    """A file that the cache lacks. `compute` writes it, once the file `source` is there."""

    path: Path
    source: Path
    compute: Callable[[], None]


def as_aligned(trials: TrialSet, alignment: Alignment | None) -> TrialSet:
    """Return whole subjects' trials over their whitened files, or marked for centring."""
    if alignment is None:
        return trials
    if alignment.centres_features:
        return alignment.apply(trials)
    whitened = _over_files(trials, f"-{_key_of(alignment)}.trials.npy")
    if not alignment.memory:
        return whitened
    rows = np.split(trials.places[:, 1], np.flatnonzero(np.diff(trials.places[:, 0])) + 1)
    return replace(
        whitened, arrays=tuple(map(WhitenedWindows, whitened.files, trials.arrays, rows))
    )


def as_features(trials: TrialSet, features: Any) -> TrialSet:
    """Return whole subjects' trials over their features' files."""
    if features is None:
        return trials
    name = type(features).__name__
    revisions = revision_digest([name] if name in BUILDING_BLOCKS else BUILDING_BLOCKS)
    form = digest(name, asdict(features), revisions, kernels.enabled())
    if trials.info.centring:
        form = digest(form, _key_of(trials.info.centring))
    return replace(
        _over_files(trials, f"-{form}.npy"), info=replace(trials.info, features=features)
    )


def _key_of(alignment: Any) -> str:
    return digest(asdict(alignment), revision_digest(["alignment"]))


def _over_files(trials: TrialSet, ending: str) -> TrialSet:
    """Such a file has a row for each of its subject's trials, and none for a skipped window."""
    paths = (
        Path(str(file_of(array)).removesuffix(".trials.npy") + ending) for array in trials.arrays
    )
    numbers = trials.places[:, 0]
    rows = np.arange(len(trials)) - np.searchsorted(numbers, numbers)
    return replace(trials, arrays=tuple(paths), places=np.column_stack([numbers, rows]), groups=())


def missing_files(
    trials: TrialSet, alignment: Alignment | None, features: Features | None = None
) -> Iterator[MissingFile]:
    """Yield what the cache lacks of `as_aligned` and then `as_features`, each after its source."""
    aligned = as_aligned(trials, alignment)
    files = trials.files, aligned.files, as_features(aligned, features).files
    for number, (plain, whitened, path) in enumerate(zip(*files, strict=True)):
        rows = np.flatnonzero(trials.places[:, 0] == number)
        if whitened != plain and not is_whole(whitened):
            compute = partial(compute_whitened, trials.take(rows), alignment, whitened)
            yield MissingFile(whitened, plain, compute)
        if features is not None and not (is_whole(_timing(path)) and is_whole(path)):
            compute = partial(compute_features, aligned.take(rows), features, path)
            yield MissingFile(path, whitened, compute)


def prepared(
    trials: TrialSet,
    alignment: Alignment | None,
    features: Features | None = None,
    reporter: Reporter | None = None,
) -> TrialSet:
    """Return the trials as a pipeline reads them. Missing files are computed here and now."""
    missing = list(missing_files(trials, alignment, features))
    for file in reporter.each(missing, "Preparing trials", len(missing)) if reporter else missing:
        file.compute()
    return as_features(as_aligned(trials, alignment), features)


@one_quiet_thread()
def compute_whitened(trials: TrialSet, alignment: Any, path: Path) -> None:
    """Save one subject's whitened trials at `path`, or the matrices that whiten their windows."""
    if alignment.memory:
        save_rows(path, len(trials), alignment.whiteners(trials))
    else:
        save(path, trials.aligned(alignment).arrays[0])


@one_quiet_thread()
def compute_features(trials: TrialSet, features: Features, path: Path) -> None:
    """Save the features of one subject's trials at `path`, and the time they took."""
    first = Trials(trials.gather(np.arange(1)), replace(trials.info, centring=None))
    with_features(first, features)  # compiles any kernel, which is not to be timed
    start = perf_counter()
    (values,) = trials.with_features(features).arrays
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
