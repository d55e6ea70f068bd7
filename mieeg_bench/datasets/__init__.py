"""MOABB datasets, how to find one by name, and where their files lie."""

from mieeg_bench.datasets.catalogue import DATASETS, find_dataset
from mieeg_bench.datasets.folder import data_folder
from mieeg_bench.datasets.graz import GrazII3
from mieeg_bench.datasets.lower_limb import LowerLimbMI
from mieeg_bench.datasets.missing import MissingData, fetching
from mieeg_bench.datasets.physionet import PhysionetFistsFeet, PhysionetLeftRight
from mieeg_bench.datasets.recordings import Epoched, Recordings
from mieeg_bench.datasets.simulated import Simulated

__all__ = [
    "DATASETS",
    "Epoched",
    "GrazII3",
    "LowerLimbMI",
    "MissingData",
    "PhysionetFistsFeet",
    "PhysionetLeftRight",
    "Recordings",
    "Simulated",
    "data_folder",
    "fetching",
    "find_dataset",
]
