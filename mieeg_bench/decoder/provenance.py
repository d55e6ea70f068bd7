"""Writing down all that a study and its dataset did to the training recordings."""

import warnings
from typing import Any

import mne
import numpy as np

from mieeg_bench.core.electrodes import electrode_key
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.datasets import PhysionetFistsFeet, PhysionetLeftRight, Recordings, fetching
from mieeg_bench.datasets.cap import Cap
from mieeg_bench.datasets.notes import DataWarning
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.decoder.card import Preprocessing, Reading
from mieeg_bench.errors import InputError
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipeline_spec import PipelineSpec


def reading_of(source: Source) -> Reading:
    """Return how the dataset's files give their channels, markers and unit."""
    dataset = source.dataset
    markers: dict[str, list[str]] = {name: [] for name in source.classes}
    if isinstance(dataset, Recordings):
        given: dict[str, Any] = dataset.given
        unit = given.get("unit")
        for marker, event in given["events"].items():
            markers.get(source.class_name(str(event)), []).append(str(marker))
        return Reading(
            markers=markers,
            offset=dataset.interval[0],
            rename={str(old): str(new) for old, new in (given.get("rename") or {}).items()},
            exclude=[str(label) for label in given.get("exclude", ())],
            file_is_trial="{label}" in str(given["files"]),
            bids=dataset.bids_root is not None,
            options=dataset.options.model_copy(update={"events_file": None}),
            unit=None if isinstance(unit, dict | None) else parse_unit(unit),
        )
    # Other datasets' recordings are annotated with the classes, or hold codes in a trigger channel.
    in_files = dataset.event_id
    if isinstance(dataset, PhysionetLeftRight | PhysionetFistsFeet):
        in_files = dict(zip(dataset.classes, dataset.markers, strict=True))
    for event in source.preprocessor.used_events:
        markers[source.class_name(event)] += [*map(str, np.atleast_1d(in_files[event])), event]
    cap = source.preprocessor.cap or Cap()
    return Reading(
        markers=markers,
        offset=dataset.interval[0],
        rename=dict(cap.rename),
        exclude=list(cap.exclude),
        has_own_codes=False,
    )


def preprocessing_of(
    source: Source, info: TrialInfo, spec: PipelineSpec, has_its_cap: bool
) -> Preprocessing:
    """Return the trial settings with these trials' channels, and the cap behind them.

    Without `has_its_cap`, the decoder is for another recording, which has these channels alone.
    """
    channels = list(info.ch_names)
    bads = source.settings.bad_for_all  # a subject's own are not passed on
    if has_its_cap:
        montage = _montage(source, channels)
    else:
        bads = [name for name in bads if name in channels]
        montage = channels if bads else None
    return Preprocessing(
        **dict(source.settings.changed(channels=channels, bad_channels=bads, align=spec.align)),
        centres_features=spec.centres_features,
        montage=montage,
        filter_bank=list(spec.filter_bank.bands) if spec.filter_bank else None,
    )


def _montage(source: Source, channels: list[str]) -> list[str] | None:
    """Return the channels behind an average or an interpolation. Refuse any that is no EEG."""
    interpolates = source.settings.bad_for_all
    uses_all = interpolates or source.settings.reference == ["average"]
    montage, broken = _shared_eeg(source, source.subjects if uses_all else source.subjects[:1])
    if not interpolates:  # then a channel that every file marks as bad was in no average
        montage = [name for name in montage if name in channels or name not in broken]
    if others := [n for n in channels if electrode_key(n) not in map(electrode_key, montage)]:
        raise InputError(
            f"a saved model takes EEG alone. Leave {', '.join(others)} out of `trials.channels`."
        )
    return montage if uses_all else None


def _shared_eeg(source: Source, subjects: list[int | str]) -> tuple[list[str], set[str]]:
    """Return the EEG channels that all the recordings have, and those that all mark as bad."""
    infos, cap = [], source.preprocessor.cap
    for subject in subjects:
        with (
            fetching(source.dataset, subject),
            warnings.catch_warnings(action="ignore", category=DataWarning),
        ):
            sessions = source.dataset.get_data([subject])[subject]
        raws = (raw for runs in sessions.values() for raw in runs.values())
        infos += [(cap.apply(raw) if cap else raw).info for raw in raws]
    first = [infos[0].ch_names[index] for index in mne.pick_types(infos[0], eeg=True, exclude=())]
    shared = [name for name in first if all(name in info.ch_names for info in infos)]
    return shared, set.intersection(*(set(info["bads"]) for info in infos))
