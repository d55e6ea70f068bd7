"""Making other datasets' trials like those of the one that is tested or decoded."""

from collections.abc import Sequence
from dataclasses import replace

from mieeg_bench.core.electrodes import electrode_key, parse_electrode
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source


def match_sources(
    study: Study, sources: list[Source], download: bool, cap: Sequence[str] | None = None
) -> list[Source]:
    """Give them the same classes, window and channels. The first leads, unless a `cap` does."""
    if len(sources) == 1 and cap is None:
        return sources
    classes = _classes(sources, study.evaluation.name == "CrossDataset" or cap is not None)
    classes = sources[0].classes if study.trials.classes else classes
    tmax = min(source.settings.tmax or 0 for source in sources)
    interpolates = study.match_channels == "interpolate"
    channels = study.trials.channels
    if channels is None or interpolates or cap is not None:
        caps = {source.code: _cap_of(source, download) for source in sources}
        channels = _channels(channels, cap, caps, interpolates)
    # An average over unequal caps would be another reference in each.
    reference = channels if study.trials.reference == ["average"] else study.trials.reference
    matched: list[Source] = []
    for source in sources:
        own = [c for c in source.preprocessor.used_events if source.class_name(c) in classes]
        source = source.changed(classes=own, tmax=tmax, channels=channels, reference=reference)
        if interpolates and (matched or cap is not None):
            source = replace(source, preprocessor=replace(source.preprocessor, interpolates=True))
        matched.append(source)
    return matched


def join_datasets(parts: Sequence[TrialSet]) -> TrialSet:
    """The first keeps its notes. The others' subjects are named with their dataset."""
    first, *others = parts
    for number, part in enumerate(others):
        names = part.table["dataset"] + "/" + part.table["subject"].astype(str)
        empty = {kind: list[dict]() for kind in first.notes}
        others[number] = replace(part, table=part.table.assign(subject=names), notes=empty)
    return TrialSet.concat([first, *others]) if others else first


def _classes(sources: list[Source], only_shared: bool) -> list[str]:
    classes = sources[0].classes
    for source in sources[1:]:
        if len(shared := [name for name in classes if name in source.classes]) < 2 + bool(
            source.preprocessor.online
        ):
            raise InputError(
                f"{source.code} has the classes {', '.join(source.classes)}, and needs two of "
                f"{', '.join(classes)}. If only their names differ, map them in its entry, as in "
                f"`classes: {{{min(set(source.classes) - set(shared))}: "
                f"{min(set(classes) - set(shared))}}}`."
            )
        classes = shared if only_shared else classes
    return classes


def _cap_of(source: Source, download: bool) -> list[str]:
    whole = source.changed(channels=None, align=None)
    whole = replace(whole, preprocessor=replace(whole.preprocessor, online=None))
    return list(load_subject(whole, source.subjects[0], download).info.ch_names)


def _channels(
    stated: list[str] | None,
    cap: Sequence[str] | None,
    caps: dict[str, list[str]],
    interpolates: bool,
) -> list[str]:
    def among(names: Sequence[str], others: Sequence[str]) -> list[str]:
        return [name for name in names if electrode_key(name) in map(electrode_key, others)]

    leading = next(iter(caps.values())) if cap is None else cap
    wanted = list(leading) if stated is None else stated if cap is None else among(stated, cap)
    if interpolates:
        wanted = [name for name in wanted if stated or parse_electrode(name)]
    for code, own in caps.items():
        shared = among(wanted, own)
        if not interpolates and not shared:
            raise InputError(
                f"{code} has none of the channels {', '.join(wanted or leading):.200}. Give "
                "electrodes their standard names, or write `match_channels: interpolate`."
            )
        if interpolates and len(wanted) - len(shared) > len(own):
            raise InputError(
                f"{code} has {len(own)} channels, too few to interpolate "
                f"{len(wanted) - len(shared)} others. Use `match_channels: shared`, or test on "
                "the smaller cap."
            )
        wanted = wanted if interpolates else shared
    if not wanted:
        raise InputError("no channel has a standard name, so none can be interpolated. Name them.")
    return wanted
