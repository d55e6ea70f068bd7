"""Which markers look like the cues of classes, going by when they occur."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from mieeg_bench.datasets.recordings.markers import meaning
from mieeg_bench.datasets.recordings.reading import is_fault

Onsets = Mapping[str, np.ndarray]  # the seconds at which each marker occurs in one file

CLASS_WORDS = r"((left|right|both|rest|idle|feet|foot|tongue|hands?|fists?|up|down)[_ ]?)+|[lr]h?"
_NO_CUE = re.compile(
    r"(?<![a-z])(end(ed|s)?|stop|off(set)?|done|feedback|response|predict[a-z]*|command|keys?"
    r"|blink|jaw)(?![a-z])",
    re.IGNORECASE,
)
_MOST_MARKERS, _MOST_CLASSES = 12, 6
_FEWEST_IN_A_RUN = 3  # a run's start and end are rarer
_UNEQUAL = 3  # times as many cues of one class as of another
_EVEN = 0.7  # a short pause between cues, as a share of a long one
_SHORTEST, _LONGEST = 0.75, 4.0  # seconds of a trial


def guess_classes(files: Sequence[Onsets]) -> list[str]:
    """Return the markers that most resemble classes, or none.

    Cues are about equally frequent. They may be named as classes, and are usually evenly spaced
    and shuffled, unlike a trial's start and end. Of such sets, the one with most trials wins, and
    then the earliest, since feedback follows its cue.
    """
    counts, frequent = Counter[str](), set()
    for onsets in files:
        counts.update({marker: len(times) for marker, times in onsets.items()})
        frequent |= {m for m in onsets if len(onsets[m]) >= _FEWEST_IN_A_RUN or is_class(m)}
    markers = [
        marker
        for marker, _ in counts.most_common()
        if marker in frequent and not (is_fault(marker) or is_no_cue(marker))
    ]
    sets = [
        classes
        for size in range(2, _MOST_CLASSES + 1)
        for classes in combinations(markers[:_MOST_MARKERS], size)
        if counts[classes[0]] <= _UNEQUAL * counts[classes[-1]]
    ]
    # No classes at all win a tie with those that cannot be cues.
    return sorted(max([(), *sets], key=lambda classes: classes and _score(files, classes)))


def guess_seconds(files: Sequence[Onsets], classes: Sequence[str]) -> float:
    """Return a length that ends before the next cue."""
    gaps = np.concatenate([np.diff(_in_order(onsets, classes)[0]) for onsets in files])
    return float(np.floor(2 * gaps[gaps >= _SHORTEST].min(initial=_LONGEST) + 1e-6) / 2)


def class_names(markers: Sequence[str]) -> dict[str, str]:
    """Name each class after its marker. Nothing in a file tells which hand `1` stands for."""
    names = [meaning(marker).partition("/")[0] for marker in markers]
    if len(set(names)) < len(names) or not all(names):
        names = list(markers)
    return {
        marker: name if re.match(r"(?!bad|edge)[^\W\d]", name, re.IGNORECASE) else f"class {name}"
        for marker, name in zip(markers, names, strict=True)
    }


def is_no_cue(marker: str) -> bool:
    """Tell whether a marker or its source is named as what follows a cue, or answers it."""
    return _NO_CUE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", marker)) is not None


def is_class(marker: str) -> bool:
    """Tell whether a marker is named as imagery usually is."""
    return re.fullmatch(CLASS_WORDS, meaning(marker), re.IGNORECASE) is not None


def _in_order(onsets: Onsets, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the cues' times, and each one's index in `classes`."""
    parts = [np.asarray(onsets.get(marker, ()), float) for marker in classes]
    times = np.concatenate(parts)
    order = np.argsort(times)[: np.isfinite(times).sum()]
    return times[order], np.repeat(range(len(parts)), list(map(len, parts)))[order]


def _score(files: Sequence[Onsets], classes: Sequence[str]) -> tuple[float, ...]:
    """Return nothing for markers that cannot be cues, and more for likelier ones."""
    runs = [_in_order(onsets, classes) for onsets in files]
    gaps = np.concatenate([np.diff(times) for times, _ in runs])
    is_named = all(map(is_class, classes))
    if not len(gaps):
        return (True, False, False, len(classes)) if is_named else ()
    short, long = np.quantile(gaps, [0.1, 0.9])
    is_even, is_cyclic = short > _EVEN * long, _take_turns([kinds for _, kinds in runs])
    if short < _SHORTEST or (is_cyclic and not is_even and not is_named):
        return ()
    mean_time = np.concatenate([times for times, _ in runs]).mean()
    return is_named, not is_cyclic, is_even, len(gaps), -mean_time


def _take_turns(runs: Sequence[np.ndarray]) -> bool:
    """Tell whether markers, or groups of them, come in a fixed cycle, as cues and feedback do.

    The matrix of transitions then has an eigenvalue near the unit circle, away from 1.
    """
    follows = np.zeros((_MOST_CLASSES, _MOST_CLASSES))
    for kinds in runs:
        np.add.at(follows, (kinds[:-1], kinds[1:]), 1)
    values = np.linalg.eigvals(follows / follows.sum(1, keepdims=True).clip(1))
    return bool(((np.abs(values) > 0.75) & (values.real < 0.6)).any())
