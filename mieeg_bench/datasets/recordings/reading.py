"""Reading one file through MNE or MNE-BIDS, and finding the files that belong to it."""

import re
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import edfio
import mne
import mne_bids
import numpy as np
import pandas as pd

from mieeg_bench.datasets.recordings.headers import (
    cnt_options,
    is_bci2000,
    read_bci2000,
    read_brainvision,
)
from mieeg_bench.datasets.recordings.samples import EVENTS_TABLE, Samples
from mieeg_bench.datasets.recordings.units import in_volts
from mieeg_bench.errors import InputError, blaming

_MIXED_RATES = (".edf", ".bdf", ".gdf")  # each channel has a rate and a unit of its own
_GDF_BREAK = str(0x7FFE)
_SIDECARS = ("eeg.json", "events.tsv", "events.json", "channels.tsv", "electrodes.tsv")
# MNE only warns of these, and returns the part that it could read.
_DAMAGE: tuple[str, ...] = (
    "Number of records",
    "Invalid tag",
    "FIF tag directory missing",
    "FIF raw buffer",
)


@dataclass(frozen=True)
class Recording:
    """A file's header and annotations. Signals are read when it is known which are needed.

    `annotations` has `onset` in seconds from the first sample, `duration` and `text`. Unlike MNE's,
    it keeps those that lie outside the recording or have no onset.
    """

    raw: mne.io.BaseRaw
    annotations: pd.DataFrame
    path: Path | None = None
    samples: Samples | None = None  # if MNE's readers of recordings did not read it
    names: Mapping[str, str] = field(default_factory=dict)  # by label. An empty one leaves it out
    trigger: str | None = None  # the label of a channel that the user names as the markers' column
    suffix: str = ""  # of the file, if we had MNE read it

    @classmethod
    def of(cls, raw: mne.io.BaseRaw, path: Path | None = None) -> "Recording":
        return cls(raw, _table(raw.annotations, raw.first_time), path)

    @classmethod
    def of_samples(cls, samples: Samples, path: Path | None = None) -> "Recording":
        annotations = samples.annotations()
        kinds = [samples.kinds.get(label, "eeg") for label in samples.labels]
        info = mne.create_info(samples.labels, samples.sfreq, kinds, verbose="error")
        info["bads"] = samples.bads
        return cls(
            mne.io.RawArray(samples.values, info, verbose="error"), annotations, path, samples
        )

    @property
    def epoch(self) -> tuple[float, float] | None:
        """The start and end of its trials from their cue, if they came already cut."""
        return self.samples.epoch if self.samples else None

    def signals(self, labels: Sequence[str]) -> tuple[np.ndarray, float]:
        """Return these channels as MNE scales them, and their rate."""
        raw = self.at_own_rate(labels)
        with reading(self.path):
            return raw.get_data([raw.ch_names.index(name) for name in labels]), raw.info["sfreq"]

    def at_own_rate(self, labels: Sequence[str]) -> mne.io.BaseRaw:
        """Read with faster channels, these would be resampled, and each marker would ring."""
        if self.path is None or self.suffix not in _MIXED_RATES:
            return self.raw
        others = [label for label in self.raw.ch_names if label not in labels]
        with reading(self.path):
            return mne.io.read_raw(self.path, **_options(self.path) | {"exclude": others})

    def scales(self, label: str) -> tuple[float, float | None]:
        """Return the volts that a 1 in the file stands for: to MNE, and as the file states them."""
        if self.samples is not None:
            return 1.0, in_volts(self.samples.units.get(label, ""))
        index = self.raw.ch_names.index(label)
        if self.suffix in _MIXED_RATES:  # MNE takes all units but `uV` and `mV` for volts
            applied = float(self.raw._raw_extras[0]["units"][index])
        elif self.suffix in (".vhdr", ".ahdr"):
            applied = self.raw.info["chs"][index]["range"]
        else:
            return (1e-6, 1e-6) if self.suffix == ".set" else (1.0, 1.0)
        return applied, in_volts(self.raw._orig_units.get(label, "")) if applied == 1 else applied


def read(path: Path, bids_root: Path | None = None) -> Recording:
    """Open a recording, or say why it cannot be read in full."""
    with reading(path) as caught:
        if is_bci2000(path):
            return Recording.of_samples(read_bci2000(path), path)
        read_raw = read_brainvision if path.suffix.lower() == ".vhdr" else mne.io.read_raw
        raw = read_raw(path, **_options(path))
        recording = replace(Recording.of(raw, path), suffix=path.suffix.lower())
        warned = [str(warning.message) for warning in caught]
        fault = _fault(path, warned)
        if not fault and any("data range" in w for w in warned):
            recording = _with_all_annotations(recording, path)
    if fault:
        raise InputError(f"{path} {fault}")
    if "encoding" in _options(path):
        texts = recording.annotations["text"].str.encode("latin1")
        recording.annotations["text"] = texts.str.decode("utf-8", "backslashreplace")
    if path.suffix.lower() == ".gdf":
        recording.annotations.replace({"text": {_GDF_BREAK: "boundary"}}, inplace=True)
    return recording if bids_root is None else _with_sidecars(recording, path, bids_root)


def _options(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix == ".cnt":
        return cnt_options(path)
    if suffix not in (".edf", ".bdf"):
        return {"ch_type": "eeg"} if suffix == ".data" else {}  # Nicolet's states no types
    # Latin-1 passes every byte on. MNE would round a trigger's 7.9999 down, so only BioSemi's
    # own is read as one.
    stim_channel = "Status" if suffix == ".bdf" else None
    return {"encoding": "latin1", "stim_channel": stim_channel, "exclude_after_unique": True}


@contextmanager
def reading(path: Path | None) -> Iterator[list[warnings.WarningMessage]]:
    try:
        with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
            warnings.simplefilter("always")
            yield caught
    except InputError:
        with blaming(path) if path else nullcontext():
            raise
    except Exception as error:  # the readers answer a damaged file with errors of any type
        raise InputError(
            f"Cannot read {path or 'it'}: {str(error).rstrip('.') or type(error).__name__}. "
            "Copy or export it again, or name a function that reads it as `reader`."
        ) from error


def _table(annotations: mne.Annotations, first_time: float = 0) -> pd.DataFrame:
    texts = pd.Series(annotations.description.tolist(), dtype=object)
    onsets = annotations.onset - first_time
    return pd.DataFrame({"onset": onsets, "duration": annotations.duration, "text": texts})


def _with_all_annotations(recording: Recording, path: Path) -> Recording:
    """MNE omits annotations outside the data, and moves one that starts before it to the start."""
    if recording.suffix == ".gdf":
        _, samples, codes, *_ = recording.raw._raw_extras[0]["events"]
        onsets = samples / recording.raw.info["sfreq"]
        return replace(recording, annotations=_table(mne.Annotations(onsets, 0, codes)))
    if recording.suffix not in (".edf", ".bdf", ".set"):
        return recording
    with TemporaryDirectory() as folder:
        if not path.suffix.islower():  # this reader of MNE's knows no other
            path = shutil.copyfile(path, Path(folder, path.name.lower()))
        return replace(recording, annotations=_table(mne.read_annotations(path, encoding="latin1")))


def _with_sidecars(recording: Recording, path: Path, bids_root: Path) -> Recording:
    """Take channels and markers from BIDS's tables. The file's breaks and bad spans still count."""
    try:
        with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
            bids_path = _bids_path(path, bids_root)
            raw = mne_bids.read_raw_bids(bids_path, _options(path))
            events = bids_path.find_matching_sidecar("events", ".tsv", on_error="ignore")
            if events is None:
                return replace(recording, raw=raw)
            listed = _events(events)
    except Exception as error:
        sidecars = ", ".join(file.name for file in _sidecars(path, bids_root))
        raise InputError(
            f"Cannot read the sidecars of {path} ({type(error).__name__}: {error}). "
            f"Check {sidecars} with the BIDS validator."
        ) from error
    return replace(with_markers(recording, listed), raw=raw)


def with_markers(recording: Recording, markers: pd.DataFrame) -> Recording:
    """Replace its annotations, but for its breaks and bad spans."""
    own, markers = recording.annotations, markers.assign(source=EVENTS_TABLE)
    faults = own[own["text"].map(lambda text: is_break(text) or is_bad(text)).astype(bool)]
    return replace(recording, annotations=pd.concat([markers, faults], ignore_index=True))


def _events(file: Path) -> pd.DataFrame:
    found = mne_bids.events_file_to_annotation_kwargs(file)
    table = _table(mne.Annotations(found["onset"], found["duration"], found["description"]))
    rows = pd.read_csv(file, sep="\t", dtype=str, na_filter=False, encoding_errors="replace")
    if "trial_type" not in rows:
        return table
    # MNE-BIDS makes `left/1` and `left/2` of a type that has two values. Both are still `left`.
    types = table["text"].map(lambda text: text.rpartition("/")[0])
    divided = types.isin(rows["trial_type"]) & ~table["text"].isin(rows["trial_type"])
    untimed = rows["trial_type"][pd.to_numeric(rows["onset"], errors="coerce").isna()]
    return pd.concat([table, table[divided].assign(text=types[divided]), untimed.to_frame("text")])


def is_break(text: str) -> bool:
    """Tell whether MNE, EEGLAB or BrainVision marks a jump in time with this annotation."""
    words = r"(comment/)?((bad|edge)[ _])?(boundary|acq_skip|edge$)|new segment|dc correction"
    return re.match(words, text, re.IGNORECASE) is not None


def is_bad(text: str) -> bool:
    return text.removeprefix("Comment/").lower().startswith("bad")


def _fault(path: Path, warned: list[str]) -> str | None:
    suffix, damage = path.suffix.lower(), _DAMAGE
    if suffix in (".edf", ".bdf"):
        with path.open("rb") as file:
            header = file.read(256)
        kind, whole = header[192:197], edfio.read_edf if suffix == ".edf" else edfio.read_bdf
        if kind in (b"EDF+D", b"BDF+D") and not whole(path).is_continuous:
            return (
                f"has gaps ({kind.decode()}), which would shift its markers. "
                "Export each part as a run."
            )
        if header[236:244].strip() == b"-1":  # the recorder never wrote a length
            return None
    if suffix == ".vhdr":  # its header has no length, so only markers past the end tell
        damage = ("outside data range",)
    for message in warned:
        if re.match("MarkerFile .* not found; no annotations", message):
            return "names a file that is not beside it. Copy it, or correct its `MarkerFile` line."
        if any(sign in message for sign in damage):
            return f'is truncated or damaged. Copy or export it again. MNE says: "{message}"'
    return None


def companions(path: Path, bids_root: Path | None = None) -> list[Path]:
    """Return the file, and every other whose content decides what `read` returns."""
    files = [path]
    if path.suffix.lower() not in _MIXED_RATES:
        files += [Path(name) for name in read(path).raw.filenames if name]
    if path.suffix.lower() == ".vhdr":
        header = path.read_text("utf-8", errors="replace")
        named = [path.parent / name.strip() for name in re.findall("MarkerFile=(.+)", header)]
        files += [file for file in (*named, path.with_suffix(".vmrk")) if file.is_file()][:1]
    if bids_root is not None:
        files += _sidecars(path, bids_root)
    return list({file.resolve(): file for file in files}.values())


def _sidecars(path: Path, bids_root: Path) -> list[Path]:
    with suppress(ValueError, KeyError), mne.use_log_level("error"):  # `read` names a bad name
        find = _bids_path(path, bids_root).find_matching_sidecar
        found = (find(Path(name).stem, Path(name).suffix, on_error="ignore") for name in _SIDECARS)
        return list(map(Path, filter(None, found)))
    return []


def _bids_path(path: Path, bids_root: Path) -> mne_bids.BIDSPath:
    return mne_bids.get_bids_path_from_fname(path, check=False).update(root=bids_root)


def continues_another(path: Path) -> bool:
    """Tell whether this is a later part of a split FIF file, which MNE reads with the first."""
    name = re.sub(r"_split-\d+(?=_.*\.fif)", "_split-01", path.name)
    first = path.with_name(re.sub(r"-\d+(?=\.fif(\.gz)?$)", "", name))
    if first == path or not first.is_file():
        return False
    return path.resolve() in [file.resolve() for file in companions(first)]
