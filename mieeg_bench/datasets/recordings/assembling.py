"""From a file's channels and cues to the recording that a paradigm takes."""

from collections.abc import Mapping, Sequence

import mne
import numpy as np
import pandas as pd

from mieeg_bench.datasets.notes import note_lost, notes
from mieeg_bench.datasets.recordings.channels import eeg_info
from mieeg_bench.datasets.recordings.reading import BREAK, Cues, Recording, is_bad, is_break
from mieeg_bench.datasets.recordings.timing import Clock
from mieeg_bench.datasets.recordings.units import UnitError, to_volts, unit_name
from mieeg_bench.errors import InputError


def assemble(
    recording: Recording,
    labels: Mapping[str, str],
    cues: Cues,
    offset: float,
    unit: float | None,
    cue_source: str = "the file's markers",
) -> mne.io.BaseRaw:
    """Copy these channels in volts, with the cues, breaks and bad spans.

    Trials start `offset` s after a cue. `unit` overrules the file, in volts for each 1 in it.
    `cue_source` says in words where the cues came from.
    """
    signals, sfreq = recording.signals(list(labels.values()))
    scales = [recording.scales(label) for label in labels.values()]
    try:
        guess = to_volts(signals, sfreq, scales, unit)
    except UnitError:
        if cues:  # a file with no trial does no harm
            raise
    with mne.use_log_level("error"):
        # A new Raw starts at sample 0. MOABB misplaces bad spans in one that starts later.
        raw = mne.io.RawArray(signals, eeg_info(recording.raw, labels, sfreq))
        raw.filenames = [recording.path]
        notes(raw)["warnings"] += recording.warnings
        if cues:
            reading = {"unit": _unit_in_words(scales, unit, guess), "cues": cue_source}
            notes(raw)["readings"].append(reading)
            if guess:
                notes(raw)["warnings"].append(
                    f"The values are taken as {guess}, going by their size"
                )
        annotations = _trials(raw, cues, offset, recording.clock)
        if len(annotations):  # MOABB fails on a run that has other annotations alone
            annotations += marked_spans(recording.annotations, sfreq, raw.n_times)
        return raw.set_annotations(annotations)


def _unit_in_words(
    scales: Sequence[tuple[float, float | None]], unit: float | None, guess: str | None
) -> str:
    if unit:
        return f"{unit_name(unit)}, as the study states"
    if guess:
        return f"{guess}, going by the values' size"
    names = sorted({unit_name(volts) for _, volts in scales if volts})
    if names == ["V"]:  # to which MNE converts whatever the format holds
        return "V, as it is read"
    return f"{' and '.join(names)}, as the file states" if names else "unknown, as it is flat"


def _trials(raw: mne.io.BaseRaw, cues: Cues, offset: float, clock: Clock | None) -> mne.Annotations:
    """Annotate the cues. MOABB would move or lose those near or past an end, so they are noted."""
    sfreq, classes = raw.info["sfreq"], dict[int, str]()
    if clock:
        clock.check([time for time, _ in cues])
    for time, name in cues:
        sample = np.round(time * sfreq)
        fault = clock and clock.fault(time)
        if fault:
            note_lost(raw, time + offset, name, fault)
        elif not all(0 <= at < raw.n_times - 1 for at in (sample, sample + offset * sfreq)):
            note_lost(raw, time + offset, name, "no onset" if np.isnan(time) else "cut off")
        elif int(sample) not in classes:
            classes[int(sample)] = name
        elif classes[int(sample)] == name:
            note_lost(raw, time + offset, name, "repeated marker")
        else:
            raise InputError(
                f'sample {sample:.0f} is marked as both "{classes[int(sample)]}" and "{name}". '
                "Give each class its own markers in `events`."
            )
    return mne.Annotations(np.array(list(classes)) / sfreq, 0, list(classes.values()))


def marked_spans(annotations: pd.DataFrame, sfreq: float, n_times: int) -> mne.Annotations:
    """Return the spans that no trial may overlap."""
    spans, breaks = list[tuple[float, float, str]](), dict[int, int]()
    rows = annotations[["onset", "duration", "text"]].dropna()
    for onset, duration, text in rows.itertuples(index=False):
        if is_break(text):
            # EEGLAB puts a break between two samples, and gives it the length of what was cut out.
            start, length = int(onset * sfreq + 0.6), round(duration * sfreq)
            skipped = length if "acq_skip" in text.lower() and length > 1 else 0
            breaks[start] = max(skipped, breaks.get(start, 0))
        elif is_bad(text):
            spans.append((onset, duration, text.removeprefix("Comment/")))
    reached = 0
    for start, skipped in sorted(breaks.items()):
        if skipped or reached < start < n_times:  # MNE's filters fail on a piece of no length
            # They stop at this text, and unlike "EDGE", MOABB keeps it.
            spans.append((start / sfreq, skipped / sfreq, BREAK))
            reached = max(reached, start + skipped)
    # All at once, as MNE would sort them again after each `append`.
    return mne.Annotations(*([span[field] for span in spans] for field in range(3)))
