"""Paradigms that add a network's fixed first stage to the plain trials."""

from dataclasses import fields
from typing import Any

from mieeg_bench.paradigms.imagery import ImageryTrials
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.signal.region_modes import RegionModes


class _Precomputed(ImageryTrials):
    features_type: Any

    def __init__(self, *args: Any, **settings: Any) -> None:
        names = [field.name for field in fields(self.features_type) if field.name in settings]
        self.features = self.features_type(**{name: settings.pop(name) for name in names})
        super().__init__(*args, **settings)


class RegionMVMD(_Precomputed):
    """Trials with each brain region's modes, for RMF-Net.

    Takes the arguments of `ImageryTrials`, and `n_modes`, `alpha`, `tol`, `max_iter`, `regions`.
    """

    features_type = RegionModes


class PhaseLocking(_Precomputed):
    """The logarithm of each band's kernel PLV matrix, for MFMSRNet.

    Takes the arguments of `ImageryTrials`, and `bands`, `sigma`, `ridge`, `reference`.
    """

    features_type = PhaseKernels
