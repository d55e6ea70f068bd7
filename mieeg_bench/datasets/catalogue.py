"""Datasets by class name, and what MOABB's imagery classes lack or get wrong (`moabb.yml`)."""

from collections.abc import Collection
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from moabb.datasets.base import BaseDataset
from moabb.datasets.utils import dataset_dict
from pydantic import Field

from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import Section, spelled_as
from mieeg_bench.datasets.cap import Cap, nearest_names
from mieeg_bench.datasets.graz import GrazII3
from mieeg_bench.datasets.head import electrode_directions
from mieeg_bench.datasets.lower_limb import LowerLimbMI
from mieeg_bench.datasets.physionet import (
    PHYSIONET_CHANNELS,
    PhysionetFistsFeet,
    PhysionetLeftRight,
)
from mieeg_bench.datasets.recordings import Epoched, Recordings
from mieeg_bench.datasets.simulated import CHANNELS_2A, Simulated
from mieeg_bench.errors import InputError, did_you_mean

DATASETS: dict[str, type[BaseDataset]] = {
    dataset.__name__: dataset
    for dataset in (Simulated, PhysionetLeftRight, PhysionetFistsFeet, LowerLimbMI, GrazII3)
}


class Correction(Section):
    """New values for a dataset's attributes, `where` it still has the wrong ones."""

    where: dict[str, Any]
    set: dict[str, Any]


class Entry(Section):
    """What is known of one of MOABB's classes. The defaults are for any other dataset."""

    facts: Facts = Facts()
    corrections: tuple[Correction, ...] = ()
    rename: dict[str, str] = Field(default_factory=dict)
    montage: str | None = None  # MNE's name for a numbered cap
    caps: tuple[tuple[int, int], ...] = ()  # each cap's first and last subject, the best cap first
    caution: str | None = None
    source: str = ""
    quotes: tuple[str, ...] = ()


@cache
def catalogue() -> dict[str, Entry]:
    """Return the entries by the name of their class."""
    text = Path(__file__).with_name("moabb.yml").read_text(encoding="utf-8")
    return {name: Entry(**entry) for name, entry in yaml.safe_load(text).items()}


def entry_of(dataset: BaseDataset) -> Entry:
    """Return the entry of a dataset's class, or of the class in MOABB that it is built on."""
    for kind in type(dataset).__mro__:
        if kind.__module__.startswith("moabb.") and kind.__name__ in catalogue():
            entry = catalogue()[kind.__name__]
            people = entry.facts.people or (kind.__name__,)
            facts = entry.facts.model_copy(update={"people": people})
            return entry.model_copy(update={"facts": facts})
    return Entry()


def corrected(dataset: BaseDataset, chosen: Collection[str] = ()) -> BaseDataset:
    """Return the dataset, or a copy with the right classes, interval and sessions.

    The attributes that a study has `chosen` as parameters stay, and so do those of a copy.
    """
    corrections = entry_of(dataset).corrections
    if not corrections or getattr(dataset, "is_corrected", False):
        return dataset
    dataset = copy(dataset)
    dataset.is_corrected = True
    for correction in corrections:
        is_wrong = correction.where.items() <= vars(dataset).items()
        if is_wrong and correction.set.keys().isdisjoint(chosen):
            vars(dataset).update(correction.model_dump()["set"])
    return dataset


def facts_of(dataset: BaseDataset) -> Facts:
    """Return what a dataset or the catalogue states, or else the cautious answers."""
    entry, stated = entry_of(dataset), getattr(dataset, "facts", None)
    facts = stated if isinstance(stated, Facts) else entry.facts
    found: dict[str, Any] = {}
    if isinstance(dataset, Recordings):
        has_name = dataset.given_name != type(dataset).__name__
        found["people"] = (dataset.given_name if has_name else dataset.code, dataset.origin)
        found["sessions"] = max(len(dataset.files_of(subject)) for subject in dataset.subject_list)
        found["cue_lead"] = dataset.interval[0]  # the marker is the cue
    elif type(dataset) in DATASETS.values() or type(dataset).__name__ in catalogue():
        found["sessions"] = corrected(dataset).n_sessions
    if isinstance(dataset, Simulated):
        found["people"] = (dataset.code,)
    return facts.model_copy(update={"people": facts.people or (type(dataset).__name__,)} | found)


def cap_of(dataset: BaseDataset) -> Cap | None:
    """Return how to find and name a dataset's EEG channels. `Recordings` does that itself."""
    if isinstance(dataset, Recordings):
        return None
    entry = entry_of(dataset)
    return Cap(nearest_names(entry.montage) if entry.montage else entry.rename)


def find_dataset(name: str) -> type[BaseDataset]:
    """Return the class of one of our datasets, or of a motor-imagery dataset in MOABB."""
    ours = {**DATASETS, "Recordings": Recordings, "Epoched": Epoched}  # these two need arguments
    name = spelled_as(name, {*ours, *dataset_dict})
    if name in ours:
        return ours[name]
    if name not in dataset_dict:
        imagery = [other for other in dataset_dict if _paradigm(other) == "imagery"]
        raise InputError(f'There is no dataset "{name}". {did_you_mean(name, [*ours, *imagery])}')
    if _paradigm(name) != "imagery":
        raise InputError(
            f'"{name}" is a {_paradigm(name)} dataset. Choose a motor-imagery dataset, '
            'such as "BNCI2014_001".'
        )
    return dataset_dict[name]


def _paradigm(name: str) -> str:
    # Only an instance knows its paradigm. Making one reads no file.
    return dataset_dict[name]().paradigm


def known_channels(dataset: BaseDataset) -> list[str] | None:
    """Return every channel name that a dataset's files can have, if that is known without them."""
    if isinstance(dataset, Simulated):
        return list(dataset.channels)
    eyes = ["EOG1", "EOG2", "EOG3"]
    by_class = {
        "PhysionetLeftRight": PHYSIONET_CHANNELS,
        "PhysionetFistsFeet": PHYSIONET_CHANNELS,
        "BNCI2014_001": [*CHANNELS_2A, *eyes],
        "BNCI2014_004": ["C3", "Cz", "C4", *eyes],
        "GrazII3": ["C3", "Cz", "C4"],
        "LowerLimbMI": [*electrode_directions(), "ECG", "HEOR", "HEOL", "VEOU", "VEOL"],
    }
    return by_class.get(type(dataset).__name__)
