"""What each control is allowed to see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyriemann.estimation import Covariances
from pyriemann.geometry.tangentspace import tangent_space

from mieeg_bench.core.electrodes import Electrode, parse_electrode
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.signal.spectra import hann_spectra
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.study.datasets import Source

_BINS = 20
_SECONDS_BEFORE, _MOMENT = 1.0, 0.05
_IDENTITY = ["session", "run", "onset"]
_NO_REST = (
    "the second before most cues lies in the previous trial, beyond a break or outside the "
    "recording, as when epochs are joined end to end"
)
_FRONTAL_ROW, _LAST_FRONTAL_ROW = Electrode("F", 0).place, Electrode("FC", 0).place
_PARIETAL_ROW, _VISUAL_ROW = Electrode("P", 0).place, Electrode("PO", 0).place
_FAR_OUT = Electrode("P", 7).offset
_CUE_RESPONSE, _SHORTEST_RESPONSE = 0.5, 0.2  # seconds
_TINY = 1e-12  # keeps a flat channel's logarithm finite


@dataclass(frozen=True)
class Evidence:
    """Features (trials, n) and what they are, or None and why there are none."""

    values: np.ndarray | None
    words: str


_NOT_CUED = Evidence(None, "sliding windows have no fixed time from the cue")


def _in_rows(names: Sequence[str], first: float, last: float) -> dict[str, Electrode]:
    """Return the positions of the channels in these rows, which count from the front."""
    sites = {name: parse_electrode(name) for name in names}
    return {name: site for name, site in sites.items() if site and first <= site.place <= last}


def frontal_channels(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the outermost frontal pair, left first, and the most frontal channels."""
    sites = {site: name for name, site in _in_rows(names, 0, _LAST_FRONTAL_ROW).items()}
    lefts = [site for site in sites if site.side < 0 and site.mirror in sites]
    left = min(lefts, key=lambda s: (-s.offset, abs(s.place - _FRONTAL_ROW)), default=None)
    front = min((site.place for site in sites), default=None)
    pair = [sites[left], sites[left.mirror]] if left else []
    return pair, [name for site, name in sites.items() if site.place == front]


def eyes(dataset: SplitDataset) -> Evidence:
    """Eye movements leave slow waves at the front, and between its left and right."""
    names = dataset.trials.info.ch_names
    pair, front = frontal_channels(names)
    if not front:
        return Evidence(None, "the trials have no frontal channel")

    def slow_courses(trials: np.ndarray) -> np.ndarray:
        courses = [trials[:, [names.index(name) for name in front]].mean(1)]
        if pair:
            courses.append(trials[:, names.index(pair[0])] - trials[:, names.index(pair[1])])
        bins = np.array_split(np.array(courses), min(_BINS, trials.shape[-1]), axis=-1)
        return np.hstack([part.mean(-1).T for part in bins])

    words = " + ".join(front)
    if pair:
        words = f"{' − '.join(pair)} and of {words}"
    return Evidence(_of_all(dataset, slow_courses), f"the slow course of {words}")


def posterior_channels(names: Sequence[str]) -> list[str]:
    """Return those over the visual cortex, or on a cap with no such pair the parietal row too."""
    parietal = _in_rows(names, _PARIETAL_ROW, np.inf)
    visual = {n: s for n, s in parietal.items() if s.place >= _VISUAL_ROW or s.offset >= _FAR_OUT}
    for area in visual, parietal:
        if {-1, 1} <= {site.side for site in area.values()}:
            return list(area)
    return []


def cue_response(dataset: SplitDataset) -> Evidence:
    """A cue at one side of the screen changes the visual rhythms before any imagery begins.

    Alignment hides that: on PhysioNet's 64 channels at 8-32 Hz, the score falls to 51.7 %. Early
    imagery can reach the parietal row, which stands in on a cap with no visual pair.
    """
    if dataset.trials.are_windows:
        return _NOT_CUED
    info = dataset.trials.info
    start = dataset.source.settings.tmin + dataset.source.facts.cue_lead
    first, last = (max(round((edge - start) * info.sfreq), 0) for edge in (0, _CUE_RESPONSE))
    if min(last, info.n_times) - first < _SHORTEST_RESPONSE * info.sfreq:
        return Evidence(None, "the trials hold too little of the half second after the cue")
    names = posterior_channels(info.ch_names)
    if not names:
        return Evidence(None, "the trials have no posterior channel on each side")
    rows = [info.ch_names.index(name) for name in names]
    covariances = _of_all(dataset, lambda x: Covariances("oas").transform(x[:, rows, first:last]))
    covariances += _TINY * np.eye(len(rows))
    values = np.empty((len(covariances), len(rows) * (len(rows) + 1) // 2))
    for session in dataset.table.groupby(["subject", "session"]).indices.values():
        values[session] = tangent_space(covariances[session], covariances[session].mean(0))
    return Evidence(
        values, f"the covariance of {', '.join(names)} in the half second after the cue"
    )


def power(dataset: SplitDataset) -> Evidence:
    """Return each channel's log variance."""
    values = _of_all(dataset, lambda trials: np.log(trials.var(-1) + _TINY))
    return Evidence(values, "each channel's power, with permuted training labels")


def _of_all(dataset: SplitDataset, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.vstack([measure(np.asarray(one.load())) for one in dataset.trials.each("subject")])


def before_cue(dataset: SplitDataset) -> Evidence:
    """Cut the second before each cue from the unfiltered recording, which no filter has smeared."""
    if dataset.trials.are_windows:
        return _NOT_CUED
    table, found = dataset.table, []
    subjects = [(source, subject) for source in dataset.sources for subject in source.subjects]
    for (source, subject), (_, cued) in zip(
        subjects, table.groupby("subject", sort=False), strict=True
    ):
        try:
            around = _around_cues(source)
            trials = load_subject(around, subject, download=False)
        except InputError:  # no cue has a whole second before it
            continue
        values = _band_power(trials, *source.settings.edges)
        values = values.drop(_too_close(trials, source, around.settings.tmin), errors="ignore")
        values = values.reindex(_identities(cued)).set_axis(cued.index).dropna()
        # Of joined epochs, only each run's first may be left.
        if 2 * len(values) > len(cued):
            found.append(values)
    values = pd.concat(found or [pd.DataFrame()])
    if not any(all(np.isin(rows, values.index).any() for rows in fold) for fold in dataset.folds):
        return Evidence(None, _NO_REST)
    some = f" ({len(values)} of {len(table)} trials)" if len(values) < len(table) else ""
    words = f"each channel's power in the second before the cue{some}"
    return Evidence(values.reindex(table.index).to_numpy(), words)


def _around_cues(source: Source) -> Source:
    """Ask for the second before every class's cues, and a moment more.

    That moment drops a trial whose recording has a break at the cue itself. It
    is cut off again, so nothing is resampled, which would smear it.
    """
    used = source.preprocessor.used_events
    classes = [name for name in source.dataset.event_id if name != "rest" or name in used]
    cue = -max(source.facts.cue_lead, 0)
    return source.changed(
        **dict.fromkeys(("band", "sfreq", "notch", "max_amplitude")),
        classes=classes,
        tmin=cue - _SECONDS_BEFORE,
        tmax=cue + _MOMENT,
    )


def _too_close(trials: TrialSet, source: Source, start: float) -> pd.MultiIndex:
    """Return the trials whose second, from `start`, begins before the previous trial has ended."""
    first, last = source.dataset.interval
    length = max(last - first, source.settings.tmax or 0)
    cues = pd.DataFrame([*trials.table.to_dict("records"), *trials.notes["dropped"]])
    cues = cues.dropna(subset="onset").drop_duplicates(_IDENTITY).sort_values("onset")
    rest = cues.groupby(["session", "run"])["onset"].diff() + start - length
    return _identities(cues[rest < -0.5 / trials.info.sfreq])


def _band_power(trials: TrialSet, low: float | None, high: float | None) -> pd.DataFrame:
    signal = np.asarray(trials.load())[..., : int(_SECONDS_BEFORE * trials.info.sfreq)]
    frequencies, spectrum = hann_spectra(signal, trials.info.sfreq, without_slope=True)
    inside = (frequencies >= (low or 0) - 0.5) & (frequencies <= (high or np.inf) + 0.5)
    values = np.log(spectrum[..., inside].sum(-1) + _TINY)
    if not low:  # with no high-pass, the pipelines see the offsets too
        values = np.hstack([values, signal.mean(-1)])
    return pd.DataFrame(values, _identities(trials.table))


def _identities(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[_IDENTITY])
