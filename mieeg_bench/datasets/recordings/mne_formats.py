"""The formats that MNE reads: what it must be told, what it passes over, and BIDS's sidecars."""

import re
import shutil
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import edfio
import mne
import mne_bids
import numpy as np
import pandas as pd

from mieeg_bench.datasets.recordings.reading import Recording, annotation_table, distinct, reading
from mieeg_bench.datasets.recordings.units import in_volts, parse_unit
from mieeg_bench.errors import InputError

_EDF = (".edf", ".bdf")
_MIXED_RATES = (*_EDF, ".gdf")  # each channel has a rate and a unit of its own
_GDF_BREAK = "32766"
_SIDECARS = ("eeg.json", "events.tsv", "events.json", "channels.tsv", "electrodes.tsv")
# MNE only warns of these, and returns the part that it could read.
_DAMAGE = "Number of records|Invalid tag|FIF tag directory missing|FIF raw buffer"
# Bytes of a Neuroscan file: its header, each channel's, and the places of three of its numbers.
_CNT_HEADER, _CNT_CHANNEL = 900, 75
_CNT_N_CHANNELS, _CNT_N_SAMPLES, _CNT_EVENTS = 370, 864, 886


class MneRecording(Recording):
    """A file that MNE has opened, and scales by its format's rules."""

    path: Path

    def at_own_rate(self, labels: Sequence[str]) -> mne.io.BaseRaw:
        """Read with faster channels, these would be resampled, and each marker would ring."""
        if self.path.suffix.lower() not in _MIXED_RATES:
            return self.raw
        others = [label for label in self.raw.ch_names if label not in labels]
        with reading(self.path):
            return mne.io.read_raw(self.path, exclude=others, **_options(self.path))

    def scales(self, label: str) -> tuple[float, float | None]:
        """Return the volts that a 1 in the file stands for: to MNE, and as the file states them."""
        index, suffix = self.raw.ch_names.index(label), self.path.suffix.lower()
        if suffix in _MIXED_RATES:  # MNE takes all units but `uV` and `mV` for volts
            applied = float(self.raw._raw_extras[0]["units"][index])
        elif suffix in (".vhdr", ".ahdr"):
            applied = self.raw.info["chs"][index]["range"]
        else:
            return (1e-6, 1e-6) if suffix == ".set" else (1.0, 1.0)
        stated = in_volts(self.raw._orig_units.get(label, "")) if applied == 1 else applied
        return applied, stated


def read_with_mne(path: Path, *_: object) -> Recording:
    """Open a continuous recording, or say why it cannot be read in full."""
    suffix = path.suffix.lower()
    with reading(path) as caught:
        if suffix == ".dat" and _start_of(path).startswith((b"BCI2000V=", b"HeaderLen")):
            return _read_bci2000(path)
        read_raw = _read_brainvision if suffix == ".vhdr" else mne.io.read_raw
        recording = MneRecording.of(read_raw(path, **_options(path)), path)
        warned = [str(warning.message) for warning in caught]
        _check_whole(path, warned)
        if any("data range" in message for message in warned):
            recording.annotations = _all_annotations(recording)
    table = recording.annotations
    if suffix in _EDF:
        table["text"] = table["text"].str.encode("latin1").str.decode("utf-8", "backslashreplace")
    if suffix == ".gdf":
        table["text"] = table["text"].replace(_GDF_BREAK, "boundary")
    return recording


def _start_of(path: Path, size: int = 256) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _options(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix == ".cnt":
        return _cnt_options(path)
    if suffix not in _EDF:
        return {"ch_type": "eeg"} if suffix == ".data" else {}  # Nicolet's states no types
    # Latin-1 passes every byte on. MNE would round a trigger's 7.9999 down, so only BioSemi's
    # own is read as one.
    stim_channel = "Status" if suffix == ".bdf" else None
    return {"encoding": "latin1", "stim_channel": stim_channel, "exclude_after_unique": True}


def _check_whole(path: Path, warned: list[str]) -> None:
    suffix = path.suffix.lower()
    if suffix in _EDF:
        header = _start_of(path).decode("latin1")
        kind = header[192:197]
        read = edfio.read_edf if suffix == ".edf" else edfio.read_bdf
        if kind in ("EDF+D", "BDF+D") and not read(path).is_continuous:
            raise InputError(
                f"{path} has gaps ({kind}), which would shift its markers. "
                "Export each part as a run."
            )
        if header[236:244].strip() == "-1":  # the recorder never wrote a length
            return
    # BrainVision's header has no length, so only markers past the end tell.
    damage = "outside data range" if suffix == ".vhdr" else _DAMAGE
    for message in warned:
        if re.match("MarkerFile .* not found; no annotations", message):
            raise InputError(
                f"{path} names a file that is not beside it. Copy it, or correct its "
                "`MarkerFile` line."
            )
        if re.search(damage, message):
            raise InputError(
                f'{path} is truncated or damaged. Copy or export it again. MNE says: "{message}"'
            )


def _all_annotations(recording: MneRecording) -> pd.DataFrame:
    """MNE omits annotations outside the data, and moves one that starts before it to the start."""
    raw, path = recording.raw, recording.path
    if path.suffix.lower() == ".gdf":
        _, samples, codes, *_ = raw._raw_extras[0]["events"]
        return annotation_table(mne.Annotations(samples / raw.info["sfreq"], 0, codes))
    if path.suffix.lower() not in (*_EDF, ".set"):
        return recording.annotations
    with TemporaryDirectory() as folder:
        if not path.suffix.islower():  # this reader of MNE's knows no other
            path = shutil.copyfile(path, Path(folder, path.name.lower()))
        return annotation_table(mne.read_annotations(path, encoding="latin1"))


def _read_bci2000(path: Path) -> Recording:
    """MNE gives the counts and `StimulusCode`. The header adds the channels' names and gains."""
    raw = mne.io.read_raw_bci2k(path, preload=True)
    values, count = raw.get_data(), raw.get_channel_types().count("eeg")
    header = _start_of(path, int(re.findall(rb"HeaderLen= *(\d+)", _start_of(path))[0]))

    def listed(parameter: str) -> list[str]:
        found = re.search(rf" {parameter}= *(\d+) (.*)", header.decode("latin1"))
        return found[2].split()[:count] if found and int(found[1]) >= count else []

    labels = distinct(map(unquote, listed("ChannelNames") or raw.ch_names[:count]))
    labels += ["StimulusCode"] * (len(values) - count)
    unit = ""
    with suppress(ValueError):  # a gain may be `auto`
        gains = [1e6 * parse_unit(gain) for gain in listed("SourceChGain")]
        if gains:
            values[:count] *= np.array(gains)[:, None]
            unit = "uV"
    return Recording.of_array(values, raw.info["sfreq"], labels, {}, unit)


def _cnt_options(path: Path) -> dict[str, Any]:
    """Tell MNE the width of a Neuroscan file's numbers, if its header miscounts the samples."""
    content = np.memmap(path, np.uint8, "r")
    if bytes(content[:7]) != b"Version":  # ANT's files have the same ending
        return {}
    n_channels = int(np.frombuffer(content, "<u2", 1, _CNT_N_CHANNELS)[0])
    n_samples, end = (
        np.frombuffer(content, "<u4", 1, at)[0] for at in (_CNT_N_SAMPLES, _CNT_EVENTS)
    )
    data = content[_CNT_HEADER + _CNT_CHANNEL * n_channels : end]
    if len(data) in (width * n_channels * int(n_samples) for width in (2, 4)):
        return {}
    # The upper half of a 32-bit number hardly moves. In a 16-bit file it is another sample.
    rows = min(len(data) // (4 * n_channels), 100_000)
    upper = np.frombuffer(data, "<i2", 2 * n_channels * rows).reshape(rows, -1)[:, 1::2]
    still = np.mean(np.abs(np.diff(upper.astype(int), axis=0)) <= 1)
    if 0.7 < still < 0.98:
        raise InputError(
            "its header does not tell whether its numbers have 16 or 32 bits. Name a function "
            "that gives `mne.io.read_raw_cnt` the `data_format` as `reader`."
        )
    return {"data_format": "int32" if still >= 0.98 else "int16", "recompute_n_samples": True}


def _read_brainvision(header: Path) -> mne.io.BaseRaw:
    """Refuse a header that names its samples' file as it was called before a renaming."""
    try:
        raw = mne.io.read_raw_brainvision(header)
        named = Path(raw.filenames[0])
    except FileNotFoundError as error:
        if not error.filename:
            raise
        raw, named = None, Path(error.filename)
    beside = header.with_suffix(named.suffix)
    if beside.is_file() and (raw is None or not named.samefile(beside)):
        raise InputError(
            f"its line `DataFile={named.name}` does not name {beside.name}, as if the files were "
            f"renamed. In a text editor, write `DataFile={beside.name}` and "
            f"`MarkerFile={header.stem}.vmrk` into it."
        )
    if raw is None:
        raise InputError(
            f"its line `DataFile={named.name}` names no file beside it. Copy that file there, or "
            "correct the line in a text editor."
        )
    return raw


def with_sidecars(recording: Recording, path: Path, bids_root: Path) -> Recording:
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
    return replace(recording.with_markers(listed), raw=raw)


def _events(file: Path) -> pd.DataFrame:
    found = mne_bids.events_file_to_annotation_kwargs(file)
    table = annotation_table(
        mne.Annotations(found["onset"], found["duration"], found["description"])
    )
    rows = pd.read_csv(file, sep="\t", dtype=str, na_filter=False, encoding_errors="replace")
    if "trial_type" not in rows:
        return table
    # MNE-BIDS makes `left/1` and `left/2` of a type that has two values. Both are still `left`.
    types = table["text"].map(lambda text: text.rpartition("/")[0])
    divided = types.isin(rows["trial_type"]) & ~table["text"].isin(rows["trial_type"])
    untimed = rows["trial_type"][pd.to_numeric(rows["onset"], errors="coerce").isna()]
    return pd.concat([table, table[divided].assign(text=types[divided]), untimed.to_frame("text")])


def companions(path: Path, bids_root: Path | None = None) -> list[Path]:
    """Return the file, and every other whose content decides what is read from it."""
    files = [path]
    if path.suffix.lower() not in _MIXED_RATES:
        files += [Path(name) for name in read_with_mne(path).raw.filenames if name]
    if path.suffix.lower() == ".vhdr":
        header = path.read_text("utf-8", errors="replace")
        named = [path.parent / name.strip() for name in re.findall("MarkerFile=(.+)", header)]
        files += [file for file in (*named, path.with_suffix(".vmrk")) if file.is_file()][:1]
    if bids_root is not None:
        files += _sidecars(path, bids_root)
    return list({file.resolve(): file for file in files}.values())


def _sidecars(path: Path, bids_root: Path) -> list[Path]:
    with suppress(ValueError, KeyError), mne.use_log_level("error"):  # reading names a bad name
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
