"""Trials that are already cut, laid end to end as a recording with a break after each."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import permutations
from pathlib import Path
from typing import Any

import mne
import numpy as np
from pymatreader import read_mat

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.samples import Samples, distinct, marker_text, numbered
from mieeg_bench.errors import InputError, did_you_mean

UNLABELLED = "trial"

_AXES = ("trial", "channel", "time")
# Samples repeated at a trial's ends. MOABB's windows include their end, and MNE drops a window
# that touches a join.
_MARGIN = 2
_NAMES = {
    "labels": "y|labels?|classlabels?|class(es)?|targets?|trialinfo",
    "groups": "(sess(ion)?|run|block|subj(ect)?|day|fold|group|artifact)s?(id|idx|index)?",
    "sfreq": "sfreq|fs|srate|fsample|samp(le|ling)?(rate|freq(uency)?)",
    "channel_names": "(ch|chan|channel)(names|labels)|channels|clab|electrodes",
    "unit": "units?",
    "tmin": "tmin",
    "times": "t|times?",
}


def end_to_end(
    trials: np.ndarray, sfreq: float, tmin: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the signal of (trials, channels, times), each cue's seconds and each join's sample."""
    lead = _MARGIN + max(round(tmin * sfreq), 0)  # so that a cue lies with its own trial
    padded = np.pad(trials, [(0, 0), (0, 0), (lead, _MARGIN)], mode="edge")
    starts = np.arange(len(padded)) * padded.shape[-1]
    return np.hstack(list(padded)), (starts + lead - round(tmin * sfreq)) / sfreq, starts[1:]


def from_epochs(epochs: mne.BaseEpochs, options: ReadOptions, has_codes: bool = True) -> Samples:
    """A trial's marker is its event's name with its code, as in `left/1`, so that both match."""
    trials = epochs.get_data(verbose="error")  # which drops the bad ones first
    names = {code: name for name, code in epochs.event_id.items()}
    if has_codes and not any(re.fullmatch(r"[\d.]+|.*/.*", name) for name in names.values()):
        names = {code: f"{name}/{code}" for code, name in names.items()}
    labels = [names[code] for code in epochs.events[:, 2]]
    tmin = epochs.tmin if options.tmin is None else options.tmin
    samples = _joined(trials, labels, epochs.ch_names, epochs.info["sfreq"], tmin, "V")
    samples.kinds = dict(zip(epochs.ch_names, epochs.get_channel_types(), strict=True))
    samples.bads, samples.own = list(epochs.info["bads"]), {"tmin": epochs.tmin}
    return samples


def read_arrays(path: Path, options: ReadOptions) -> Samples:
    if path.suffix.lower() == ".mat":
        return from_arrays(dict(_flattened(read_mat(path))), options)
    arrays = {}
    with np.load(path, allow_pickle=False) as file:
        for name in file:
            with suppress(ValueError):
                arrays[name] = file[name]
        pickled = [name for name in file if name not in arrays]
    needed = [
        name
        for name in pickled
        if name in (options.data, options.labels) or re.fullmatch(_NAMES["labels"], name, re.I)
    ]
    if needed or (pickled and not any(array.ndim == 3 for array in arrays.values())):
        raise InputError(
            f'"{(needed or pickled)[0]}" is pickled, and loading a pickle can run code. Save it as '
            "numbers or text, as `.astype(str)` does for labels."
        )
    return from_arrays(arrays, options)


def _flattened(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in content.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            with suppress(ValueError):  # a cell array of unequal parts
                yield prefix + name, np.asarray(value)


def from_arrays(arrays: Mapping[str, np.ndarray], options: ReadOptions) -> Samples:
    def stored(setting: str) -> Any:
        own = [array for name, array in arrays.items() if _is_called(name, setting)]
        return own[0].squeeze().tolist() if len(own) == 1 else None

    cubes = [n for n, array in arrays.items() if array.ndim == 3 and array.dtype.kind in "fiu"]
    trials = arrays[_chosen("data", options.data, cubes, arrays)]
    labels, guessed = _labels(arrays, options.labels, trials.shape)
    names = stored("channel_names") or next(
        (own.tolist() for name, own in arrays.items() if _names_channels(name, own)), None
    )
    names = list(map(marker_text, names)) if isinstance(names, list) else None
    trials = trials.transpose(_axes(trials.shape, options, labels, names))
    if not isinstance(sfreq := options.sfreq or stored("sfreq"), int | float) or not sfreq > 0:
        raise InputError("it states no rate. Give it in Hz as `sfreq`.")
    own_tmin = stored("tmin")
    if own_tmin is None and np.shape(times := stored("times"))[-1:] == trials.shape[2:]:
        first, second = np.ravel(times)[:2]  # in any unit, unless they count samples
        own_tmin = None if (first, second) == (1, 2) else first / (second - first) / sfreq
    tmin = float((own_tmin if options.tmin is None else options.tmin) or 0)
    labels = labels or [UNLABELLED] * len(trials)
    names = distinct(names) if names else numbered(trials.shape[1])
    samples = _joined(trials, labels, names, sfreq, tmin, str(stored("unit") or ""))
    samples.own = {"sfreq": stored("sfreq"), "tmin": own_tmin}
    if guessed:
        samples.warnings = [f'The labels are taken from "{guessed}". `labels` names another']
    return samples


def _labels(
    arrays: Mapping[str, np.ndarray], stated: str | None, shape: tuple[int, ...]
) -> tuple[list[str] | None, str]:
    """Return each trial's label, and the array's name if nothing but its content speaks for it."""
    lists = {
        name: array
        for name, array in arrays.items()
        if array.size in shape and array.size == max(array.shape, default=0)
    }
    named = [
        n for n, own in arrays.items() if _is_called(n, "labels") and not _names_channels(n, own)
    ]
    if stated or named:
        fitting = [name for name in lists if stated or name in named]
        name = _chosen("labels", stated, fitting, arrays)
        return [marker_text(label) for label in arrays[name].flat], ""
    likely = [
        name
        for name, array in lists.items()
        if 1 < len(set(map(str, array.flat))) <= array.size / 2 and not _is_called(name, "groups")
    ]
    if not likely:
        return None, ""
    name = _chosen("labels", None, likely, arrays)
    return [marker_text(label) for label in arrays[name].flat], name


def _names_channels(name: str, array: np.ndarray) -> bool:
    """FieldTrip's `label` does."""
    is_text = array.dtype.kind == "U" and array.ndim == 1
    return is_text and _is_called(name, "labels") and 2 < len(set(array)) == len(array)


def _is_called(name: str, setting: str) -> bool:
    last = name.rpartition(".")[2].replace("_", "")
    return re.fullmatch(_NAMES[setting], last, re.IGNORECASE) is not None


def _chosen(
    setting: str, stated: str | None, fitting: list[str], arrays: Mapping[str, np.ndarray]
) -> str:
    if stated in fitting or (stated is None and len(fitting) == 1):
        return stated or fitting[0]
    held = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
    if stated is not None and stated not in arrays:
        raise InputError(f'{setting}: it has no array "{stated}". {did_you_mean(stated, arrays)}')
    what = "trials with three axes" if setting == "data" else "one label for each trial"
    which = f'"{stated}" does not hold' if stated else f"{len(fitting) or 'no'} arrays could hold"
    raise InputError(f"{which} {what}. It has {held:.400}. Name the right one as `{setting}`.")


def _axes(
    shape: tuple[int, ...], options: ReadOptions, labels: list[str] | None, names: list[str] | None
) -> list[int]:
    """Return where the trials, channels and times are. Only the usual order needs no word."""

    def fits(axes: Any) -> bool:
        size = dict(zip(axes, shape, strict=True))
        return (
            (labels is None or size["trial"] == len(labels))
            and (names is None or size["channel"] == len(names))
            and size["channel"] >= len(options.channel_names or ())
        )

    likely = [
        axes
        for axes in filter(fits, permutations(_AXES))
        if shape[axes.index("channel")] < shape[axes.index("time")]
    ]
    if fits(options.axes) if options.axes else likely == [_AXES]:
        return [list(options.axes or _AXES).index(axis) for axis in _AXES]
    counts = f" with {len(labels or ())} labels" * bool(labels)
    cure = " or ".join(f"`axes: [{', '.join(axes)}]`" for axes in likely[:3])
    raise InputError(
        f"its trials have the shape {shape}{counts}, which "
        f"{'does not fit `axes`' if options.axes else 'leaves the order of the axes in doubt'}. "
        + (f"State it, as {cure}." if cure else "Check `axes`, `labels` and `channel_names`.")
    )


def _joined(
    trials: np.ndarray, labels: list[str], names: list[str], sfreq: float, tmin: float, unit: str
) -> Samples:
    values, cues, joins = end_to_end(trials.astype(float), sfreq, tmin)
    return Samples(
        values,
        float(sfreq),
        list(names),
        {"": list(zip(cues, labels, strict=True))},
        dict.fromkeys(names, unit),
        breaks=joins.tolist(),
        epoch=(tmin, tmin + trials.shape[-1] / sfreq),
    )
