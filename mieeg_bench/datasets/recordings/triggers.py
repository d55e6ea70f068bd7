"""From a trigger channel's samples to the times of its codes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.errors import InputError

_SLOWEST_PORT = 64  # Hz. In a slower channel, a code that lasts one sample is no glitch


def code_onsets(recording: Recording, label: str) -> dict[str, np.ndarray] | None:
    """Return the seconds at which each code is switched on, or None if the signal is no steps."""
    values, sfreq = _values(recording, label)
    codes = np.round(values).astype(np.int64)
    if _is_analog(values, codes):
        return None
    if label.lower() == "status":
        # BioSemi reports its own state above bit 15, and unconnected inputs stay high.
        codes &= 0xFFFF & ~(np.bitwise_and.reduce(codes) & 0xFF00)
    starts = np.flatnonzero(np.diff(codes, prepend=0))
    if sfreq >= _SLOWEST_PORT:
        starts = starts[~_is_passing(codes, starts)]
    starts = starts[(codes[starts] != 0) & ~_is_uncovered(codes[starts])]
    times = starts / sfreq
    if len(starts) and starts[0] == 0 and _began_earlier(codes, sfreq):
        times[0] = np.nan
    return {str(code): times[codes[starts] == code] for code in set(codes[starts])}


def runs_of(codes: pd.Series, is_start: np.ndarray | bool = False) -> pd.DataFrame:
    """Return the `text` and the number of `rows` of each stretch of one code, by its first row."""
    is_new = (codes != codes.shift()) | is_start
    rows = np.diff(np.flatnonzero(is_new), append=len(codes))
    return pd.DataFrame({"text": codes[is_new].astype(str), "rows": rows})


def check_held_codes(recording: Recording, label: str, wanted: Collection[str]) -> None:
    """Refuse a channel that holds each trial's code until the next, and so hides repeated ones."""
    codes = pd.Series(_values(recording, label)[0].round().astype(int))
    runs = runs_of(codes)
    runs.index += 1
    is_cue = runs["text"].isin(wanted) & (runs["rows"] > 1)
    check_trials_apart(runs, is_cue, f'samples of "{label}" from number', "List")


def check_trials_apart(runs: pd.DataFrame, is_cue: pd.Series, place: str, cure: str) -> None:
    """Where classes follow each other with no pause, two trials of one class look like one.

    `runs` has the `text` and the number of `rows` of each. `place` and `cure` word the refusal.
    """
    if not (is_cue & is_cue.shift(fill_value=False) & (runs["rows"] > 1)).any():
        return
    counts = runs["text"][is_cue].value_counts()
    if len(counts) > 2 and 2 * counts.max() >= counts.sum() - 1:
        return  # every other one is the same class, which is the pause
    # The file's ends may cut a trial short.
    shortest = runs[1:-1][is_cue[1:-1]].groupby("text")["rows"].min()
    cues = runs[is_cue]
    long = cues[cues["rows"] >= 1.8 * cues["text"].map(shortest)]
    # A class of rest may vary by itself. Joined trials show in several classes, or as multiples.
    multiples = cues["rows"][1:-1] / shortest.min()
    if long["text"].nunique() > 1 or (
        len(long) and (multiples - multiples.round()).abs().max() < 0.1
    ):
        text, rows = long["text"].iloc[0], long["rows"].iloc[0]
        raise InputError(
            f'"{text}" stands in {rows:,} {place} {long.index[0]:.0f}, and elsewhere in '
            f"{shortest[text]:,}. Its trials have no pause between them, so two of one class look "
            f"like one. {cure} their onsets in a table and name it as `events_file`."
        )


def _values(recording: Recording, label: str) -> tuple[np.ndarray, float]:
    signals, sfreq = recording.signals([label])
    values, (applied, _) = np.nan_to_num(signals[0]), recording.scales(label)
    if applied == 1e-3:
        return values / applied, sfreq
    if np.abs(values).max() < 0.5:  # typed as EEG, so the reader took the codes for microvolts
        return values * 1e6, sfreq
    return values, sfreq


def _is_analog(values: np.ndarray, codes: np.ndarray) -> bool:
    """A port jumps to each level. A feedback signal or a resampled trigger glides into it."""
    starts = np.flatnonzero((np.diff(codes, prepend=0) != 0) & (codes != 0))
    levels = pd.Series(values).groupby(codes).median()[codes[starts]].to_numpy()
    return 10 * np.sum(np.abs(values[starts] - levels) > 0.2) > len(starts)


def _is_passing(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Find codes that show for one sample on the way to another, as when bits switch apart."""
    padded = np.pad(codes, 1)
    before, code, after = padded[starts], padded[starts + 1], padded[starts + 2]
    is_mixture = (code ^ before) & (code ^ after) == 0
    is_cut_short = (after != 0) & np.isin(code, code[code == after])
    return (code != after) & (code != 0) & (is_mixture | is_cut_short)


def _is_uncovered(changes: np.ndarray) -> np.ndarray:
    """Find a held code that shows again when another bit, such as a button's, goes off.

    On a line that seldom returns to 0, such a sequence is one of states, and each is a marker.
    """
    if 4 * np.sum(changes == 0) < np.sum(changes != 0):
        return np.zeros(len(changes), bool)
    padded = np.pad(changes, (2, 0))
    return (padded[:-2] == changes) & (padded[1:-1] & changes == changes)


def _began_earlier(codes: np.ndarray, sfreq: float) -> bool:
    """Tell whether the first sample's code lasts clearly more or less than it does later on."""
    edges = np.flatnonzero(np.diff(codes, prepend=0, append=0))
    first, *later = np.diff(edges)[codes[edges[:-1]] == codes[0]] / sfreq
    return bool(later) and abs(first - np.median(later)) > 0.1
