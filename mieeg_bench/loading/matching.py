"""Making other datasets' trials like those of the one that is tested or decoded."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np

from mieeg_bench.core.electrodes import (
    Electrode,
    electrode_key,
    is_lettered,
    parse_electrode,
    standard_info,
)
from mieeg_bench.errors import InputError
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.preprocessing.cleaning import mixing_matrix
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source

_LEAST_SPARE = 0.25  # the least weight that an interpolated channel draws from unused ones
_FEWEST_SHARED = 3
_TO_MATCH = "To match the other datasets, these"
_MOTOR_ROWS = range(Electrode("FFC", 0).place, Electrode("CPP", 0).place + 1)


def match_sources(
    study: Study, sources: list[Source], download: bool, cap: Sequence[str] | None = None
) -> list[Source]:
    """Give them the same classes, window and channels. The first leads, unless a `cap` does."""
    if len(sources) == 1 and cap is None:
        return [_in_pairs(study, sources[0], download)]
    _check_lettering(sources, download, cap)
    classes = _classes(study, sources, study.evaluation.across_datasets or cap is not None)
    warnings = []
    if lost := [name for name in sources[0].classes if name not in classes]:
        warnings.append(f"{_TO_MATCH} classes are left out: {', '.join(lost):.300}.")

    channels = study.trials.channels
    if channels is None or study.match_channels == "interpolate" or cap is not None:
        sources, channels, on_channels = _match_channels(study, sources, download, cap)
        warnings += on_channels
    # An average over unequal caps would be another reference in each.
    reference = channels if study.trials.reference == ["average"] else study.trials.reference
    tmax = min(source.settings.tmax or 0 for source in sources)
    shared = {"tmax": tmax, "sfreq": sources[0].settings.sfreq, "channels": channels}
    matched = []
    for source in sources:
        kept = [c for c in source.preprocessor.used_events if source.class_name(c) in classes]
        matched.append(source.changed(classes=kept, reference=reference, **shared))
    return [matched[0].warned(*warnings), *matched[1:]]


def _match_channels(
    study: Study, sources: list[Source], download: bool, cap: Sequence[str] | None
) -> tuple[list[Source], list[str], list[str]]:
    """Return the sources, set to interpolate where they must, their channels and any warnings."""
    interpolates, listed = study.match_channels == "interpolate", study.trials.channels
    caps = {source.code: _cap_of(source, download) for source in sources}
    wanted = _among(listed, cap or listed) if listed else list(cap or caps[sources[0].code])
    few = [] if listed else _too_little(wanted, list(caps.values()))
    if few and not interpolates:
        raise InputError(
            f"the datasets share only {', '.join(few):.200}, too little of the two motor "
            "cortices to decode. Write `match_channels: interpolate`, or list them in "
            "`trials.channels` if they are what you want."
        )
    # The shared ones are too few to make others from, and any cap can make the smallest.
    to_smallest = few and cap is None
    if to_smallest:
        wanted = min(caps.values(), key=len)
    channels = _channels(wanted, caps, interpolates)
    if study.mirrors and wanted != listed:
        channels = _paired(channels)
    warnings = []
    if lost := [name for name in wanted if name not in channels]:
        warnings.append(
            f"{_TO_MATCH} channels are left out: {', '.join(lost):.300}. If one should stay, give "
            "it a standard name with `rename`."
        )
    if not interpolates:
        return sources, channels, warnings

    if to_smallest:
        warnings.append("The caps share little, so all are interpolated to the smallest one.")
    elif not all(_has_spare_signal(names, channels) for names in caps.values()):
        shared = reduce(_among, caps.values(), channels)
        if len(shared) < 2:
            raise InputError(
                "the caps share too few channels to interpolate from. Add a denser one."
            )
        warnings.append(
            f"Interpolated in the tested recordings too: {', '.join(_beyond(channels, shared))}. "
            "Otherwise they would hold signal that no training trial has."
        )
        sources = [
            _with_bads(source, _beyond(channels, shared) + _beyond(caps[source.code], channels))
            for source in sources
        ]
    interpolating = [
        replace(source, preprocessor=replace(source.preprocessor, interpolates=True))
        for source in sources
    ]
    if cap is None and not to_smallest:  # the first has all channels itself
        interpolating[0] = sources[0]
    return interpolating, channels, warnings


def _with_bads(source: Source, names: list[str]) -> Source:
    bads = {"all": source.settings.bad_for_all + names}
    return source.changed(bad_channels=(source.settings.bad_channels or {}) | bads)


def _classes(study: Study, sources: list[Source], only_others_train: bool) -> list[str]:
    classes, fewest = sources[0].classes, 2 + len(sources[0].preprocessor.kind.added_classes)
    for source in sources[1:]:
        shared = [name for name in classes if name in source.classes]
        if len(shared) < fewest:
            theirs, other = (
                min({*names} - {*shared}, default="…") for names in (source.classes, classes)
            )
            raise InputError(
                f"{source.code} has the classes {', '.join(source.classes)}, and needs two of "
                f"{', '.join(classes)}. If only their names differ, map them in its entry, as in "
                f"`classes: {{{theirs}: {other}}}`."
            )
        classes = shared if only_others_train and not study.trials.classes else classes
    untrained = set(classes).difference(*(source.classes for source in sources[1:]))
    if untrained and study.evaluation.across_datasets:
        raise InputError(
            f'no dataset to train on has "{min(untrained)}". Leave it out of `trials.classes`.'
        )
    return classes


def _cap_of(source: Source, download: bool) -> list[str]:
    whole = source.changed(channels=None)
    whole = replace(whole, preprocessor=whole.preprocessor.sliding(None))
    return list(load_subject(whole, source.subjects[0], download).info.ch_names)


def _among(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Return those of `names` that `others` has too, in any spelling."""
    return [name for name in names if electrode_key(name) in map(electrode_key, others)]


def _beyond(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Return those of `names` that `others` lacks."""
    return [name for name in names if not _among([name], others)]


def _channels(wanted: list[str], caps: dict[str, list[str]], interpolates: bool) -> list[str]:
    names = [name for name in wanted if parse_electrode(name) or not interpolates]
    for code, cap in caps.items():
        if not interpolates:
            names = _among(names, cap)
        if not names:
            raise InputError(
                f"{code} has none of the channels {', '.join(wanted):.200}. Give electrodes their "
                "standard names with `rename`, or write `match_channels: interpolate`."
            )
        n_lacking = len(_beyond(names, cap))
        if n_lacking > len(cap):
            raise InputError(
                f"{code} has {len(cap)} channels, too few to interpolate {n_lacking} others. Use "
                "`match_channels: shared`, or test on the smaller cap."
            )
    return names


def _check_lettering(sources: list[Source], download: bool, cap: Sequence[str] | None) -> None:
    """Refuse to match BioSemi's C3, which is a number, with the 10-20 system's."""
    lettered = {"the recording": is_lettered(cap)} if cap else {}
    for source in sources:
        with suppress(InputError):  # a fault in a channel that the study leaves out is none
            lettered[source.code] = is_lettered(_cap_of(source, download))
    if len(set(lettered.values())) > 1:
        raise InputError(
            f"{max(lettered, key=lettered.__getitem__)} numbers its electrodes A1, A2, A3 and on, "
            "so its C1 to C6 are not those of the 10-20 system. Give all of them their standard "
            "names, as in `rename: {A1: Cz, A2: CCPz, A3: CPz}`."
        )


def _too_little(wanted: list[str], caps: list[list[str]]) -> list[str]:
    """Return the shared channels, if they show less of the motor cortex than decoding needs.

    That is no fault of the matching where one cap has no more than these.
    """
    shared = reduce(_among, caps, wanted)
    sites = filter(None, map(parse_electrode, shared))
    has_both_sides = {-1, 1} <= {site.side for site in sites if site.place in _MOTOR_ROWS}
    is_enough = len(shared) >= _FEWEST_SHARED and has_both_sides
    return [] if is_enough or len(shared) == min(map(len, [wanted, *caps])) else shared


def _in_pairs(study: Study, source: Source, download: bool) -> Source:
    """Leave out and name the electrodes that `mirror` has no opposite for."""
    if not study.mirrors or source.settings.channels:
        return source
    cap = _cap_of(source, download)
    paired = _paired(cap)
    if paired == cap or not all(map(parse_electrode, cap)):  # `mirror` asks for their names
        return source
    alone = ", ".join(name for name in cap if name not in paired)
    text = f"`mirror` finds no opposite for these channels, so they are left out: {alone}."
    return source.changed(channels=paired).warned(text)


def _paired(channels: list[str]) -> list[str]:
    """Return those with an opposite. If no pair is left, return all, for `mirror` to refuse."""
    sites = {name: site for name in channels if (site := parse_electrode(name))}
    paired = [name for name, site in sites.items() if site.mirror in sites.values()]
    return paired if any(sites[name].side for name in paired) else channels


def _has_spare_signal(cap: list[str], channels: list[str]) -> bool:
    """Made from the used channels alone, an interpolated one would add an empty direction."""
    lacking, names = _beyond(channels, cap), channels + _beyond(cap, channels)
    if not lacking or len(names) - len(channels) < len(lacking):
        return not lacking
    weights = mixing_matrix(standard_info(names), TrialSettings(bad_channels={"all": lacking}))
    spare = weights[[names.index(name) for name in lacking], len(channels) :]
    return bool(np.linalg.svd(spare, compute_uv=False).min() > _LEAST_SPARE)
