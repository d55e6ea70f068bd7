from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mieeg_bench.stats.online import online_scores


@pytest.mark.parametrize(("split", "expected"), [("runs", 2 / 4), ("chronological", 2 / 3)])
def test_a_trial_in_bad_signal_is_a_miss_if_it_would_have_been_tested(split, expected):
    times = np.arange(21.0, 40)
    windows = pd.DataFrame({"time": times, "onset": times - 1, "cue": times // 10 * 10})
    label = np.where(times % 10 < 4, "left", "rest")
    windows = windows.assign(
        dataset="Toy", pipeline="Net", seed=1, subject=1, session="0", run="0", fold=0,
        trial=range(len(times)), label=label, predicted=label, cued="left",
        command=np.where(times % 10 == 2, "left", ""),
    )  # fmt: skip
    dataset = SimpleNamespace(
        code="Toy", classes=["left", "rest", "right"], command_seconds=5, split=split,
        tested=[SimpleNamespace(subject=1, folds=[0])],
        dropped=[{"subject": 1, "session": "0", "run": "0", "cue": cue} for cue in (10, 40)],
    )  # fmt: skip
    assert online_scores(windows, [dataset], 1)["hit_rate"].item() == pytest.approx(expected)
