"""The table of file formats, and opening a file with what the user tells about it.

A new format is a function like `read_xdf`, and a row of `FORMATS` that names it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import mne

from mieeg_bench.core.read_options import EventColumns, ReadOptions
from mieeg_bench.core.schema import spelled_as
from mieeg_bench.datasets.recordings.arrays import Arrays
from mieeg_bench.datasets.recordings.channels import with_names
from mieeg_bench.datasets.recordings.continuous_arrays import from_matrix
from mieeg_bench.datasets.recordings.epochs import from_arrays, from_epochs, read_eeglab_epochs
from mieeg_bench.datasets.recordings.event_tables import (
    UNKNOWN_CUE,
    label_unknown_cues,
    read_events,
)
from mieeg_bench.datasets.recordings.mne_formats import (
    MneRecording,
    companions,
    continues_another,
    read_with_mne,
    with_sidecars,
)
from mieeg_bench.datasets.recordings.reading import Recording, reading
from mieeg_bench.datasets.recordings.signal_tables import read_signal_table
from mieeg_bench.datasets.recordings.xdf import read_xdf
from mieeg_bench.errors import InputError


@dataclass(frozen=True)
class Format:
    """The files with these `suffixes`, in any letter case.

    Of the files that fit a pattern, only those of the lowest `rank` are recordings. The others
    often lie beside one, as its source, its samples or notes on it. Ranks 1 and 2 are sought in a
    BIDS folder, and one of rank 2 may be a folder itself. `read` takes the path, the user's options
    and the markers that will be looked for. `datasets` are those that take it.
    """

    suffixes: tuple[str, ...]
    rank: float
    read: Callable[[Path, ReadOptions, Collection[str]], Recording]
    datasets: tuple[str, ...] = ("Recordings",)

    def fits(self, path: Path) -> bool:
        """Tell whether a file's name has one of the suffixes."""
        return path.name.lower().endswith(self.suffixes)


def _read_fif_epochs(path: Path, options: ReadOptions, *_: object) -> Recording:
    return from_epochs(mne.read_epochs(path, proj=False), options)


def _read_eeglab(path: Path, options: ReadOptions, *_: object) -> Recording:
    try:
        mne.io.read_raw_eeglab(path)
    except TypeError:  # which is how MNE tells that it holds epochs
        return read_eeglab_epochs(path, options)
    return read_with_mne(path)


def _read_arrays(path: Path, options: ReadOptions, *_: object) -> Recording:
    arrays = Arrays.load(path)
    signal = arrays.signal(options.data)
    read = from_arrays if arrays[signal].ndim == 3 else from_matrix
    return read(arrays, signal, options)


_RARE = (".ahdr", ".cnt", ".mff", ".cdt", ".nedf", ".nxe", ".ns3", ".lay", ".mefd")
_BOTH = ("Recordings", "Epoched")
FIF_EPOCHS = Format(
    ("-epo.fif", "_epo.fif", "-epo.fif.gz", "_epo.fif.gz"), 1, _read_fif_epochs, ("Epoched",)
)
TABLES = Format((".csv", ".tsv", ".txt"), 4, read_signal_table)
ARRAYS = Format((".npz", ".mat"), 5, _read_arrays, _BOTH)
# A file has the first format that fits it.
FORMATS = [
    FIF_EPOCHS,
    Format((".edf", ".bdf", ".gdf", ".vhdr", ".fif", ".fif.gz"), 1, read_with_mne),
    Format((".set",), 1, _read_eeglab, _BOTH),
    Format((".xdf", ".xdfz"), 2, read_xdf),
    Format(_RARE, 2, read_with_mne),
    Format((".eeg", ".dat", ".data"), 3, read_with_mne),
    TABLES,
    ARRAYS,
]
ANY_FORMAT = Format(("",), 9, read_with_mne)  # also what a user's reader takes


def formats_of(dataset: str) -> list[Format]:
    """Return the formats that "Recordings" or "Epoched" takes."""
    return [kind for kind in FORMATS if dataset in kind.datasets]


def format_of(path: Path) -> Format:
    """Return a file's format. One with an unknown suffix is left to MNE."""
    return next((kind for kind in FORMATS if kind.fits(path)), ANY_FORMAT)


def is_raw_of_mne(path: Path) -> bool:
    """Tell whether it is a format in which MNE reads a continuous recording."""
    return format_of(path).read in (read_with_mne, _read_eeglab)


def is_whole_recording(path: Path) -> bool:
    """Tell whether this is a file, or a folder that is one recording, as `run.mff` is."""
    return path.is_file() or format_of(path).rank == 2


def recordings_among(paths: Collection[Path], formats: Sequence[Format]) -> list[Path]:
    """Return the files in those of these formats that have the lowest rank with any."""
    for rank in sorted({kind.rank for kind in formats}):
        found = [path for path in paths if any(k.rank == rank and k.fits(path) for k in formats)]
        if found:
            return [path for path in found if not (is_raw_of_mne(path) and continues_another(path))]
    return []


def files_behind(path: Path, bids_root: Path | None, has_reader: bool, is_cut: bool) -> list[Path]:
    """Return the file, and every other whose content decides what is read from it."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if has_reader:  # other files that it opens are noted as it runs
        return [path]
    if is_cut:  # EEGLAB's samples, and the later parts of a FIF file
        beside = (file for file in path.parent.iterdir() if file.name.startswith(path.stem))
        return [path, *(file for file in beside if file.suffix in (".fdt", ".fif"))]
    return companions(path, bids_root) if is_raw_of_mne(path) else [path]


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
    if options.reader and not reader:
        raise InputError(
            f"{path} is to be read by the function {options.reader}, which is imported only if you "
            "name it. Give it as --reader, or `--reader mne.io.read_raw` for a format of MNE's."
        )
    with reading(path):
        if reader:
            recording = _of_reader(reader(path), options)
        else:
            recording = format_of(path).read(path, options, keys)
    recording.path, recording.trigger = path, options.marker_column
    if bids_root and isinstance(recording, MneRecording):
        recording = with_sidecars(recording, path, bids_root)
    if options.events_file:
        recording = _with_events(recording, Path(options.events_file), options.event_columns)
    if options.events_file or TABLES.fits(path):
        table = recording.annotations
        table["text"] = table["text"].map(cache(partial(spelled_as, options=keys)))
    with reading(path):
        return with_names(recording, options.channel_names)


def _of_reader(content: object, options: ReadOptions) -> Recording:
    """Wrap MNE's `Raw` or `Epochs`, as a user's reader returns them."""
    if isinstance(content, mne.BaseEpochs):
        return from_epochs(content, options)
    if not isinstance(content, mne.io.BaseRaw):
        raise InputError(
            f"the reader returned {type(content).__name__}. It must return MNE's `Raw` or `Epochs`."
        )
    return Recording.of(content)


def _with_events(recording: Recording, path: Path, columns: EventColumns | None) -> Recording:
    has_only_labels = path.suffix.lower() == ".mat"
    if has_only_labels and UNKNOWN_CUE not in set(recording.annotations["text"]):
        return recording
    if not path.is_file():
        raise InputError(f"events_file: {recording.path} has no {path}. Correct the name.")
    with reading(path):
        if has_only_labels:
            label_unknown_cues(recording.annotations, path)
            return recording
        raw = recording.raw
        events = read_events(path, raw.info["sfreq"], raw.n_times, recording.clock, columns)
        return recording.with_markers(events)
