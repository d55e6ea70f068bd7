"""A continuous recording in a .mat or .npz file: a matrix, and its markers."""

import numpy as np

from mieeg_bench.core.read_options import EventColumns, ReadOptions, unsettled
from mieeg_bench.datasets.recordings.arrays import (
    NO_LABEL,
    Arrays,
    at_cues,
    field_of,
    is_called,
    struct_of,
)
from mieeg_bench.datasets.recordings.event_tables import check_within
from mieeg_bench.datasets.recordings.reading import Recording, distinct
from mieeg_bench.errors import InputError

_MOST_CHANGES = 0.05  # the part of its samples at which a trigger may change
_BBCI_UNIT = "0.1 uV"  # of the competitions' whole numbers
_UNITS = "Save the cues as numbers of samples named `pos`, or as seconds named `onset`."


def _is_bbci(arrays: Arrays) -> bool:
    """The BBCI toolbox and the competitions that used it save `cnt` and `mrk`."""
    return {"cnt", "mrk"} <= {name.partition(".")[0].lower() for name in arrays}


def from_matrix(arrays: Arrays, signal: str, options: ReadOptions) -> Recording:
    """Read the array `signal`, whose longer axis is time."""
    matrix = arrays[signal]
    values = _tall(matrix).T.astype(float)
    names = arrays.channel_names(signal) or distinct([""] * len(values))
    if len(names) != len(values):
        raise InputError(
            f'it names {len(names)} channels, and "{signal}" has the shape {matrix.shape}. '
            "Name the array with the EEG as `data`."
        )
    is_counts = _is_bbci(arrays) and matrix.dtype.kind == "i"
    unit = str(arrays.stated("unit", signal) or (_BBCI_UNIT if is_counts else ""))
    sfreq, in_file = arrays.rate(signal, options), arrays.stated("sfreq", signal)
    source = None if options.events_file else _marker_source(arrays, signal, options.markers)
    kinds, markers, warnings = ["eeg"] * len(names), {}, list[str]()
    if source and _is_trigger(arrays[source], values.shape[1]):
        values = np.vstack([values, arrays[source]])
        names.append(source)
        kinds.append("stim")
    elif source:
        # Positions in a struct with a rate of its own count at that rate, as BBCI's `mrk.fs` says.
        rate = arrays.stated("sfreq", source) if struct_of(source) else None
        if not isinstance(rate, int | float) or rate in (0, in_file):
            rate = sfreq
        onsets, labels, warnings = _listed_cues(arrays, source, rate, options)
        check_within(onsets, values.shape[1] / sfreq, _UNITS)
        markers[f'the array "{source}"'] = at_cues(onsets, labels)
        unlabelled = labels.count([NO_LABEL])
        if unlabelled:
            warnings.append(f'{unlabelled} cues have no label. Their marker is "{NO_LABEL}"')
    return Recording.of_array(
        values, sfreq, names, markers, unit, kinds, warnings=warnings, in_file={"sfreq": in_file}
    )


def _tall(array: np.ndarray) -> np.ndarray:
    return array.T if array.ndim == 2 and len(array) < array.shape[1] else array


def _marker_source(arrays: Arrays, signal: str, stated: str | None) -> str | None:
    """Return the name of a trigger, of a list of positions, or of a matrix of events."""
    n_times = max(arrays[signal].shape)
    fitting = [
        name
        for name in arrays
        if name != signal
        and (_is_trigger(arrays[name], n_times) or _has_positions(arrays, name, n_times))
    ]
    # A struct is named by its positions.
    positions = [name for name in fitting if _is_called_position(arrays, name)]
    if stated is not None:
        stated = next((name for name in positions if struct_of(name) == stated), stated)
        return arrays.choose("markers", stated, fitting, "a trigger, or the positions of cues")
    named = [name for name in arrays.known("markers", signal) if arrays[name].size > 1]
    known = [name for name in named if name in fitting]
    known += [n for n in positions if not struct_of(n) or is_called(struct_of(n), "markers")]
    if len(known) == 1 or not (fitting or named):
        return next(iter(known), None)
    raise arrays.unsettled(
        "it does not say which array has the cues, as a code for each sample or as positions.",
        "markers",
        known or fitting,
    )


def _is_trigger(array: np.ndarray, n_times: int) -> bool:
    if array.shape != (n_times,) or array.dtype.kind not in "fiub":
        return False
    return bool(np.mean(np.diff(np.nan_to_num(array.astype(float))) != 0) < _MOST_CHANGES)


def _has_positions(arrays: Arrays, name: str, n_times: int) -> bool:
    """They rise, in a vector or in a matrix's first column, but not by one sample at a time."""
    array = _tall(arrays[name])
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or not 1 < len(array) < n_times:
        return False
    steps = np.diff(array.reshape(len(array), -1)[:, 0].astype(float))
    is_named = array.ndim == 1 and _is_called_position(arrays, name)
    return bool(is_named or (steps.min() >= 0 and np.median(steps) > 1))


def _is_called_position(arrays: Arrays, name: str) -> bool:
    return is_called(name, "positions") or (name == "mrk.time" and _is_bbci(arrays))


def _listed_cues(
    arrays: Arrays, source: str, sfreq: float, options: ReadOptions
) -> tuple[np.ndarray, list[list[str]], list[str]]:
    """Return each cue's seconds and markers, and any warnings on them."""
    positions, labels, column = _tall(arrays[source]), source, options.label_column
    if positions.ndim == 1:
        labels = _labels_beside(arrays, source, options.event_columns or EventColumns())
    else:  # MNE's events have zeros between the sample and the code
        if column is None and not positions[:, 1:-1].any():
            column = str(positions.shape[1])
        positions = positions[:, 0]
    positions, last = positions.astype(float), field_of(source).lower()
    if source == "mrk.time":  # milliseconds, in which the first sample is at 1000 / rate
        onsets = positions / 1000 - 1 / sfreq
    elif last in ("onset", "onsets"):
        onsets = positions
    elif last == "latency" or not np.nansum(positions % 1):
        onsets = (positions - arrays.first_sample) / sfreq
    else:
        raise InputError(f'"{source}" holds fractions, so it does not count samples. {_UNITS}')
    return onsets, *arrays.markers(labels, len(onsets), column)


def _labels_beside(arrays: Arrays, positions: str, columns: EventColumns) -> str:
    count, struct = len(arrays[positions]), struct_of(positions)
    fields = {
        field_of(name): name
        for name, array in arrays.items()
        if struct_of(name) == struct and name != positions
        if count in array.shape and array.ndim <= 2
    }
    known = [field for field in fields if is_called(field, "codes")]
    if columns.label in fields or (columns.label is None and len(known) == 1):
        return fields[columns.label or known[0]]
    cure = "Name it:" if fields else "None beside it has that length. Check `markers` and"
    raise unsettled(
        f'it does not say which array has the labels of the {count} cues in "{positions}". {cure}',
        "event_columns",
        [{"label": field} for field in known or fields],
    )
