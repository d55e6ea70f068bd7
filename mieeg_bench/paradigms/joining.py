"""The trials of many runs as one array."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.signal.alignment import align_sessions
from mieeg_bench.signal.trials import Trials, pick_channels


@dataclass
class Collected:
    """Runs' trials as they are loaded, with a row for each thing that was noted in a run."""

    runs: list[Any] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    dropped: list[dict[str, Any]] = field(default_factory=list)
    flat: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[dict[str, Any]] = field(default_factory=list)

    def joined(self) -> tuple[Any, np.ndarray, pd.DataFrame]:
        """Return trials, labels and metadata. Channels are matched by name to the first run's."""
        table = pd.concat(self.tables, ignore_index=True)
        info = getattr(self.runs[0], "info", None)
        if info is None:  # a postprocess_pipeline made something else of the trials
            return np.concatenate(self.runs), np.array(self.labels), table
        matched = []
        for run, rows in zip(self.runs, self.tables, strict=True):
            where = "Subject {subject}, session {session}, run {run}".format(**rows.iloc[0])
            if run.info.sfreq != info.sfreq:
                raise InputError(f"{where} has another sampling rate than the first run. Resample.")
            if differing := set(run.info.ch_names) ^ set(info.ch_names):
                raise InputError(
                    f"{where} and the first run differ in channels {', '.join(sorted(differing))}. "
                    "A file lacks them or marks them as bad. List the channels to use, or those to "
                    "interpolate as bad."
                )
            matched.append(np.asarray(pick_channels(run, info.ch_names)))
        trials = Trials(np.concatenate(matched), info, table["subject"].to_numpy())
        return trials, np.array(self.labels), table

    def aligned_runs(self, method: str | None) -> list[Trials]:
        """Return one subject's plain runs, each session aligned as a whole."""
        if method is None:
            return self.runs
        trials, _, table = self.joined()
        values = align_sessions(np.asarray(trials), table["session"], method)
        ends = np.cumsum([len(run) for run in self.runs[:-1]], dtype=int)
        return [Trials(run, trials.info) for run in np.split(values, ends)]
