"""Check the report's power, reliability and slopes on simulated studies with a known truth."""

from functools import partial

import numpy as np
import pandas as pd

from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.power import detectable_effect
from mieeg_bench.stats.reliability import score_trials
from mieeg_bench.stats.subjects import interval
from tests import simulated_people as people

DRAWS = 1000
DECODERS = {
    "errors go together": people.erring_together,
    "two cross-validated LDAs": people.cross_validated,
    "one LDA, one untrained": people.one_cross_validated,
    "a true slope of 0.5": partial(people.erring_together, slope=0.5),
}


def power(rng: np.random.Generator) -> None:
    for n, comparisons in ((9, 1), (9, 4), (9, 7), (16, 1), (16, 4), (16, 7)):
        normal = people.share_significant(n, comparisons, DRAWS, rng)
        stepped = people.share_significant(n, comparisons, DRAWS, rng, 1 / people.TRIALS)
        print(
            f"{n} people, {comparisons} comparisons: d = {detectable_effect(n, comparisons):.2f} "
            f"is significant in {normal:.1%}, and in {stepped:.1%} in steps of one trial"
        )


def reliability(rng: np.random.Generator, n: int = 16) -> None:
    for sharpness in (1, 1.5, 1 / 1.5):
        trials = score_trials(*people.probable_rows(n * DRAWS, rng, sharpness=sharpness))
        gaps = trials["overconfidence"]
        by_study = pd.DataFrame(gaps.groupby("subject").mean().to_numpy().reshape(n, DRAWS))
        low, high = interval(by_study)
        binned = gaps.groupby([gaps.index, trials["confidence"].to_numpy() // 0.1]).sum().abs()
        print(
            f"logits × {sharpness:.2f}: overconfidence {gaps.mean():+.1%}, called over in "
            f"{(low > 0).mean():.1%} and under in {(high < 0).mean():.1%}; "
            f"each person's binned error {binned.sum() / len(gaps):.1%}"
        )


def skill(rng: np.random.Generator) -> None:
    for n in (9, 16, 100):
        for name, hits in DECODERS.items():
            found = people.slopes(hits(n * DRAWS, rng), n)
            covered, naive = (found[["p", "naive_p"]] >= ALPHA).mean()
            print(
                f"{n} people, {name}: slope {found['estimate'].mean():+.2f}, covers 0 in "
                f"{covered:.1%}; naive {naive:.1%}"
            )


if __name__ == "__main__":
    for check in (power, reliability, skill):
        check(np.random.default_rng(1))
