import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from mieeg_bench.fitting.command_rule import best_rule, with_commands
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.signal.commands import score_commands

CLASSES, STEP, SECONDS = ["left", "rest", "right"], 0.25, 5


def predicted_windows(n_cues, random):
    """A weak decoder of 2 s windows. Each cue has 4 s of imagery, and the next comes after 8 s."""
    times = np.arange(0, 8 * n_cues, STEP)
    cued = random.choice([0, 2], n_cues)[(times // 8).astype(int)]
    signal = np.eye(3)[np.where(times % 8 < 4, cued, 1)]
    logits = uniform_filter1d(signal + random.normal(0, 3, signal.shape), 8, axis=0, origin=3)
    windows = pd.DataFrame(softmax(logits, 1), columns=[f"p_{name}" for name in CLASSES])
    return windows.assign(
        subject=1, session="0", run="0", time=times, cue=times // 8 * 8, predicted="",
        cued=np.array(CLASSES)[cued],
    )  # fmt: skip


@pytest.mark.slow
def test_a_rule_from_little_rest_keeps_its_aim_on_new_windows():
    random, scores = np.random.default_rng(0), []
    for _ in range(16):
        rule = best_rule(predicted_windows(32, random), CLASSES, Online(step=STEP), SECONDS)
        new = with_commands(predicted_windows(64, random), CLASSES, rule)
        commands = pd.Index(CLASSES).get_indexer(new["command"])[:, None]
        scores.append(score_commands(new, commands, CLASSES, SECONDS, STEP))
    means = pd.concat(scores).mean()
    assert means["false_per_minute"] <= 2
    assert means["hit_rate"] > 0.2  # so it is not kept by silence


def test_a_rule_without_hits_is_silent_unless_its_threshold_is_stated():
    windows = predicted_windows(32, np.random.default_rng(0))
    blind = windows.assign(p_left=0.1, p_rest=0.8, p_right=0.1)
    assert best_rule(blind, CLASSES, Online(step=STEP), SECONDS).threshold > 1
    assert best_rule(blind, CLASSES, Online(step=STEP, threshold=0.5), SECONDS).threshold == 0.5
