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
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.preprocessing.cleaning import mixing_matrix
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source

_OWN_SIGNAL = 0.25  # the least weight that an interpolated channel draws from unused ones
_FEWEST_SHARED = 3
_MOTOR_ROWS = range(Electrode("FFC", 0).place, Electrode("CPP", 0).place + 1)


def match_sources(
    study: Study, sources: list[Source], download: bool, cap: Sequence[str] | None = None
) -> list[Source]:
    """Give them the same classes, window and channels. The first leads, unless a `cap` does."""
    if len(sources) == 1 and cap is None:
        return [_in_pairs(study, sources[0], download)]
    _check_lettering(sources, download, cap)
    classes = _classes(study, sources, study.evaluation.across_datasets or cap is not None)
    tmax = min(source.settings.tmax or 0 for source in sources)
    interpolates, channels = study.match_channels == "interpolate", study.trials.channels
    caps: dict[str, list[str]] = {}
    to_smallest = False
    left_out = {"classes": [name for name in sources[0].classes if name not in classes]}
    if channels is None or interpolates or cap is not None:
        caps = {source.code: _cap_of(source, download) for source in sources}
        leading = list(cap or caps[sources[0].code])
        few = [] if channels else _too_little(leading, list(caps.values()))
        if few and not interpolates:
            raise InputError(
                f"the datasets share only {', '.join(few):.200}, too little of the two motor "
                "cortices to decode. Write `match_channels: interpolate`, or list them in "
                "`trials.channels` if they are what you want."
            )
        # The shared ones are too few to make others from, and any cap can make the smallest.
        to_smallest = bool(few) and cap is None
        if to_smallest:
            leading = min(caps.values(), key=len)
        wanted = leading if channels is None else _among(channels, cap or channels)
        found = _channels(wanted, caps, interpolates)
        channels = found if wanted == channels or not study.mirrors else _paired(found)
        left_out["channels"] = [name for name in wanted if name not in channels]
    warnings = [
        f"To match the other datasets, these {what} are left out: {', '.join(names):.300}."
        + " If one should stay, give it a standard name with `rename`." * (what == "channels")
        for what, names in left_out.items()
        if names
    ]
    shared = [name for name in channels if all(_among([name], own) for own in caps.values())]
    in_all = interpolates and not to_smallest
    in_all = in_all and not all(_has_spare_signal(own, channels) for own in caps.values())
    if in_all and len(shared) < 2:
        raise InputError("the caps share too few channels to interpolate from. Add a denser one.")
    if in_all:
        made = ", ".join(name for name in channels if name not in shared)
        warnings.append(
            f"Interpolated in the tested recordings too: {made}. "
            "Otherwise they would hold signal that no training trial has."
        )
    if to_smallest:
        warnings.append("The caps share little, so all are interpolated to the smallest one.")
    # An average over unequal caps would be another reference in each.
    reference = channels if study.trials.reference == ["average"] else study.trials.reference
    matched: list[Source] = []
    for source in sources:
        own = [c for c in source.preprocessor.used_events if source.class_name(c) in classes]
        source = source.changed(classes=own, tmax=tmax, channels=channels, reference=reference)
        if in_all:
            names = _with(channels, caps[source.code])
            bads = [*source.settings.bad_for_all, *(name for name in names if name not in shared)]
            source = source.changed(
                bad_channels=(source.settings.bad_channels or {}) | {"all": bads}
            )
        if interpolates and (matched or cap is not None or to_smallest):
            source = replace(source, preprocessor=replace(source.preprocessor, interpolates=True))
        matched.append(source if matched else _warning(source, warnings))
    return matched


def join_datasets(parts: Sequence[TrialSet]) -> TrialSet:
    """The first keeps its notes. The others' subjects are named with their dataset."""
    first, *others = parts
    for number, part in enumerate(others):
        names = part.table["dataset"] + "/" + part.table["subject"].astype(str)
        empty = {kind: list[dict]() for kind in first.notes}
        others[number] = replace(part, table=part.table.assign(subject=names), notes=empty)
    return TrialSet.concat([first, *others]) if others else first


def _classes(study: Study, sources: list[Source], only_others_train: bool) -> list[str]:
    classes, fewest = sources[0].classes, 2 + bool(study.online)
    for source in sources[1:]:
        if len(shared := [name for name in classes if name in source.classes]) < fewest:
            own, other = (
                min({*names} - {*shared}, default="…") for names in (source.classes, classes)
            )
            raise InputError(
                f"{source.code} has the classes {', '.join(source.classes)}, and needs two of "
                f"{', '.join(classes)}. If only their names differ, map them in its entry, as in "
                f"`classes: {{{own}: {other}}}`."
            )
        classes = shared if only_others_train and not study.trials.classes else classes
    untrained = set(classes).difference(*(source.classes for source in sources[1:]))
    if untrained and study.evaluation.across_datasets:
        raise InputError(
            f'no dataset to train on has "{min(untrained)}". Leave it out of `trials.classes`.'
        )
    return classes


def _cap_of(source: Source, download: bool) -> list[str]:
    whole = source.changed(channels=None, align=None)
    whole = replace(whole, preprocessor=replace(whole.preprocessor, online=None))
    return list(load_subject(whole, source.subjects[0], download).info.ch_names)


def _among(names: Sequence[str], others: Sequence[str]) -> list[str]:
    return [name for name in names if electrode_key(name) in map(electrode_key, others)]


def _with(channels: list[str], cap: list[str]) -> list[str]:
    return channels + [name for name in cap if not _among([name], channels)]


def _channels(wanted: list[str], caps: dict[str, list[str]], interpolates: bool) -> list[str]:
    names = [name for name in wanted if parse_electrode(name) or not interpolates]
    for code, own in caps.items():
        if not (shared := _among(names, own)) and not (interpolates and names):
            raise InputError(
                f"{code} has none of the channels {', '.join(wanted):.200}. Give electrodes their "
                "standard names with `rename`, or write `match_channels: interpolate`."
            )
        if interpolates and len(names) - len(shared) > len(own):
            raise InputError(
                f"{code} has {len(own)} channels, too few to interpolate "
                f"{len(names) - len(shared)} others. Use `match_channels: shared`, or test on "
                "the smaller cap."
            )
        names = names if interpolates else shared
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
    return _warning(source.changed(channels=paired), [text])


def _paired(channels: list[str]) -> list[str]:
    """Return those with an opposite. If no pair is left, return all, for `mirror` to refuse."""
    sites = {name: site for name in channels if (site := parse_electrode(name))}
    paired = [name for name, site in sites.items() if site.mirror in sites.values()]
    return paired if any(sites[name].side for name in paired) else channels


def _warning(source: Source, warnings: list[str]) -> Source:
    return replace(source, warnings=(*source.warnings, *warnings))


def _has_spare_signal(cap: list[str], channels: list[str]) -> bool:
    """Made from the used channels alone, an interpolated one would add an empty direction."""
    lacking, names = [name for name in channels if not _among([name], cap)], _with(channels, cap)
    if not lacking or len(names) - len(channels) < len(lacking):
        return not lacking
    weights = mixing_matrix(standard_info(names), TrialSettings(bad_channels={"all": lacking}))
    spare = weights[[names.index(name) for name in lacking], len(channels) :]
    return bool(np.linalg.svd(spare, compute_uv=False).min() > _OWN_SIGNAL)
