"""What each control is allowed to see."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import periodogram

from mieeg_bench.datasets import Recordings
from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.cache import SubjectTrials, load_subject
from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.signal.electrodes import Electrode, parse_electrode

_BINS = 20
_SECONDS_BEFORE = 1.0
_FRONTAL_ROW, _LAST_FRONTAL_ROW = Electrode("F", 0).place, Electrode("FC", 0).place
_TINY = 1e-12  # keeps a flat channel's logarithm finite


@dataclass(frozen=True)
class Seen:
    """Features (trials, n) and what they are, or None and why there are none."""

    values: np.ndarray | None
    words: str


def frontal_channels(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the outermost frontal pair, left first, and the most frontal channels."""
    sites = {
        site: name
        for name in names
        if (site := parse_electrode(name)) and site.place <= _LAST_FRONTAL_ROW
    }
    lefts = [site for site in sites if site.side < 0 and site.mirror in sites]
    left = min(lefts, key=lambda s: (-s.offset, abs(s.place - _FRONTAL_ROW)), default=None)
    front = min((site.place for site in sites), default=None)
    pair = [sites[left], sites[left.mirror]] if left else []
    return pair, [name for site, name in sites.items() if site.place == front]


def eyes(dataset: DatasetPlan) -> Seen:
    names = dataset.info.ch_names
    pair, front = frontal_channels(names)
    if not front:
        return Seen(None, "the trials have no frontal channel")

    def slow_courses(trials: np.ndarray) -> np.ndarray:
        courses = [trials[:, [names.index(name) for name in front]].mean(1)]
        if pair:
            courses.append(trials[:, names.index(pair[0])] - trials[:, names.index(pair[1])])
        bins = np.array_split(np.array(courses), min(_BINS, trials.shape[-1]), axis=-1)
        return np.hstack([part.mean(-1).T for part in bins])

    parts = [*([" − ".join(pair)] if pair else []), " + ".join(front)]
    return Seen(_of_all(dataset, slow_courses), f"the slow course of {' and of '.join(parts)}")


def power(dataset: DatasetPlan) -> Seen:
    values = _of_all(dataset, lambda trials: np.log(trials.var(-1) + _TINY))
    return Seen(values, "each channel's power, with permuted training labels")


def _of_all(dataset: DatasetPlan, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.vstack([measure(np.load(own.path(None))) for own in dataset.subjects.values()])


def before_cue(dataset: DatasetPlan) -> Seen:
    """Cut the second before each cue from the unfiltered recording, which no filter has smeared."""
    paradigm = copy(dataset.source.paradigm)
    band, paradigm.filters, paradigm.align = paradigm.filters[0], [[None, None]], None
    # A user's trials can start after their marker, which is the cue. MOABB's start at the cue.
    own = dataset.source.dataset
    paradigm.tmax = -max(own.interval[0], 0) if isinstance(own, Recordings) else 0
    paradigm.tmin = paradigm.tmax - _SECONDS_BEFORE
    paradigm.cleaning = replace(paradigm.cleaning, notch=None, max_amplitude=None)
    source, found = replace(dataset.source, paradigm=paradigm), []
    for subject in dataset.subjects:
        try:
            found.append(_band_power(load_subject(source, subject, download=False), *band))
        except InputError:  # its recordings hold nothing before the cues
            continue
    if not found:
        return Seen(None, "the recordings hold no signal before the cue")
    values = pd.concat(found).reindex(_identities(dataset.table)).to_numpy()
    some = f" ({len(found)} of {len(dataset.subjects)} subjects)" * (
        len(found) < len(dataset.subjects)
    )
    return Seen(values, f"each channel's power in the second before the cue{some}")


def _band_power(trials: SubjectTrials, low: float | None, high: float | None) -> pd.DataFrame:
    signal = np.load(trials.path(None))
    frequencies, spectrum = periodogram(signal, trials.info.sfreq, "hann", detrend="linear")
    inside = (frequencies >= (low or 0) - 0.5) & (frequencies <= (high or np.inf) + 0.5)
    values = np.log(spectrum[..., inside].sum(-1) + _TINY)
    if not low:  # with no high-pass, the pipelines see the offsets too
        values = np.hstack([values, signal.mean(-1)])
    return pd.DataFrame(values, _identities(trials.table))


def _identities(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[["subject", "session", "run", "onset"]])
