"""Opening a file of any format, with what the user tells about it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import mne

from mieeg_bench.core.read_options import EventColumns, ReadOptions
from mieeg_bench.datasets.recordings.channels import with_names
from mieeg_bench.datasets.recordings.epochs import from_epochs, read_arrays
from mieeg_bench.datasets.recordings.event_tables import UNKNOWN_CUE, read_events, with_true_labels
from mieeg_bench.datasets.recordings.reading import (
    Recording,
    companions,
    continues_another,
    read,
    reading,
    with_markers,
)
from mieeg_bench.datasets.recordings.samples import Samples
from mieeg_bench.datasets.recordings.signal_tables import read_signal_table
from mieeg_bench.datasets.recordings.xdf import read_xdf
from mieeg_bench.errors import InputError

Ranks = Sequence[tuple[str, ...]]

_TABLES = (".csv", ".tsv", ".txt")
_EPOCHS = ("-epo.fif", "_epo.fif", "-epo.fif.gz", "_epo.fif.gz")
# Files of a later rank often lie beside a recording: as its source, its samples or notes on it.
CONTINUOUS: Ranks = (
    (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz"),
    (".xdf", ".xdfz", ".ahdr", ".cnt", ".mff", ".cdt", ".nedf", ".nxe", ".ns3", ".lay", ".mefd"),
    (".eeg", ".dat", ".data"),
    _TABLES,
)
EPOCHED: Ranks = ((".set", *_EPOCHS), (".npz", ".mat"))
_READERS = {
    ".xdf": read_xdf,
    ".xdfz": read_xdf,
    ".npz": read_arrays,
    ".mat": read_arrays,
}


def recordings_among(paths: Collection[Path], ranks: Ranks) -> list[Path]:
    """Return the files of the first rank that has any."""
    for suffixes in ranks:
        if found := [path for path in paths if path.name.lower().endswith(suffixes)]:
            return [path for path in found if is_read_alone(path) or not continues_another(path)]
    return []


def is_read_alone(path: Path) -> bool:
    """Tell whether it is no format in which MNE reads a continuous recording."""
    return path.suffix.lower() in (*_READERS, *_TABLES) or path.name.lower().endswith(_EPOCHS)


def files_behind(path: Path, bids_root: Path | None, is_epoched: bool) -> list[Path]:
    """Return the file, and every other whose content decides what is read from it."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if is_epoched:  # EEGLAB's samples, and the later parts of a FIF file
        beside = (file for file in path.parent.iterdir() if file.name.startswith(path.stem))
        return [
            path,
            *(file for file in beside if file != path and file.suffix in (".fdt", ".fif")),
        ]
    return [path] if is_read_alone(path) else companions(path, bids_root)


def open_recording(
    path: Path, options: ReadOptions, keys: Collection[str] = (), bids_root: Path | None = None
) -> Recording:
    """`keys` are the markers that will be looked for. A table may have them in any letter case."""
    with reading(path):
        samples = _samples(path, options, keys)
    recording = Recording.of_samples(samples, path) if samples else read(path, bids_root)
    if options.events_file is not None:
        recording = _with_events(recording, Path(options.events_file), options.event_columns)
    if options.events_file is not None or path.suffix.lower() in _TABLES:
        spellings = {key.casefold(): key for key in keys}
        texts = recording.annotations["text"]
        typed = texts.map(
            lambda text: text if text in keys else spellings.get(text.casefold(), text)
        )
        recording = replace(recording, annotations=recording.annotations.assign(text=typed))
    with reading(path):
        return with_names(recording, options.channel_names)


def _samples(path: Path, options: ReadOptions, keys: Collection[str]) -> Samples | None:
    if path.suffix.lower() in _TABLES:
        return read_signal_table(path, options, keys)
    if reader := _READERS.get(path.suffix.lower()):
        return reader(path, options)
    if path.name.lower().endswith(_EPOCHS):
        return from_epochs(mne.read_epochs(path, proj=False), options)
    if path.suffix.lower() == ".set":
        try:
            mne.io.read_raw_eeglab(path)
        except TypeError:  # which is how MNE tells that it holds epochs
            return from_epochs(mne.read_epochs_eeglab(path), options, has_codes=False)
    return None


def _with_events(recording: Recording, path: Path, columns: EventColumns | None) -> Recording:
    has_only_labels = path.suffix.lower() == ".mat"
    if has_only_labels and UNKNOWN_CUE not in set(recording.annotations["text"]):
        return recording
    if not path.is_file():
        raise InputError(f"events_file: {recording.path} has no {path}. Correct the name.")
    with reading(path):
        if has_only_labels:
            return replace(recording, annotations=with_true_labels(recording.annotations, path))
        raw, clock = recording.raw, recording.samples.clock if recording.samples else None
        events = read_events(path, raw.info["sfreq"], raw.n_times, clock, columns)
        return with_markers(recording, events)
