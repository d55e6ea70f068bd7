"""Datasets by class name: ours, and MOABB's motor-imagery datasets."""

from moabb.datasets.base import BaseDataset
from moabb.datasets.utils import dataset_dict

from mieeg_bench.core.schema import spelled_as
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


def find_dataset(name: str) -> type[BaseDataset]:
    """Return the class of one of our datasets, or of a motor-imagery dataset in MOABB."""
    ours = {**DATASETS, "Recordings": Recordings, "Epoched": Epoched}  # these two need arguments
    if (name := spelled_as(name, {*ours, *dataset_dict})) in ours:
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
