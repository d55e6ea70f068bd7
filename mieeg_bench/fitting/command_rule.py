"""Choosing when a pipeline's probabilities become a command, on training windows alone."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.preprocessing.settings import SILENT, Online
from mieeg_bench.signal.commands import Rule, commands_for, rest_seconds, score_commands, votes
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.windows import check_rest
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.prediction import predict

_CANDIDATES = {
    "smoothing": (0, 0.5, 1, 2),
    "threshold": (*np.arange(0.3, 0.95, 0.025).round(3), 0.95, 0.97, 0.99, 0.999, SILENT),
    "dwell": (0, 0.25, 0.5, 1),
    "refractory": (2, 4),
}
_INNER_FOLDS, _ENOUGH_REST = 3, 600  # seconds
# The best of many rules was lucky, most of all on little rest. So each is charged with these false
# commands more: where none is seen, three is the 95 % bound of a Poisson count.
_UNSEEN_COMMANDS = 3


def choose_rule(
    spec: PipelineSpec, train: TrialSet, online: Online, seconds: float, seed: int, device: str
) -> Online:
    """Complete `online` with the rule that has the most hits and few enough false commands.

    They are counted on windows that a model of the other training windows has not seen.
    """
    if None not in online.rule.values():
        return online
    check_rest(train.table, online, seconds)
    held_out: list[pd.DataFrame] = []
    for fitted, held in inner_folds(train.table, _INNER_FOLDS)[1]:
        if sum(rest_seconds(part, seconds, online.step) for part in held_out) < _ENOUGH_REST:
            model = fit_pipeline(spec, train.take(fitted), seed, device)
            held_out.append(predict(model, train.take(held), spec.handover).set_axis(held))
    return best_rule(pd.concat(held_out).sort_index(), train.classes, online, seconds)


def best_rule(
    windows: pd.DataFrame, classes: Sequence[str], online: Online, seconds: float
) -> Online:
    """Complete `online` by the predictions of held-out windows. A command counts for `seconds`."""
    stated = online.rule
    options = (_CANDIDATES[name] if value is None else [value] for name, value in stated.items())
    rules = np.array(list(product(*options)))
    probabilities, rest = votes(windows, classes), classes.index(REST)
    commands = commands_for(windows, probabilities, Rule(*rules.T), online.step, rest)
    scores = score_commands(windows, commands, classes, seconds, online.step).fillna(0)
    minutes = max(rest_seconds(windows, seconds, online.step), 1) / 60
    expected = scores["false_per_minute"] + _UNSEEN_COMMANDS / minutes
    scores["excess"] = (expected - online.false_per_minute).clip(lower=0)
    order = ["excess", "hit_rate", "wrong_rate", "false_per_minute"]
    best = scores.sort_values(order, ascending=[True, False, True, True]).index[0]
    chosen = dict(zip(stated, rules[best].tolist(), strict=True))
    if online.threshold is None and scores.at[best, "hit_rate"] == 0:
        chosen["threshold"] = SILENT  # or it gives stray commands, and nobody is told
    return online.model_copy(update=chosen)


def with_commands(table: pd.DataFrame, classes: Sequence[str], online: Online) -> pd.DataFrame:
    """Add to the windows' predictions each one's `command`: a class, or ""."""
    rule, rest = Rule(**online.rule), classes.index(REST)
    commands = commands_for(table, votes(table, classes), rule, online.step, rest)
    return table.assign(command=np.array([*classes, ""])[commands[:, 0]])
