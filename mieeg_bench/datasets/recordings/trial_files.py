"""Files that each hold one trial and have its class in their path, joined into runs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_low

import numpy as np
import pandas as pd

from mieeg_bench.core.read_options import unsettled
from mieeg_bench.core.schema import natural_key, spelled_as
from mieeg_bench.datasets.recordings.channels import possible_eeg
from mieeg_bench.datasets.recordings.epochs import joined, round_down
from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.markers import matches
from mieeg_bench.datasets.recordings.order import by_date
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.datasets.recordings.units import unit_name
from mieeg_bench.errors import InputError


def group_trials(found: Sequence[Found], has_runs: bool) -> list[Found]:
    """Return the runs. `{run}` numbers the trials, unless several share it."""
    has_runs |= len({(f.subject, f.session, f.run, f.label) for f in found}) < len(found)
    groups = defaultdict(list)
    for file in found:
        groups[file.subject, file.session, file.run if has_runs else ""].append(file)
    runs = []
    for place, files in groups.items():
        timed = _by_number(files) or by_date({file: file.path for file in files})
        # Without an order in time, each class is one block, as it may have been recorded.
        trials = timed or sorted(
            files, key=lambda f: (f.label.casefold(), natural_key(str(f.path)))
        )
        path = trials[0].path  # what stands for the run wherever another has its file
        if len(trials) > 1:
            path = path.with_name(f"{path.name} and {len(trials) - 1} more")
        runs.append(Found(path, *place, trials=tuple(trials), is_in_time_order=bool(timed)))
    return runs


def _by_number(files: list[Found]) -> list[Found] | None:
    """Paths give the order in time if their numbers count through all classes, or are times."""
    found = [list(map(int, re.findall(r"\d+", str(file.path)))) for file in files]
    if len(set(map(len, found))) > 1:
        return None
    labels, counters = [file.label for file in files], []
    for numbers in zip(*found, strict=True):
        is_label = list(map(str, numbers)) == [label.lstrip("0") or "0" for label in labels]
        in_class = len(set(zip(labels, numbers, strict=True))) == len(files) > len(set(numbers))
        if not is_label and not (in_class and max(numbers) <= len(files)):
            counters.append(numbers)
    places = dict(zip(zip(*counters, strict=True), files, strict=False))
    return [places[place] for place in sorted(places)] if len(places) == len(files) else None


def join_trials(
    run: Found, recordings: Sequence[Recording], keys: Collection[str], end: float
) -> Recording:
    """Lay the files end to end, each with its label as a marker at its first sample.

    `keys` are the labels that will be looked for, and a trial should last for `end` seconds.
    """
    first = recordings[0]
    form = _form(first)
    for recording in recordings[1:]:
        difference = form ^ _form(recording)
        if difference:
            raise InputError(
                f"{first.path} and {recording.path} differ: only one has {min(difference)}. "
                "Leave one out with `skip`, or give `sfreq` if the rate comes from time stamps."
            )
    shared = set.intersection(*(set(recording.raw.ch_names) for recording in recordings))
    labels, sfreq = [name for name in first.raw.ch_names if name in shared], first.raw.info["sfreq"]
    trials = [_numbers(recording, labels) for recording in recordings]
    markers, seconds = [], {}
    for file, trial in zip(run.trials, trials, strict=True):
        marker = spelled_as(file.label, keys)
        markers.append([marker])
        if any(matches(key, marker) for key in keys):
            seconds[file.path.name] = trial.shape[1] / sfreq
    noted = dict.fromkeys(text for recording in recordings for text in recording.warnings)
    whole = joined(
        trials,
        markers,
        labels,
        sfreq,
        0,
        "the files' names",
        units=[_unit(first, label) for label in labels],
        kinds=first.raw.get_channel_types(list(map(first.raw.ch_names.index, labels))),
        bads=sorted({name for one in recordings for name in one.raw.info["bads"]} & shared),
        warnings=[*noted, *_warnings(run, seconds, end, 1 / sfreq)],
        path=Path(os.path.commonpath([file.path for file in run.trials])),
    )
    tables = [whole.annotations]
    for recording, start in zip(recordings, whole.annotations["onset"], strict=False):  # the cues
        faults = recording.faults()
        faults = faults[faults["onset"] + faults["duration"] > 0]
        tables.append(faults.assign(onset=faults["onset"] + start))
    return replace(whole, annotations=pd.concat(tables))


def _form(recording: Recording) -> set[str]:
    """Return in words what must be the same in all files."""
    eeg = possible_eeg(recording)
    channels = (f"the channel {label} in {_unit(recording, label) or 'no unit'}" for label in eeg)
    return {f"a rate of {recording.raw.info['sfreq']:g} Hz", *channels}


def _unit(recording: Recording, label: str) -> str:
    _, volts = recording.scales(label)
    return unit_name(volts) if volts else ""


def _numbers(recording: Recording, labels: list[str]) -> np.ndarray:
    """Return the numbers as the file holds them, so that all files get one unit."""
    applied = [recording.scales(label)[0] for label in labels]
    return recording.signals(labels)[0] / np.array(applied)[:, None]


def _warnings(run: Found, seconds: Mapping[str, float], end: float, step: float) -> list[str]:
    """`seconds` has the length of each file of a wanted class, and `step` is that of a sample."""
    warnings = []
    usual = median_low(seconds.values() or [end])
    short = [name for name, length in seconds.items() if length + 2 * step < end]
    if short and len(short) == len(seconds):
        raise unsettled(
            f"the files of {run.path} last about {usual:.3g} s, and `interval` ends {end:g} s "
            "after their first sample. Give",
            "interval",
            [[0, round_down(usual)]],
        )
    if short:
        warnings.append(
            f"These files end before `interval` does: {', '.join(short):.300}. A trial past its "
            "file's end is dropped, as across a break"
        )
    if usual > 2 * end:
        warnings.append(f"A file gives one trial, and its signal after {end:g} s is not used")
    unwanted = sorted({file.label for file in run.trials if file.path.name not in seconds})
    if unwanted:
        warnings.append(f"Files give no trial if `events` lacks their label: {', '.join(unwanted)}")
    return warnings
