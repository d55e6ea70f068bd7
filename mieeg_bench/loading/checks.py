"""What a study's trials show about its recordings: wrong scales, flat channels and lost trials."""

from collections import defaultdict
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_kinds import RUN
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.datasets import Recordings
from mieeg_bench.datasets.recordings.units import unit_advice
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.cleaning import in_one_line
from mieeg_bench.signal.amplitude import POSSIBLE_EEG, UNLIKE
from mieeg_bench.signal.quality import unlike_the_rest
from mieeg_bench.study.datasets import Source

_MOST_NAMED = 3
_run_of = itemgetter(*RUN)  # of a row of the notes


def data_warnings(source: Source, trials: TrialSet) -> list[str]:
    """Return what was guessed, left out or found odd. A file in a wrong unit is refused."""
    runs = trials.table.groupby([*RUN, "file"], sort=False)["amplitude"]
    noted = defaultdict(list)
    for row in trials.notes["warnings"]:
        run: tuple[Any, str, str] = _run_of(row)
        noted[row["text"]].append(_name(*run, source.file_of(*run)))
    every = {_name(*run) for run in runs.groups}
    lines = [
        f"{text}." if every <= set(files) else f"In {_some(files)}: {text}."
        for text, files in noted.items()
    ]
    lines += _check_amplitudes(source, runs.median()) + _signal_problems(source, trials)
    return [*source.warnings, *lines]


def describe_reading(source: Source, trials: TrialSet) -> str:
    """Return one line on how a source's files were read."""
    n_runs = len(trials.table.groupby(RUN))
    runs = "1 run" if n_runs == 1 else f"{n_runs} runs"
    return f"Read {runs} of {source.code}: {in_one_line(trials.notes, trials.info.ch_names)}"


def _signal_problems(source: Source, trials: TrialSet) -> list[str]:
    """Sum up in one line what `inspect` lists in full."""
    spectra = {_run_of(row): row["decibels"] for row in trials.notes["spectra"]}
    odd = [
        dict(zip(RUN, at, strict=True)) | asdict(found) for at, found in unlike_the_rest(spectra)
    ]
    found: dict[str, dict[Any, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for row in [*trials.notes["problems"], *odd]:
        where = row["channel"]
        if row["problem"] in ("test signal", "unlike the other runs"):
            where = Path(source.file_of(*_run_of(row))).name
            where = where or "session {session}, run {run}".format(**row)
        found[row["problem"]][row["subject"]][where] = None
    text = "The signal checks excluded nothing, and `mieeg-bench inspect` shows what they found."
    for problem, subjects in found.items():
        named = [
            f"subject {subject} ({', '.join(filter(None, places))})".removesuffix(" ()")
            for subject, places in subjects.items()
        ]
        text += f" {problem.capitalize()}: {_some(named)}."
    return [text] if found else []


def losses(trials: TrialSet) -> list[str]:
    """Return a line for each flat channel, and one on the trials that were dropped."""
    flat: dict[tuple[str, str], str] = {}
    for row in trials.notes["flat"]:
        since = " from {onset:.1f} s of session {session}, run {run}".format(**row)
        flat.setdefault((row["subject"], row["channel"]), since if row["onset"] else "")
    lines = [
        f"Subject {subject}: channel {channel} is flat{since}. "
        "`trials.bad_channels` interpolates it."
        for (subject, channel), since in flat.items()
    ]
    if dropped := len(trials.notes["dropped"]):
        lines.append(f"{dropped} {trials.kind.noun} were dropped. A run lists them in dropped.csv.")
    return lines


def _check_amplitudes(source: Source, amplitudes: pd.Series) -> list[str]:
    """Compare each run with the median run. Only a user's own file can be given another unit."""
    usual, dataset = np.quantile(amplitudes, 0.5, method="lower"), source.dataset
    if not isinstance(dataset, Recordings) and not POSSIBLE_EEG[0] < usual < POSSIBLE_EEG[1]:
        return [f"The trials are about {usual:.2g} µV, which EEG is not. Check the unit."]
    odd = amplitudes[(amplitudes > UNLIKE * usual) | (amplitudes < usual / UNLIKE)]
    other = _name(*(amplitudes == usual).idxmax())
    for run, size in odd.items():
        if isinstance(dataset, Recordings) and Path(run[-1]) not in dataset.units:
            raise InputError(
                f"{run[-1]} has trials of about {size:.2g} µV, and a typical recording, {other}, "
                f"of {usual:.2g} µV. One of their units must be wrong. {unit_advice(run[-1])} "
                "Stating a file's unit also confirms one that is right."
            )
    names = [f"{_name(*run)} ({size:.2g} µV)" for run, size in odd.items()]
    text = f"The trials of {_some(names)} are far from the typical {usual:.2g} µV. Check them."
    return [text] if names else []


def _name(subject: int | str, session: str, run: str, file: str) -> str:
    return f"{Path(file).name or f'session {session}, run {run}'} of subject {subject}"


def _some(names: list[str]) -> str:
    named, n_more = "; ".join(names[:_MOST_NAMED]), len(names) - _MOST_NAMED
    return f"{named} and {n_more} more" if n_more > 0 else named
