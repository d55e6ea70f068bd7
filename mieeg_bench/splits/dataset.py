"""One dataset's trials and folds. Each evaluation is a module with `folds` and `name`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.core.digests import digest
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.loading.checks import data_warnings, losses
from mieeg_bench.splits import cross_session, cross_subject, within_session
from mieeg_bench.splits.calibration import check_calibration
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.splits.within_session import Split, default_split
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.schema import Evaluation

_EVALUATIONS: dict[str, Any] = {
    "WithinSession": within_session,
    "CrossSession": cross_session,
    "CrossSubject": cross_subject,
}


@dataclass(frozen=True)
class SplitDataset:
    source: Source
    trials: TrialSet
    folds: list[Split]
    split: str  # its name in tables
    inner_folds: list[tuple[str, int]]  # of each fold's search: their unit and their number
    warnings: list[str]  # on the recordings

    @property
    def table(self) -> pd.DataFrame:
        return self.trials.table

    def fold_keys(self) -> list[str]:
        """Return a digest of each fold's training and test trials."""
        contents = self.table.drop_duplicates("person")["content"].to_numpy()
        owner, trial = pd.factorize(self.table["person"])[0], self.table["trial"].to_numpy()

        def parts(rows: np.ndarray) -> tuple[list[str], np.ndarray]:
            return contents[pd.unique(owner[rows])].tolist(), trial[rows]

        return [
            digest(self.source.classes, *parts(train), *parts(test)) for train, test in self.folds
        ]

    def cautions(self) -> list[str]:
        """Return what the user should know before training starts."""
        lines = self.warnings + losses(self.trials)
        if default_split(self.table) == "blocks" and self.split in ("blocks", "shuffled"):
            effect = "folds keep them whole" if self.split == "blocks" else "drift can raise scores"
            lines.append(f"The classes come in blocks. With the split `{self.split}`, {effect}.")
        return lines


def split_dataset(source: Source, trials: TrialSet, study: Study) -> SplitDataset:
    table, evaluation, inner = trials.table, study.evaluation, []
    warnings = data_warnings(source, trials)
    with blaming(f"evaluation of {source.code}"):
        folds = outer_folds(table, evaluation)
        seconds = trials.info.n_times / trials.info.sfreq
        shared = SharedSignal(table, seconds, evaluation.name == "CrossSubject")
        shared.check(folds)
    if study.calibration is not None:
        with blaming(f"calibration on {source.code}"):
            check_calibration(study.calibration, shared, folds)
    if study.search is not None:
        for number, (train, _) in enumerate(folds):
            with blaming(f"search on {source.code}: fold {number}"):
                unit, own = inner_folds(table.iloc[train], study.search.folds)
            inner.append((unit, len(own)))
    return SplitDataset(source, trials, folds, name_split(table, evaluation), inner, warnings)


def outer_folds(table: pd.DataFrame, evaluation: Evaluation) -> list[Split]:
    """Return the training and test rows of each fold, for a table with a row for each trial."""
    splits = list(_EVALUATIONS[evaluation.name].folds(table, evaluation))
    labels = table["label"].to_numpy()
    for train, test in splits:
        if len(set(labels[train])) < 2:
            raise InputError(
                f"the fold that tests subject {table['subject'][test[0]]} would train on fewer "
                "than two classes. Check the classes and the sessions, or use fewer `folds`."
            )
    return splits


def name_split(table: pd.DataFrame, evaluation: Evaluation) -> str:
    """Return the name by which tables give the split."""
    return _EVALUATIONS[evaluation.name].name(table, evaluation)
