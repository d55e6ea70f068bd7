"""Datasets by class name: ours, and MOABB's motor-imagery datasets."""

from moabb.datasets.base import BaseDataset
from moabb.datasets.utils import dataset_dict

from mieeg_bench.datasets.graz import GrazII3
from mieeg_bench.datasets.lower_limb import LowerLimbMI
from mieeg_bench.datasets.physionet import PhysionetFistsFeet, PhysionetLeftRight
from mieeg_bench.datasets.recordings import Recordings
from mieeg_bench.datasets.simulated import Simulated
from mieeg_bench.errors import InputError, did_you_mean

DATASETS: dict[str, type[BaseDataset]] = {
    dataset.__name__: dataset
    for dataset in (Simulated, PhysionetLeftRight, PhysionetFistsFeet, LowerLimbMI, GrazII3)
}


def find_dataset(name: str) -> type[BaseDataset]:
    """Return the class of one of our datasets, or of a motor-imagery dataset in MOABB."""
    ours = {**DATASETS, "Recordings": Recordings}  # DATASETS need no arguments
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
