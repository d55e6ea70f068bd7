"""One dataset's trials and folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mieeg_bench.core.digests import digest
from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.evaluations import Evaluation, FoldRows, split_named
from mieeg_bench.evaluations.order import classes_in_blocks
from mieeg_bench.loading.dataset import LoadedDataset
from mieeg_bench.splits.calibration import check_calibration
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.splits.windows import check_rest
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.variants import causal_alignment


@dataclass(frozen=True)
class SplitDataset(LoadedDataset):
    """A dataset with its folds."""

    folds: list[FoldRows]
    split: str  # its name in tables
    inner_folds: list[tuple[str, int]]  # of each fold's search: their unit and their number

    @property
    def trained_on(self) -> list[str]:
        """The datasets on the training side, if there is another than the tested one."""
        if len(self.sources) == 1:
            return []
        rows = np.concatenate([train for train, _ in self.folds])
        found = set(self.table["dataset"].iloc[rows].unique())
        return [source.code for source in self.sources if source.code in found]

    def fold_keys(self) -> list[str]:
        """Return a digest of each fold's training and test trials."""
        contents = self.table.drop_duplicates("subject")["content"].to_numpy()
        owner, trial = pd.factorize(self.table["subject"])[0], self.table["trial"].to_numpy()
        people = pd.factorize(self.table["person"])[0] if len(self.sources) > 1 else None

        def parts(rows: np.ndarray) -> tuple[list[str], np.ndarray]:
            return contents[pd.unique(owner[rows])].tolist(), trial[rows]

        return [
            digest(self.source.classes, *parts(train), *parts(test), people)
            for train, test in self.folds
        ]

    def cautions(self) -> list[str]:
        """Add what the order of the trials means for the split."""
        lines = super().cautions()
        split = split_named(self.split)
        if split.effect_of_blocks and classes_in_blocks(self.tested_table):
            effect = split.effect_of_blocks
            lines.append(f"The classes come in blocks. With the split `{self.split}`, {effect}.")
        if split.shuffles and self.source.facts.order == "by_class":
            lines.append(
                "The trials are stored sorted by class, so their order in time is unknown. The "
                "folds are shuffled, and slow drift cannot be checked."
            )
        return lines


def split_dataset(dataset: LoadedDataset, study: Study) -> SplitDataset:
    """Cut the first source into folds, which the others join in training, and check for leaks."""
    source, tested, trials = dataset.source, dataset.tested_table, dataset.trials
    table, evaluation, has_others = trials.table, study.evaluation, len(dataset.sources) > 1
    with blaming(f"evaluation of {source.code}"):
        across_subjects = evaluation.trains_on_other_subjects or has_others
        shared = SharedSignal(table, trials.seconds, across_subjects)
        shared.check_datasets()
        folds = outer_folds(tested, evaluation, table.iloc[len(tested) :])
        folds = [(trials.kind.apart(table, train, test), test) for train, test in folds]
        shared.check(folds)
        if study.online:
            if REST not in set(tested["label"]):
                raise InputError(
                    "`online` needs time between the trials, and finds none. Check `interval`."
                )
            for train, _ in folds:
                check_rest(table.iloc[train], study.online, source.preprocessor.command_seconds)
    if not evaluation.splits_sessions or has_others:
        _check_alignment(study, source, tested)
    if study.causal_entry and not study.online and classes_in_blocks(tested):
        raise InputError(
            f"{study.causal_entry}: the classes of {source.code} come in blocks. A pipeline that "
            "learns from one test trial after another could tell a trial's class from its turn. "
            "Remove its `adapt`, or its `test_access: causal`."
        )
    if study.calibration:
        with blaming(f"calibration on {source.code}"):
            check_calibration(study.calibration, shared, folds)
    searches = []
    if study.search:
        for number, (train, _) in enumerate(folds):
            with blaming(f"search on {source.code}: fold {number}"):
                unit, inner = inner_folds(table.iloc[train], study.search.folds)
            searches.append((unit, len(inner)))

    split = evaluation.choose_split(tested).name
    return SplitDataset(**vars(dataset), folds=folds, split=split, inner_folds=searches)


def _check_alignment(study: Study, source: Source, table: pd.DataFrame) -> None:
    """A causal alignment re-centres a session's first trials more fully than its later ones."""
    causal = causal_alignment(study)
    if causal and not study.online and classes_in_blocks(table):
        key, method = causal
        raise InputError(
            f"{key}: the classes of {source.code} come in blocks. A causal alignment marks "
            "how early in its session a trial is, which then gives its class away. Write "
            f"`align: {method.removeprefix('causal-')}`, or remove it."
        )


def outer_folds(
    table: pd.DataFrame, evaluation: Evaluation, others: pd.DataFrame | None = None
) -> list[FoldRows]:
    """Return the training and test rows of each fold, for a table with a row for each trial.

    The `others` follow it, and join each training side without the people whom that fold tests.
    """
    labels = table["label"].to_numpy()
    if others is None or others.empty:
        folds = list(evaluation.make_folds(table))
    else:
        people, labels = table["person"], np.append(labels, others["label"])
        marked = table.assign(is_elsewhere=people.isin(others["person"]))
        folds = [
            (np.append(train, others.index[~others["person"].isin(people[test])]), test)
            for train, test in evaluation.make_folds(marked)
        ]
    for train, test in folds:
        if len(set(labels[train])) < 2:
            cure = "Check the classes and the sessions, or use fewer `folds`."
            raise InputError(
                f"the fold that tests subject {table['subject'][test[0]]} would train on fewer "
                f"than two classes. {cure if len(train) else 'Add other people to train on.'}"
            )
    return folds
