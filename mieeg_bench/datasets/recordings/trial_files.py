"""Files that each hold one trial and have its class in their path, joined into runs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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


@dataclass(frozen=True)
class TrialFiles:
    """The files of one run."""

    files: list[Found]
    are_in_time_order: bool

    @property
    def path(self) -> Path:
        """What stands for the run wherever another has its file."""
        first, others = self.files[0].path, len(self.files) - 1
        return first.with_name(f"{first.name} and {others} more") if others else first


def group_trials(found: Sequence[Found], has_runs: bool) -> dict[Found, TrialFiles]:
    """Return each run and its files. `{run}` numbers the trials, unless several share it."""
    has_runs |= len({(f.subject, f.session, f.run, f.label) for f in found}) < len(found)
    groups = defaultdict(list)
    for file in found:
        groups[file.subject, file.session, file.run if has_runs else ""].append(file)
    runs = {place: _in_order(files) for place, files in groups.items()}
    return {Found(run.path, *place): run for place, run in runs.items()}


def _in_order(files: list[Found]) -> TrialFiles:
    """Without an order in time, each class is one block, as it may have been recorded."""
    timed = _by_number(files) or by_date({file: file.path for file in files})
    by_class = sorted(files, key=lambda file: (file.label.casefold(), natural_key(str(file.path))))
    return TrialFiles(timed or by_class, timed is not None)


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
    run: TrialFiles, recordings: Sequence[Recording], keys: Collection[str], end: float
) -> Recording:
    """Lay the files end to end, each with its label as a marker at its first sample.

    `keys` are the labels that will be looked for, and a trial should last for `end` seconds.
    """
    first, form = recordings[0], _form(recordings[0])
    for recording in recordings[1:]:
        if difference := form ^ _form(recording):
            raise InputError(
                f"{first.path} and {recording.path} differ: only one has {min(difference)}. "
                "Leave one out with `skip`, or give `sfreq` if the rate comes from time stamps."
            )
    shared = set.intersection(*(set(recording.raw.ch_names) for recording in recordings))
    labels, sfreq = [name for name in first.raw.ch_names if name in shared], first.raw.info["sfreq"]
    trials = [_numbers(recording, labels) for recording in recordings]
    markers = [[spelled_as(file.label, keys)] for file in run.files]
    seconds = {
        file.path.name: trial.shape[1] / sfreq
        for file, trial, (marker,) in zip(run.files, trials, markers, strict=True)
        if any(matches(key, marker) for key in keys)
    }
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
        path=Path(os.path.commonpath([file.path for file in run.files])),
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
    """Return the file's own numbers, so that all files get one unit, guessed or stated."""
    applied = [recording.scales(label)[0] for label in labels]
    return recording.signals(labels)[0] / np.array(applied)[:, None]


def _warnings(run: TrialFiles, seconds: Mapping[str, float], end: float, step: float) -> list[str]:
    """`seconds` has the length of each file of a wanted class, and `step` is that of a sample."""
    warnings = []
    usual = float(np.quantile(list(seconds.values()), 0.5, method="lower")) if seconds else end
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
    if unwanted := sorted({file.label for file in run.files if file.path.name not in seconds}):
        warnings.append(f"Files give no trial if `events` lacks their label: {', '.join(unwanted)}")
    return warnings
