"""Classifiers that users have pickled name these two by this module."""

from mieeg_bench.core.trials import TrialInfo, Trials

__all__ = ["TrialInfo", "Trials"]
