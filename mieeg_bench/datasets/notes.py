"""What reading and cleaning found in a recording. It travels in MNE's slot for such things."""

import math
from typing import Any, TypedDict

import mne


class DataWarning(UserWarning):
    """Something was guessed or left out when a recording was read."""


class Notes(TypedDict):
    """Lists of plain values, so that they can be stored with the trials."""

    warnings: list[str]
    left_out: list[str]  # channels
    flat: list[dict[str, Any]]  # channel, onset
    dropped: list[dict[str, Any]]  # onset, label, reason
    markers: list[dict[str, str]]  # a key of `events`, and the marker that it stands for
    readings: list[dict[str, str]]  # the `unit` of the file's numbers, and the source of its `cues`
    problems: list[dict[str, str]]  # channel, problem, detail
    spectra: list[dict[str, Any]]  # the typical channel's `decibels`, and the run's `signature`


def notes(recording: mne.io.BaseRaw | mne.BaseEpochs) -> Notes:
    """Return a recording's notes, to read or to add to."""
    if not recording.info.get("temp"):
        recording.info["temp"] = {kind: [] for kind in Notes.__annotations__}
    return recording.info["temp"]


def note_lost(raw: mne.io.BaseRaw, onset: float, label: str, reason: str) -> None:
    """Note a trial that is dropped. Its onset may be NaN."""
    known = None if math.isnan(onset) else onset
    notes(raw)["dropped"].append({"onset": known, "label": label, "reason": reason})
