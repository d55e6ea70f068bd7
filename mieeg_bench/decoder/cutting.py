"""From a new recording to plain trials, through the steps that made the training trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import mne

from mieeg_bench.datasets.recordings.assembling import assemble
from mieeg_bench.datasets.recordings.finding import bids_root_of
from mieeg_bench.datasets.recordings.markers import Markers, list_markers
from mieeg_bench.datasets.recordings.reading import read
from mieeg_bench.decoder.card import Card, Preprocessing, Reading
from mieeg_bench.decoder.matching import CUE, match_channels, match_cues, read_markers
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.paradigms.cleaning import notes
from mieeg_bench.signal.trials import Trials
from mieeg_bench.study.loading import blaming

Groups = Sequence[Sequence[str]]


@dataclass(frozen=True)
class CutRecording:
    """A recording's trials, and why others were dropped. Onsets are the cues' times in seconds."""

    name: str
    trials: Trials | None
    onsets: list[float]
    dropped: dict[float, str]
    flat: list[str]
    markers: set[str]


def cut_recording(
    recording: Path | mne.io.BaseRaw,
    name: str,
    card: Card,
    groups: Groups,
    offset: float,
    bad_channels: Sequence[str],
) -> CutRecording:
    source, markers = _open(recording, card.reading, groups)
    present = {marker for found in markers.values() for marker in found}
    with blaming(name):
        labels, bads = match_channels(source, card, bad_channels)
        if not (cues := match_cues(markers, groups)):
            raise InputError(
                f"it has none of the markers {', '.join(key for keys in groups for key in keys)}. "
                f"{list_markers(present)} Name those of the trials with --events."
            )
    sfreq = source.info["sfreq"]
    dropped = dict.fromkeys(cues, "cut off")
    inside = {sample: CUE for sample in cues if 0 <= sample + offset * sfreq < source.n_times - 1}
    trials, onsets, flat = None, [], []
    if inside:
        path = recording if isinstance(recording, Path) else None
        raw = assemble(source, labels, inside, offset, path)
        epochs, trials = _apply_paradigm(raw, card.preprocessing, offset, bads)
        for trial in notes(epochs)["dropped"]:
            dropped[round((trial["onset"] - offset) * sfreq)] = trial["reason"]
        for sample in epochs.events[:, 0].tolist():
            dropped.pop(sample, None)
        onsets, flat = (epochs.events[:, 0] / sfreq + offset).tolist(), notes(epochs)["flat"]
    reasons = {sample / sfreq + offset: reason for sample, reason in dropped.items()}
    return CutRecording(name, trials, onsets, reasons, flat, present)


def _open(
    recording: Path | mne.io.BaseRaw, reading: Reading, groups: Groups
) -> tuple[mne.io.BaseRaw, Markers]:
    """Read BIDS sidecars if training did, or if the file itself has none of the markers."""
    if not isinstance(recording, Path):
        return recording, read_markers(recording, reading)
    root = bids_root_of(recording.absolute())
    if root is None or not reading.bids:
        markers = read_markers(source := read(recording), reading)
        if root is None or match_cues(markers, groups):
            return source, markers
    source = read(recording.absolute(), root)
    return source, read_markers(source, reading)


def _apply_paradigm(
    raw: mne.io.BaseRaw, settings: Preprocessing, offset: float, bads: list[str]
) -> tuple[mne.BaseEpochs, Trials | None]:
    cleaning = settings.model_dump(include={"reference", "notch", "max_amplitude"})
    paradigm = ImageryTrials(
        None, *settings.band, settings.tmin, settings.tmax, settings.channels, settings.sfreq,
        settings.filter, cleaning=cleaning | {"bad_channels": bads},
    )  # fmt: skip
    # All that the paradigm asks of a dataset.
    interval = offset, offset + max(settings.tmax, 0)
    dataset = SimpleNamespace(event_id={CUE: 1}, interval=interval, unit_factor=1e6)
    *steps, (_, to_trials) = paradigm.make_process_pipelines(dataset)[0].steps
    processed = raw
    for _, step in steps:
        processed = step.transform(processed)
    return processed, to_trials.plain(processed) if len(processed) else None
