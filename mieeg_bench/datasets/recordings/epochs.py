"""Trials that are already cut, laid end to end as a recording with a break after each."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import mne
import numpy as np
from pymatreader import read_mat

from mieeg_bench.core.read_options import Axis, ReadOptions, unsettled
from mieeg_bench.datasets.recordings.arrays import NO_LABEL, Arrays, at_cues
from mieeg_bench.datasets.recordings.reading import Recording, distinct, marker_text
from mieeg_bench.datasets.recordings.units import VOLTS
from mieeg_bench.errors import InputError, UnsettledError, did_you_mean

UNLABELLED = "trial"  # the marker of every trial, if there are no labels at all

_AXES: tuple[Axis, ...] = ("trial", "channel", "time")
# Samples repeated at a trial's ends. MOABB's windows include their end, and MNE drops a window
# that touches a join.
_MARGIN = 2


def round_down(seconds: float) -> float:
    """Return a length in whole hundredths of a second, which a window can have."""
    return math.floor(100 * seconds + 1e-6) / 100


def end_to_end(
    trials: Iterable[np.ndarray], sfreq: float, tmin: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the signal of trials (channels, times), each cue's seconds and each join's sample."""
    lead = _MARGIN + max(round(tmin * sfreq), 0)  # so that a cue lies with its own trial
    padded = [np.pad(trial, [(0, 0), (lead, _MARGIN)], mode="edge") for trial in trials]
    starts = np.cumsum([0, *(trial.shape[1] for trial in padded[:-1])])
    return np.hstack(padded), (starts + lead - round(tmin * sfreq)) / sfreq, starts[1:]


def joined(
    trials: np.ndarray | list[np.ndarray],
    markers: Sequence[Sequence[str]],
    names: Sequence[str],
    sfreq: float,
    tmin: float,
    source: str = "the trials' labels",
    **fields: Any,
) -> Recording:
    """Join trials (channels, times). `fields` are those of `Recording.of_array`.

    `markers` has those of each trial, which stand at its cue, and `source` says from where.
    """
    if len(trials) == 0 or trials[0].size == 0:
        raise InputError("it holds no trials. Leave it out.")
    values, cues, joins = end_to_end(trials, sfreq, tmin)
    return Recording.of_array(
        values.astype(float, copy=False),
        sfreq,
        names,
        {source: at_cues(cues, markers)},
        breaks=joins,
        epoch=(tmin, tmin + max(trial.shape[1] for trial in trials) / sfreq),
        **fields,
    )


def from_epochs(
    epochs: mne.BaseEpochs,
    options: ReadOptions,
    markers: list[list[str]] | None = None,
    unit: str = "V",
) -> Recording:
    """Read MNE's epochs in this `unit`, with these `markers` of each in place of its event."""
    trials = epochs.get_data(verbose="error") / VOLTS[unit]  # which drops the bad ones first
    markers = markers or [[label] for label in _labels_of(epochs, options.label_column)]
    tmin = epochs.tmin if options.tmin is None else options.tmin
    return joined(
        trials,
        markers,
        epochs.ch_names,
        epochs.info["sfreq"],
        tmin,
        units=unit,
        kinds=epochs.get_channel_types(),
        bads=epochs.info["bads"],
        in_file={"tmin": epochs.tmin},
    )


def _labels_of(epochs: mne.BaseEpochs, column: str | None) -> list[str]:
    """A trial's marker is its event's name with its code, as in `left/1`, so that both match."""
    if column is not None and epochs.metadata is not None:
        if column not in epochs.metadata:
            cure = did_you_mean(column, epochs.metadata)
            raise InputError(f'label_column: its metadata have no column "{column}". {cure}')
        return list(map(marker_text, epochs.metadata[column]))
    names = {code: name for name, code in epochs.event_id.items()}
    if not any(re.fullmatch(r"[\d.]+|.*/.*", name) for name in names.values()):
        names = {code: f"{name}/{code}" for code, name in names.items()}
    return [names[code] for code in epochs.events[:, 2]]


def read_eeglab_epochs(path: Path, options: ReadOptions) -> Recording:
    """An epoch lists all events that fall into it. Its markers are those at time 0.

    MNE would join their names, so it reads only the signal.
    """
    content = read_mat(path, variable_names=["EEG", "epoch", "trials"])
    content = content.get("EEG", content)
    count = int(content["trials"])
    events = np.column_stack([np.arange(count), np.zeros(count, int), np.ones(count, int)])
    epochs = mne.read_epochs_eeglab(path, events, {UNLABELLED: 1})
    markers = [[UNLABELLED]] * count
    listed = content.get("epoch")
    if isinstance(listed, dict) and "eventtype" in listed:
        cues = [0.0] if options.tmin is None else [0.0, epochs.tmin - options.tmin]
        markers = [_events_at(listed, index, cues, epochs.info["sfreq"]) for index in range(count)]
    return from_epochs(epochs, options, markers, "uV")  # the file's numbers, which `unit` is about


def _events_at(listed: dict[str, Any], index: int, cues: list[float], sfreq: float) -> list[str]:
    """Return an epoch's only event, or those within a sample of one of these seconds."""
    types = np.atleast_1d(np.array(listed["eventtype"][index], object))
    if len(types) > 1:
        times = np.array(listed["eventlatency"][index], float) / 1000
        types = types[np.abs(times[:, None] - cues).min(1) * sfreq < 1.001]
    return list(dict.fromkeys(map(marker_text, types))) or [NO_LABEL]


def from_arrays(arrays: Arrays, signal: str, options: ReadOptions) -> Recording:
    """Read the array `signal`, which has three axes. Labels are only needed for a study."""
    trials, names = arrays[signal], arrays.channel_names(signal)
    counts = _label_counts(arrays, signal)
    known = counts if options.labels else arrays.known("labels", signal)
    labels = ""
    if options.labels or known:
        fitting = [name for name in counts if name in known]
        labels = arrays.choose("labels", options.labels, fitting, "one label for each trial")
    n_trials = counts.get(labels)
    if not labels and options.axes is None:  # whatever they mean, they count the trials
        sizes = {counts[name] for name in _like_labels(arrays, signal)}
        n_trials = sizes.pop() if len(sizes) == 1 else None
    trials = trials.transpose(_axes(trials.shape, options, n_trials, names))
    markers, warnings = [[UNLABELLED]] * len(trials), list[str]()
    if labels:
        markers, warnings = arrays.markers(labels, len(trials), options.label_column)
    sfreq = arrays.rate(signal, options)
    stored_tmin = _stored_tmin(arrays, signal, trials.shape[2], sfreq)
    tmin = float((stored_tmin if options.tmin is None else options.tmin) or 0)
    return joined(
        trials,
        markers,
        names or distinct([""] * trials.shape[1]),
        sfreq,
        tmin,
        units=str(arrays.stated("unit", signal) or ""),
        warnings=warnings,
        in_file={"sfreq": arrays.stated("sfreq", signal), "tmin": stored_tmin},
    )


def which_labels(arrays: Arrays, options: ReadOptions) -> UnsettledError:
    """Return the refusal of trials whose labels have no known name."""
    likely = _like_labels(arrays, arrays.signal(options.data))
    return arrays.unsettled("no array is named as the labels.", "labels", likely)


def _like_labels(arrays: Arrays, signal: str) -> list[str]:
    """Return the arrays that are as long as an axis of the signal, and have few values."""
    return [
        name
        for name, count in _label_counts(arrays, signal).items()
        if 1 < len(set(map(str, arrays[name].flat))) <= count / 2
    ]


def _label_counts(arrays: Arrays, signal: str) -> dict[str, int]:
    """Return the arrays that could hold a label for each trial, and for how many."""
    shape = arrays[signal].shape
    sizes = {name: set(array.shape or (1,)) & set(shape) for name, array in arrays.items()}
    return {name: max(fit) for name, fit in sizes.items() if fit and arrays[name].ndim < 3}


def _stored_tmin(arrays: Arrays, signal: str, n_times: int, sfreq: float) -> float | None:
    tmin = arrays.stated("tmin", signal)
    if tmin is not None:
        return tmin
    times = np.array(arrays.stated("times", signal))
    if times.shape[-1:] != (n_times,):
        return None
    first, second = times.reshape(-1, n_times).T[:2]  # in any unit, unless they count samples
    starts = first / (second - first)
    if np.ptp(starts) > 1:
        raise InputError(
            f"its trials start from {starts.min() / sfreq:g} to {starts.max() / sfreq:g} s after "
            "their cue. Cut them all to one window."
        )
    return None if (first[0], second[0]) == (1, 2) else float(starts[0] / sfreq)


def _axes(
    shape: tuple[int, ...], options: ReadOptions, n_labels: int | None, names: list[str] | None
) -> list[int]:
    """Return where the trials, channels and times are. Only the usual order needs no word."""

    def fits(axes: Any) -> bool:
        size = dict(zip(axes, shape, strict=True))
        return (
            n_labels in (None, size["trial"])
            and (names is None or size["channel"] == len(names))
            and size["channel"] >= len(options.channel_names or ())
        )

    likely = [
        axes
        for axes in filter(fits, permutations(_AXES))
        if shape[axes.index("channel")] < shape[axes.index("time")]
    ]
    if options.axes and fits(options.axes):
        return list(map(options.axes.index, _AXES))
    if not options.axes and likely == [_AXES]:
        return [0, 1, 2]
    counts = f" with {n_labels} labels" if n_labels else ""
    cause = "does not fit `axes`" if options.axes else "leaves the order of the axes in doubt"
    cure = "State it, as" if likely else "Check `labels`, `channel_names` and"
    text = f"its trials have the shape {shape}{counts}, which {cause}. {cure}"
    raise unsettled(text, "axes", list(map(list, likely)))
