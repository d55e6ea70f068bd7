"""The cut runs of one person: which of them are dead, and joining the others."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Trials, join_runs
from mieeg_bench.datasets.notes import Notes
from mieeg_bench.preprocessing.cleaning import are_most
from mieeg_bench.preprocessing.window_views import WindowViews

Place = dict[str, Any]  # a run's subject, session and run


@dataclass(frozen=True)
class CutRun:
    """A recording's trials, if it has any. `table` has at least each one's `onset` and `label`."""

    table: pd.DataFrame
    trials: Trials | WindowViews | None
    notes: Notes

    @property
    def channels(self) -> set[str]:
        """Those of the trials."""
        info = getattr(self.trials, "info", None)
        return set(info.ch_names if info else ())

    @property
    def flat_channels(self) -> set[str]:
        """Those of `channels` that never change in the recording."""
        return self.channels & {row["channel"] for row in self.notes["flat"] if row["throughout"]}


Run = TypeVar("Run", bound=CutRun)


def without_dead_runs(runs: list[Run]) -> list[Run]:
    """Drop the trials of each run in which most channels are flat that have a signal in others.

    An input that is flat in all of a person's runs was not in use, and does not count.
    """
    with_trials = [run for run in runs if run.channels]
    if not with_trials:
        return runs
    unused = set.intersection(*(run.flat_channels for run in with_trials))

    def is_dead(run: Run) -> bool:
        return are_most(len(run.flat_channels - unused), len(run.channels - unused))

    if all(map(is_dead, with_trials)):
        return runs
    return [_without_trials(run) if is_dead(run) else run for run in runs]


def _without_trials(run: Run) -> Run:
    lost: Any = run.table[["onset", "label"]].assign(reason="no signal").to_dict("records")
    notes = run.notes | {"dropped": run.notes["dropped"] + lost, "flat": []}
    return replace(run, table=pd.DataFrame(), trials=None, notes=notes)


def join_subject(runs: Iterable[tuple[Place, CutRun]], dataset: str) -> TrialSet:
    """Return one subject's runs as one set, with what was noted in each."""
    arrays, tables, noted = list[tuple[str, Any]](), [], defaultdict[str, list](list)
    for place, run in runs:
        for kind, rows in cast(dict, run.notes).items():
            noted[kind] += [
                place | (row if isinstance(row, dict) else {"text": row}) for row in rows
            ]
        if run.trials is not None:
            tables.append(run.table.assign(**place))
            arrays.append((name_run(place), run.trials))
    trials: Any = (join_runs if isinstance(arrays[0][1], Trials) else WindowViews.join)(arrays)
    table = pd.concat(tables, ignore_index=True)
    person = f"{dataset}/{table['subject'][0]}"
    table = table.assign(trial=np.arange(len(table)), dataset=dataset, person=person)
    return TrialSet.of_subject(trials, table, trials.info, dict(noted))


def name_run(place: Any) -> str:
    """Return what messages call a run."""
    return "Subject {subject}, session {session}, run {run}".format(**place)
