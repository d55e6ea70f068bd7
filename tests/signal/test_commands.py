import numpy as np
import pandas as pd
import pytest

from mieeg_bench.signal.commands import NONE, Rule, commands_for, score_commands

CLASSES = ["left", "rest", "right"]
TIMES = np.arange(120) / 2
WINDOWS = pd.DataFrame({"subject": 1, "session": "0", "run": "0", "time": TIMES})
WINDOWS = WINDOWS.assign(cue=np.where(TIMES >= 10, TIMES // 10 * 10, np.nan), cued="left")


def times_of(left, rule, windows=WINDOWS):
    probabilities = np.column_stack([left, 1 - left, 0 * left])[windows.index]
    return windows["time"][commands_for(windows, probabilities, rule, 0.5, 1)[:, 0] == 0].tolist()


def test_a_command_needs_its_threshold_and_dwell_and_is_followed_by_silence():
    left = 0.8 * ((TIMES >= 10) & (TIMES < 16))
    assert times_of(left, Rule(0, 0.9, 0, 2)) == []
    assert times_of(left, Rule(0, 0.7, 0, 2)) == [10, 12, 14]
    assert times_of(left, Rule(0, 0.7, 1, 2)) == [11, 14]
    assert times_of(left, Rule(0, 0.7, 1, 9), WINDOWS[TIMES != 10.5]) == [12]
    # 0.8 (1 − exp(−t / 2)) reaches 0.5 after 1.96 s, in the fourth window.
    assert times_of(left, Rule(2, 0.5, 0, 9)) == [11.5]


def test_many_rules_at_once_equal_each_alone():
    probabilities = np.random.default_rng(0).dirichlet([1, 1, 1], len(TIMES))
    rules = np.array([(0, 0.6, 0, 2), (1, 0.4, 0.5, 1), (0.5, 0.3, 1, 4)])
    alone = [commands_for(WINDOWS, probabilities, Rule(*rule), 0.5, 1) for rule in rules]
    assert (commands_for(WINDOWS, probabilities, Rule(*rules.T), 0.5, 1) == np.hstack(alone)).all()


def test_the_scores_of_commands_counted_by_hand():
    commands = np.full((len(TIMES), 1), NONE)
    for time, given in {3: 0, 12: 0, 13: 2, 21: 0, 33: 0, 41: 2, 42: 0, 47: 0}.items():
        commands[2 * time] = given
    bits = 1 + 0.75 * np.log2(0.75) + 0.25 * np.log2(0.25)
    assert score_commands(WINDOWS, commands, CLASSES, 5, 0.5).iloc[0].to_dict() == pytest.approx(
        {
            "hit_rate": 3 / 5,
            "wrong_rate": 1 / 5,
            "false_per_minute": 2 / ((120 - 5 * 11) / 120),
            "delay_seconds": 2,
            "bits_per_minute": 4 * bits,
        }
    )
