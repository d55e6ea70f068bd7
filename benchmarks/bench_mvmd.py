"""MVMD of each region of real trials, against ADMM on every channel's complex spectrum."""

import numpy as np

from benchmarks.timing import Case, real_trials
from mieeg_bench.signal.mvmd import mvmd
from mieeg_bench.signal.regions import assign_regions
from tests.literal.mvmd import literal_mvmd

N_TRIALS = 16


def cases() -> list[Case]:
    x, ch_names = real_trials(N_TRIALS)
    regions = [x[:, channels].astype(float) for channels in assign_regions(ch_names).values()]

    def fast() -> list[np.ndarray]:
        return [mvmd(trials).modes for trials in regions]

    def literal() -> list[np.ndarray]:
        return [np.stack([literal_mvmd(trial)[0] for trial in trials]) for trials in regions]

    for ours, expected in zip(fast(), literal(), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-9)
    return [
        Case(f"Region MVMD, {N_TRIALS} trials of 22 × 1000", "literal ADMM", 100, fast, literal)
    ]
