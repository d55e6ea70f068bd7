"""Opening a file of any format, with what the user tells about it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne

from mieeg_bench.core.read_options import EventColumns, ReadOptions
from mieeg_bench.datasets.recordings.arrays import Arrays
from mieeg_bench.datasets.recordings.channels import with_names
from mieeg_bench.datasets.recordings.continuous_arrays import from_matrix
from mieeg_bench.datasets.recordings.epochs import from_arrays, from_epochs, read_eeglab_epochs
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
ARRAYS = (".npz", ".mat")
_EPOCHS = ("-epo.fif", "_epo.fif", "-epo.fif.gz", "_epo.fif.gz")
# Files of a later rank often lie beside a recording: as its source, its samples or notes on it.
CONTINUOUS: Ranks = (
    (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz"),
    (".xdf", ".xdfz", ".ahdr", ".cnt", ".mff", ".cdt", ".nedf", ".nxe", ".ns3", ".lay", ".mefd"),
    (".eeg", ".dat", ".data"),
    _TABLES,
    ARRAYS,
)
EPOCHED: Ranks = ((".set", *_EPOCHS), ARRAYS)
ANY_FORMAT: Ranks = (("",),)  # for the user's own reader
_XDF = (".xdf", ".xdfz")


def recordings_among(paths: Collection[Path], ranks: Ranks) -> list[Path]:
    """Return the files of the first rank that has any."""
    for suffixes in ranks:
        if found := [path for path in paths if path.name.lower().endswith(suffixes)]:
            return [path for path in found if is_read_alone(path) or not continues_another(path)]
    return []


def is_read_alone(path: Path) -> bool:
    """Tell whether it is no format in which MNE reads a continuous recording."""
    return path.name.lower().endswith((*_XDF, *_TABLES, *ARRAYS, *_EPOCHS))


def files_behind(path: Path, bids_root: Path | None, formats: Ranks) -> list[Path]:
    """Return the file, and every other whose content decides what is read from it."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if formats is ANY_FORMAT:  # other files that a reader opens are noted as it runs
        return [path]
    if formats is EPOCHED:  # EEGLAB's samples, and the later parts of a FIF file
        beside = (file for file in path.parent.iterdir() if file.name.startswith(path.stem))
        return [
            path,
            *(file for file in beside if file != path and file.suffix in (".fdt", ".fif")),
        ]
    return [path] if is_read_alone(path) else companions(path, bids_root)


def open_recording(
    path: Path,
    options: ReadOptions,
    keys: Collection[str] = (),
    bids_root: Path | None = None,
    reader: Callable[[Path], Any] | None = None,
) -> Recording:
    """Open a file of any format.

    `keys` are the markers that will be looked for. A table may have them in any letter case.
    `options.reader` is never imported here, since it may come from a stranger's decoder. The caller
    passes the function as `reader`.
    """
    if reader is not None:
        with reading(path):
            recording = _of_reader(reader(path), path, options)
    elif options.reader is not None:
        raise InputError(
            f"{path} is to be read by the function {options.reader}, which is imported only if you "
            "name it. Give it as --reader, or `--reader mne.io.read_raw` for a format of MNE's."
        )
    else:
        with reading(path):
            samples = _samples(path, options, keys)
        recording = Recording.of_samples(samples, path) if samples else read(path, bids_root)
    recording = replace(recording, trigger=options.marker_column)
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


def _of_reader(content: Any, path: Path, options: ReadOptions) -> Recording:
    if isinstance(content, mne.BaseEpochs):
        return Recording.of_samples(from_epochs(content, options), path)
    if not isinstance(content, mne.io.BaseRaw):
        raise InputError(
            f"the reader returned {type(content).__name__}. It must return MNE's `Raw` or `Epochs`."
        )
    return Recording.of(content, path)


def _samples(path: Path, options: ReadOptions, keys: Collection[str]) -> Samples | None:
    suffix = path.suffix.lower()
    if suffix in _XDF:
        return read_xdf(path, options)
    if suffix in _TABLES:
        return read_signal_table(path, options, keys)
    if suffix in ARRAYS:
        arrays = Arrays.load(path)
        signal = arrays.signal(options.data)
        read_signal = from_arrays if arrays.by_name[signal].ndim == 3 else from_matrix
        return read_signal(arrays, signal, options)
    if path.name.lower().endswith(_EPOCHS):
        return from_epochs(mne.read_epochs(path, proj=False), options)
    if suffix == ".set":
        try:
            mne.io.read_raw_eeglab(path)
        except TypeError:  # which is how MNE tells that it holds epochs
            return read_eeglab_epochs(path, options)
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
