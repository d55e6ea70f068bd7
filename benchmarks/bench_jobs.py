"""A study with two jobs, against the same with one."""

from functools import partial

import pandas as pd

from benchmarks.processes import cross_subject, timed_run
from benchmarks.timing import Case
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.store import Run

FIVE = ["RMFNet", "MFMSRNet", "MBFT", "EEGNet", "TangentSpace"]


def cases() -> list[Case]:
    study = cross_subject(FIVE, n_subjects=8, max_epochs=20, batch_size=32)
    study["evaluation"]["folds"] = 4
    study["trials"] = {"channels": list(CHANNELS_2A)}
    two, one = (partial(timed_run, study, jobs, _predictions) for jobs in (2, 1))
    work = "Two jobs on five pipelines: 8 subjects, 4 folds, 20 epochs"
    return [Case(work, "one job with one thread", 1.8, two, one, 1, compare=_identical)]


def _predictions(run: Run) -> pd.DataFrame:
    return run.predictions.sort_values(["pipeline", "subject", "trial"])


def _identical(first: pd.DataFrame, second: pd.DataFrame) -> str:
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    return "identical predictions"
