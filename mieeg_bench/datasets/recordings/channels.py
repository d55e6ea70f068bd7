"""From a file's channel labels to the EEG channels, under their standard names."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest

import mne
import numpy as np

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.datasets.head import electrode_directions, standard_montage
from mieeg_bench.datasets.notes import notes
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.errors import InputError

_OLD_NAMES = {"t3": "T7", "t4": "T8", "t5": "P7", "t6": "P8"}
_AFFIXES = re.compile(r"^EEG[\s:_-]+(?=\S)|[\s_-]+(REF|LE|AR|AVG|CAR)$", re.IGNORECASE)
# A trigger's name has only such words, as `STI 014`, `Event marker` and `StimulusCode` have.
_TRIGGER = re.compile(
    r"(stim(ulus|ulation)?|sti|trig(ger)?|trg|mark(er)?|mr?k|event|label|class|target|status|ttl"
    r"|din|digi(tal)?|sync)(s|code|id|value|int|ch(an(nel)?)?|in(put)?|trigger|marker|label|\d)*",
    re.IGNORECASE,
)
# Such a channel, as `predicted_label`, gives no cues, and is not decoded either.
_LIKE_A_TRIGGER = re.compile(
    r"stim|trig|mark|event|label|class|target"
    r"|(?<![a-z])(sti|status|trg|mk|ttl|din|digi|sync)(?![a-z])",
    re.IGNORECASE,
)
_OTHER_SIGNAL = re.compile(
    r"eog|ecg|ekg|emg|(?<![a-z])("
    r"[hv]eo[a-z]?|[lr]oc|[lis]o(?=[12]|$)|eyes?|chin|exg|gsr|eda|erg|resp[a-z]*|temp[a-z]*|plet[a-z]*"
    r"|ppg|pulse|s[ap]o(?=2)|acc[a-z]*|gyro[a-z]*|[xyz]_dir|aux|misc|dc|photic|counter|battery"
    r"|cq|sample[a-z]*|time(stamp)?|annotations?"
    r")(?![a-z])",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"([A-H]|EEG|Ch|Chan|Channel|El|Electrode)?[ _-]?\d+", re.IGNORECASE)
# BCI Competition IV 2a names five electrodes in its GDF files, and MNE numbers the others.
_LABELS_2A = [
    "EEG-Fz", "EEG-0", "EEG-1", "EEG-2", "EEG-3", "EEG-4", "EEG-5", "EEG-C3", "EEG-6", "EEG-Cz",
    "EEG-7", "EEG-C4", "EEG-8", "EEG-9", "EEG-10", "EEG-11", "EEG-12", "EEG-13", "EEG-14", "EEG-Pz",
    "EEG-15", "EEG-16",
]  # fmt: skip


@dataclass(frozen=True)
class Channels:
    """A file's channels by their use."""

    eeg: dict[str, str]  # each one's label, by its name
    triggers: list[str]
    left_out: list[str]
    doubtful: list[str]  # decoded, though nothing shows that they are electrodes


@cache
def _standard_names() -> dict[str, str]:
    return {name.lower(): name for name in electrode_directions()} | _OLD_NAMES


def clean_label(label: str) -> str:
    """Return the 10-05 name of a label such as `EEG FP1-REF`. Others only lose their affixes."""
    text = _AFFIXES.sub("", label.strip(". ")).strip(". ")
    # MNE tells equal labels apart as C3-0 and C3-1. They must not pass as two electrodes.
    electrode = _AFFIXES.sub("", re.sub(r"-\d$", "", text)).strip(". ")
    return _standard_names().get(electrode.lower(), text or label)


def name_channels(
    recording: Recording, rename: Mapping[str, str], exclude: Collection[str]
) -> Iterator[tuple[str, str, str]]:
    """Yield each channel's label, its name and its kind: "eeg", "trigger" or "other"."""
    for label, kind in zip(recording.raw.ch_names, recording.raw.get_channel_types(), strict=True):
        name = clean_label(recording.names.get(label) or label)
        is_ruled_out = kind == "misc" and label in recording.units  # by one of our own readers
        if label in recording.names:
            kind = "eeg" if recording.names[label] else "misc"
        if label in exclude or name in exclude:
            continue
        renamed = rename.get(label, rename.get(name))
        if renamed:
            name = clean_label(renamed)
            kind = "eeg" if name.lower() in _standard_names() else kind
        is_named = _TRIGGER.fullmatch(re.sub(r"[\W_]", "", name)) and (renamed or not is_ruled_out)
        if kind == "stim" or is_named or label == recording.trigger:
            # Trials that came already cut have their labels, and hold their neighbours' triggers.
            yield label, name, "other" if recording.epoch else "trigger"
        else:
            is_eeg = kind == "eeg" and not (_OTHER_SIGNAL.search(name) or is_like_a_trigger(name))
            yield label, name, "eeg" if is_eeg else "other"


def possible_eeg(recording: Recording) -> dict[str, str]:
    """Return the name of each channel that could be EEG, by its label."""
    return {label: name for label, name, kind in name_channels(recording, {}, ()) if kind == "eeg"}


def is_like_a_trigger(name: str) -> bool:
    """Tell whether a name has a word that a trigger's could have."""
    return _LIKE_A_TRIGGER.search(name) is not None


def with_names(recording: Recording, names: Sequence[str] | None) -> Recording:
    """Name the channels that could be EEG, in their order. Any further ones are left out."""
    labels = recording.raw.ch_names
    if names is None:
        is_2a = labels[: len(_LABELS_2A)] == _LABELS_2A
        return replace(
            recording, names=dict(zip(_LABELS_2A, CHANNELS_2A, strict=True)) if is_2a else {}
        )
    if len(names) != len(labels):
        labels = list(possible_eeg(recording))
    if len(names) > len(labels):
        raise InputError(
            f"channel_names has {len(names)} names, and only these channels could be EEG: "
            f"{', '.join(labels) or 'none'}. List them in the file's order."
        )
    in_file = [clean_label(label) for label in labels[: len(names)]]
    if names_electrodes(recording) and in_file != list(map(clean_label, names)):
        raise InputError(
            f"it calls its channels {', '.join(in_file)}, unlike `channel_names`. Remove that, and "
            "correct any wrong label with `rename`."
        )
    return replace(recording, names=dict(zip_longest(labels, names, fillvalue="")))


def names_electrodes(recording: Recording) -> bool:
    """Tell whether most of the channels that could be EEG are named as places on the head."""
    names = possible_eeg(recording).values()
    return "A3" not in names and 2 * sum(map(_is_placed, names)) > len(names)


def sort_channels(
    recording: Recording,
    rename: Mapping[str, str],
    exclude: Collection[str],
    include: Collection[str],
) -> Channels:
    """Decide which channels are EEG, which are triggers, and which are left out."""
    named = list(name_channels(recording, rename, exclude))
    electrodes = _electrodes([name for _, name, kind in named if kind == "eeg"])
    channels = Channels({}, [], [], [])
    for label, name, kind in named:
        wanted = label in include or name in include
        if kind == "trigger" and not wanted:
            channels.triggers.append(label)
        elif not wanted and (kind != "eeg" or (electrodes and name not in electrodes)):
            channels.left_out.append(name)
        elif name.lower() not in _standard_names() and _is_steps(recording, label):
            raise InputError(
                f'the channel "{label}" takes only a few values, as a trigger does, and could '
                "give the classes away. Name it as `marker_column`, or list it under `exclude`."
            )
        elif name in channels.eeg:
            raise InputError(
                f'the channels "{channels.eeg[name]}" and "{label}" both stand for {name}. '
                "Give one another name with `rename`, or list it under `exclude`."
            )
        else:
            channels.eeg[name] = label
            if not (wanted or name in electrodes or _is_placed(name)):
                channels.doubtful.append(name)
    if not channels.eeg:
        raise InputError(
            f"none of the channels {', '.join(recording.raw.ch_names)} is EEG. "
            "Give the electrodes their 10-05 names with `rename`."
        )
    return channels


def note_channels(raw: mne.io.BaseRaw, channels: Channels) -> None:
    """Say which channels were left out, and which are decoded in doubt."""
    found = notes(raw)
    found["left_out"] = channels.left_out
    if channels.left_out:
        found["warnings"].append(
            f"Left out, as they are not electrodes: {', '.join(channels.left_out)}. "
            "To decode one as EEG, list it under the dataset's `include`"
        )
    if channels.doubtful:
        found["warnings"].append(
            f"Decoded, although they are not named as electrodes: {', '.join(channels.doubtful)}. "
            "List any that is not EEG under the dataset's `exclude`"
        )


def _electrodes(names: list[str]) -> set[str]:
    """Return the names of the scheme that at least half follow: places, or else numbers too."""
    patterns = Counter(filter(None, map(_pattern, names)))
    usual = [pattern for pattern, count in patterns.items() if 2 * count >= len(names)]
    placed = {name for name in names if _is_placed(name) or _pattern(name) in usual}
    numbered = placed | set(filter(_NUMBERED.fullmatch, names))
    schemes = [numbered] if "A3" in names else [placed, numbered]
    return next((scheme for scheme in schemes if 2 * len(scheme) >= len(names)), set())


def _pattern(name: str) -> str | None:
    """Return what stands around the place in a label such as `EEG.C3`, `C3_A1` or `5-C3`."""
    for word in re.finditer(r"(?:EEG)?([a-z]+?(?:\d+h?|z))(?![a-z\d])", name, re.IGNORECASE):
        if word[1].lower() in _standard_names():
            return re.sub(r"\d+", "0", f"{name[: word.start(1)]}*{name[word.end() :]}")
    return None


def _is_placed(name: str) -> bool:
    """Accept a place on the head, or the difference of two such as `C3-A2`."""
    parts = re.split(r" *[-:/] *", name)
    return len(parts) <= 2 and all(map(_is_place, parts))


def _is_place(name: str) -> bool:
    if name.lower() in _standard_names():
        return True
    site = parse_electrode(name)
    return site is not None and site.row not in ("A", "M")  # as A17 of a numbered cap is not


def _is_steps(recording: Recording, label: str) -> bool:
    changes = np.diff(recording.signals([label])[0][0]) != 0
    return bool(0 < changes.mean() < 0.02)


def eeg_info(raw: mne.io.BaseRaw, labels: Mapping[str, str], sfreq: float) -> mne.Info:
    """Describe the EEG channels, with standard positions wherever the names allow."""
    info = mne.create_info(list(labels), sfreq, "eeg")
    info["bads"] = [name for name, label in labels.items() if label in raw.info["bads"]]
    info["line_freq"] = raw.info["line_freq"]
    info.set_meas_date(raw.info["meas_date"])
    channels = dict(zip(raw.ch_names, raw.info["chs"], strict=True))
    places = {name: channels[label]["loc"][:3] for name, label in labels.items()}
    are_placed = all(np.isfinite(place).all() and place.any() for place in places.values())
    if are_placed and not set(labels) <= set(electrode_directions()):
        info.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
    elif "A3" not in labels:  # on a cap numbered A1, A2, A3, …, C3 is not over the motor cortex
        info.set_montage(standard_montage(), on_missing="ignore")
    return info
