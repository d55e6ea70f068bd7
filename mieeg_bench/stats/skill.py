"""Whether one pipeline's advantage over another depends on the person's skill.

Set against the reference's own score, an advantage falls with skill by regression to the mean
alone. Two things prevent that here:

- Skill and advantage come from different halves of a person's trials, so that they share no
  trial's luck, however the pipelines' errors go together.
- Skill is the mean of both pipelines (Oldham, 1962). Folds that train on each other spread a
  pipeline's luck over both halves. Each pipeline's then raises skill, but they move the advantage
  in opposite ways, and cancel as far as they are equally large.
"""

import numpy as np
import pandas as pd

from mieeg_bench.stats.subjects import jackknife

_NO_SPREAD = 1e-12


def half_scores(rows: pd.DataFrame, is_balanced: bool) -> pd.DataFrame:
    """Return the subjects' accuracies, with a column for each pipeline and half of the trials.

    The halves are the earlier and the later trials of each class in each session. Taking trials in
    turn would put overlapping windows, and neighbours in a block, into both.
    """
    session = ["pipeline", "subject", "session"]
    place = rows.groupby([*session, "label"])["trial"].rank(pct=True, method="dense")
    rows = rows.assign(half=place > 0.5, correct=rows["label"] == rows["predicted"])
    cells = [*session, "half", "label"] if is_balanced else [*session, "half"]
    correct = rows.groupby(cells)["correct"].mean().groupby([*session, "half"]).mean()
    return correct.groupby(["subject", "pipeline", "half"]).mean().unstack(["pipeline", "half"])


def skill_and_advantage(own: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Map two pipelines' (subjects, halves) to (subjects, halves, 2).

    Each point has the skill in one half, and the advantage in the other.
    """
    return np.dstack([(own + reference) / 2, (own - reference)[:, ::-1]])


def trend(points: np.ndarray, skills: np.ndarray) -> pd.DataFrame:
    """Return the `jackknife` of the least-squares slope, and then of the line at these `skills`."""

    def fit(kept: np.ndarray) -> np.ndarray:
        # Each half has its own centre, since all people may tire or learn.
        x, y = (kept - kept.mean(0)).reshape(-1, 2).T
        slope = x @ y / (x @ x) if x @ x > _NO_SPREAD else np.nan
        skill, advantage = kept.mean((0, 1))
        return np.r_[slope, advantage + slope * (skills - skill)]

    return jackknife(fit, points)
