"""What MNE needs to be told about three formats that it reads, or leaves out of their headers."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mne
import numpy as np

from mieeg_bench.datasets.recordings.samples import Samples, distinct
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.errors import InputError

# Bytes of a Neuroscan file: its header, each channel's, and the places of three of its numbers.
_CNT_HEADER, _CNT_CHANNEL = 900, 75
_CNT_N_CHANNELS, _CNT_N_SAMPLES, _CNT_EVENTS = 370, 864, 886


def is_bci2000(path: Path) -> bool:
    if path.suffix.lower() != ".dat":
        return False
    with path.open("rb") as file:
        return file.read(9) in (b"BCI2000V=", b"HeaderLen")


def read_bci2000(path: Path) -> Samples:
    """MNE gives the counts and `StimulusCode`. The header adds the channels' names and gains."""
    raw = mne.io.read_raw_bci2k(path, preload=True)
    values, count = raw.get_data(), raw.get_channel_types().count("eeg")
    with path.open("rb") as file:
        header = file.read(int(re.findall(rb"HeaderLen= *(\d+)", file.readline())[0]))

    def listed(parameter: str) -> list[str]:
        found = re.search(rf" {parameter}= *(\d+) (.*)", header.decode("latin1"))
        return found[2].split()[:count] if found and int(found[1]) >= count else []

    names = distinct(map(unquote, listed("ChannelNames") or raw.ch_names[:count]))
    triggers = ["StimulusCode"] * (len(values) - count)
    samples = Samples(values, raw.info["sfreq"], names + triggers, {})
    with suppress(ValueError):  # a gain may be `auto`
        if gains := [1e6 * parse_unit(gain) for gain in listed("SourceChGain")]:
            values[:count] *= np.array(gains)[:, None]
            samples.units = dict.fromkeys(names, "uV")
    return samples


def cnt_options(path: Path) -> dict[str, Any]:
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


def read_brainvision(header: Path) -> mne.io.BaseRaw:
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
