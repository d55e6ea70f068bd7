"""Finding a model's channels and markers in a new recording."""

from collections import defaultdict
from collections.abc import Sequence

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.channels import clean_label, is_like_a_trigger, name_channels
from mieeg_bench.datasets.recordings.markers import Markers, choose_source, find_cues, find_markers
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.earlier_formats import LAST_TO_GUESS, annotations_first
from mieeg_bench.errors import InputError, did_you_mean

CUE = "cue"  # every trial gets this one label, so that no class can reach a prediction


def match_channels(
    source: Recording, card: Card, bad_channels: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Return the label of each channel to read by its name, and the names to interpolate."""
    settings, reading = card.preprocessing, card.reading
    channels, sites = settings.channels or [], settings.reference_sites
    names = {_key(name): name for name in (*(settings.montage or channels), *sites)}
    present = defaultdict(list)
    for label, name, kind in name_channels(source, reading.rename, reading.exclude):
        present[_key(name)].append(label)
        if kind == "eeg" and bad_channels and settings.montage is None:
            names.setdefault(_key(name), name)  # an interpolation draws on the whole cap

    if missing := [name for key, name in names.items() if key not in present]:
        behind = set(missing) - set(channels)
        why = " The model's reference or interpolation needs some of them." if behind else ""
        raise InputError(
            f"it lacks {len(missing)} of the model's {len(names)} channels: {', '.join(missing)}."
            f"{why} Rename them, give --channel-names, or train on channels that it has: "
            f"{', '.join(source.raw.ch_names)}."
        )
    for key, name in names.items():
        if len(present[key]) > 1:
            raise InputError(f"{' and '.join(present[key])} both stand for {name}. Remove one.")
    for name in bad_channels:
        if _key(name) not in names:
            raise InputError(
                f'--bad-channels: the model reads no channel "{name}" from it. '
                f"{did_you_mean(name, names.values())}"
            )
    labels = {name: present[key][0] for key, name in names.items()}
    bads = sorted({*settings.bad_for_all, *(names[_key(name)] for name in bad_channels)})
    marked = [name for name in (*channels, *sites) if labels[name] in source.raw.info["bads"]]
    if marked and not bads:
        raise InputError(
            f"it marks {', '.join(marked)} as bad. "
            f"Interpolate with --bad-channels {','.join(marked)}."
        )
    return labels, bads


def _key(name: str) -> str:
    return clean_label(name).lower()


def read_markers(source: Recording, card: Card) -> Markers:
    """Return the markers of every source. Earlier releases knew a trigger by a part of its name."""
    channels = name_channels(source, card.reading.rename, card.reading.exclude)
    by_part = card.format <= LAST_TO_GUESS and not source.epoch
    triggers = [
        label
        for label, name, kind in channels
        if kind == "trigger" or (by_part and kind == "other" and is_like_a_trigger(name))
    ]
    return find_markers(source, triggers)


def match_cues(
    markers: Markers, groups: Sequence[Sequence[str]], card: Card, options: ReadOptions
) -> tuple[list[tuple[float, str]], Markers]:
    """Return the cues and their one source. Each group of names is looked up as a class was."""
    events = {key: "/".join(keys) for keys in groups for key in keys}
    options = card.reading.options_with(options)
    if card.format <= LAST_TO_GUESS and options.marker_column is None:
        markers = annotations_first(markers, events)
    chosen = choose_source(markers, events, options)
    return [(time, CUE) for time, _ in find_cues(chosen, events)], chosen
