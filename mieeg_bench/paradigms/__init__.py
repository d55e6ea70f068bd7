"""MOABB paradigms. Importing them makes `moabb.benchmark` find them by name."""

import moabb.paradigms

from mieeg_bench.paradigms.imagery import ImageryTrials, PhaseLocking, RegionMVMD

__all__ = ["ImageryTrials", "PhaseLocking", "RegionMVMD"]

for _paradigm in (ImageryTrials, PhaseLocking, RegionMVMD):
    setattr(moabb.paradigms, _paradigm.__name__, _paradigm)
