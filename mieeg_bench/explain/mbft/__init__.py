"""What MI-MBFT learned: its stages, its temporal filters, its attention and its branches."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mieeg_bench.explain.mbft.attention import attention_analyses
from mieeg_bench.explain.mbft.branches import branch_analyses, branch_values
from mieeg_bench.explain.mbft.filters import filter_analyses
from mieeg_bench.explain.mbft.stages import stage_analyses
from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold

_MOST_TRIALS = 300


def analyses(explained: Explained) -> Iterator[Analysis]:
    # Filters, heads and features of different folds are unrelated, so those come from one model.
    shown: SavedFold | None = None
    values = []
    for fit in explained.fits():
        values.append(branch_values(fit))
        if shown is None or len(fit.y) > len(shown.y):
            shown = fit
    if shown is None:
        return
    rows = np.sort(np.random.default_rng(0).permutation(len(shown.y))[:_MOST_TRIALS])
    source = f"{len(rows)} of the {len(shown.y)} test trials of the largest fold"
    tmin = explained.run.manifest.study.trials.tmin
    yield from stage_analyses(explained.title, shown, rows, source)
    yield from filter_analyses(explained.title, shown)
    yield from attention_analyses(explained.title, shown, rows, source, tmin)
    yield from branch_analyses(explained, pd.concat(values))
