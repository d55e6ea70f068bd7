"""A table of trials over arrays that can stay in their files, so that workers share one copy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.core.rows import Rows, file_of, read_rows
from mieeg_bench.core.trial_kinds import WINDOWS, CuedTrials, kind_of
from mieeg_bench.core.trials import Features, TrialInfo, Trials, with_features
from mieeg_bench.errors import InputError


@dataclass(frozen=True, eq=False)
class TrialSet:
    """`table` has each trial's `dataset`, `person` and its kind's `columns`, and may have more.

    A subject is named within a dataset, and a person across datasets. `trial` counts a subject's
    trials in the order of recording. `notes` has rows on what was "dropped", found "flat" or worth
    "warnings" in the recordings.
    """

    table: pd.DataFrame
    info: TrialInfo
    arrays: tuple[Rows, ...]
    places: np.ndarray  # (trials, 2): each one's array, and its row in that
    notes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    classes: Sequence[str] = ()  # sorted. A pipeline is given each label's position
    groups: tuple[np.ndarray, ...] = ()  # for each array, equal where rows are aligned together

    @classmethod
    def of(cls, array: Rows, table: pd.DataFrame, info: TrialInfo, notes: Any = None) -> "TrialSet":
        """Return the trials of one array, whose rows are the table's."""
        places = np.column_stack([np.zeros(len(table), int), np.arange(len(table))])
        return cls(table, info, (array,), places, notes or {})

    @classmethod
    def of_subject(
        cls, array: Rows, table: pd.DataFrame, info: TrialInfo, notes: Any = None
    ) -> "TrialSet":
        """Return one subject's trials as they were cut, which can then be aligned.

        The column `n_skipped` counts the rows of the array just before a trial's that only the
        alignment uses: the windows of other classes, which a stream could not tell from the rest.
        """
        trials = cls.of(array, table, info, notes)
        sizes = 1 + np.broadcast_to(table.get("n_skipped", 0), len(table))
        trials.places[:, 1] = sizes.cumsum() - 1
        groups = table.groupby(list(trials.kind.aligned_by)).ngroup().to_numpy()
        return replace(trials, groups=(groups.repeat(sizes),))

    @classmethod
    def concat(cls, parts: Sequence["TrialSet"]) -> "TrialSet":
        """Join sets of the same channels, rate and length. No array is copied."""
        first, offsets = parts[0], np.cumsum([0, *(len(part.arrays) for part in parts)])
        other = next((part for part in parts if part.info != first.info), None)
        if other is not None:
            one, two = (part.table["person"].iloc[0] for part in (first, other))
            differing = sorted(set(other.info.ch_names) ^ set(first.info.ch_names))
            raise InputError(
                f"trials.channels: subjects {one} and {two} differ in "
                f"{', '.join(differing) or 'the form of their trials'}. A file lacks them or marks "
                "them as bad. List the channels to use, or those to interpolate in "
                "`trials.bad_channels`."
            )
        table = pd.concat([part.table for part in parts], ignore_index=True)
        arrays = tuple(array for part in parts for array in part.arrays)
        places = np.vstack([part.places for part in parts])
        places[:, 0] += offsets[:-1].repeat(list(map(len, parts)))
        notes = {kind: [row for part in parts for row in part.notes[kind]] for kind in first.notes}
        groups = tuple(group for part in parts for group in part.groups)
        return replace(first, table=table, arrays=arrays, places=places, notes=notes, groups=groups)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def subjects(self) -> np.ndarray:
        """Who each trial is of, as pipelines are told."""
        if self.table["dataset"].nunique() > 1:
            return self.table["person"].to_numpy()
        return self.table["subject"].infer_objects().to_numpy()

    @property
    def seconds(self) -> float:
        """How long each trial lasts."""
        return self.info.n_times / self.info.sfreq

    @property
    def kind(self) -> CuedTrials:
        """Cued trials or sliding windows, and what follows from that."""
        return kind_of(self.table)

    @property
    def are_windows(self) -> bool:
        """Whether they are sliding windows. Prefer asking `kind` for what follows from that."""
        return self.kind is WINDOWS

    @property
    def columns(self) -> list[str]:
        """Those of the table that are stored."""
        return list(self.kind.columns)

    @property
    def y(self) -> np.ndarray:
        """Each label's position in `classes`."""
        return np.searchsorted(self.classes, self.table["label"])

    @property
    def files(self) -> list[Path]:
        """Those that hold these trials."""
        used = (file_of(self.arrays[number]) for number in np.unique(self.places[:, 0]))
        return [array for array in used if isinstance(array, Path)]

    def take(self, rows: np.ndarray) -> "TrialSet":
        """Return the trials at these positions. No array is copied."""
        table = self.table.iloc[rows].reset_index(drop=True)
        return replace(self, table=table, places=self.places[rows])

    def each(self, *columns: str) -> Iterator["TrialSet"]:
        """Yield the trials that share these columns' values, in the order of the table."""
        groups = self.table.groupby(list(columns), sort=False).indices.values()
        return map(self.take, sorted(groups, key=min))

    def gather(self, chosen: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Return a copy of some trials. A file is mapped only meanwhile, as there can be many."""
        numbers, rows = self.places[chosen].T
        values: np.ndarray | None = None
        for number in np.unique(numbers):
            positions = np.flatnonzero(numbers == number)
            found = read_rows(self.arrays[number], rows[positions])
            for position, trial in zip(positions, found, strict=True):
                if values is None:
                    values = np.empty((len(rows), *trial.shape), dtype)
                values[position] = trial
        assert values is not None
        return values

    def load(self, dtype: type = np.float64) -> Trials:
        """Return all trials in memory."""
        return Trials(self.gather(np.arange(len(self)), dtype), self.info, self.subjects)

    def aligned(
        self, align: Callable[[np.ndarray], np.ndarray], features: Features | None = None
    ) -> "TrialSet":
        """Return the trials, or their features, in memory and aligned.

        `align` gets each whole session or stream, also if this set holds only a part of it.
        """
        values: np.ndarray | None = None
        plain, (numbers, rows) = replace(self.info, centring=None), self.places.T
        for number in np.unique(numbers):
            positions, groups = np.flatnonzero(numbers == number), self.groups[number]
            for group in np.unique(groups[rows[positions]]):
                members = np.flatnonzero(groups == group)
                cut = np.array(list(read_rows(self.arrays[number], members)))
                whole = with_features(Trials(cut, plain), features)
                found = align(np.asarray(whole))
                if values is None:
                    values = np.empty((len(self), *found.shape[1:]), whole.dtype)
                wanted = positions[groups[rows[positions]] == group]
                values[wanted] = found[np.searchsorted(members, rows[wanted])]
        assert values is not None
        return self._holding(values, features)

    def with_features(self, features: Features | None) -> "TrialSet":
        """Return the trials in the form that `features` gives, centred if `info` asks for that."""
        if features == self.info.features:
            return self
        if self.info.features is None and self.info.centring:
            return self.aligned(self.info.centring, features)
        return self._holding(np.asarray(with_features(self.load(np.float32), features)), features)

    def _holding(self, values: np.ndarray, features: Features | None) -> "TrialSet":
        trials = TrialSet.of(values, self.table, replace(self.info, features=features), self.notes)
        return replace(trials, classes=self.classes)
