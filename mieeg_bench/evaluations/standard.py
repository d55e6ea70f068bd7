"""MOABB's three evaluations, and one across datasets."""

from collections.abc import Iterator, Sequence
from string import digits
from typing import TYPE_CHECKING, Any

from mieeg_bench.core.schema import as_listed
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.evaluations.base import (
    BLOCKS,
    CHRONOLOGICAL,
    RUNS,
    SHUFFLED,
    STRETCHES,
    Evaluation,
    FoldRows,
    Split,
    UnsuitedError,
)

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame

EACH_SESSION = Split("leave one session out")
NAMED_SESSIONS = Split("named sessions", is_one_way=True)
POOLED_SESSIONS = Split("named sessions, pooled", is_one_way=True)
EACH_SUBJECT = Split("leave one subject out", by_subject=True)
SUBJECT_GROUPS = Split("groups of subjects", by_subject=True)
NAMED_SUBJECTS = Split("named subjects", is_one_way=True, by_subject=True)
OTHER_DATASETS = Split("other datasets", is_one_way=True, by_subject=True)


class WithinSession(Evaluation):
    """Cross-validate each session of each subject by itself."""

    title = "Within-session"
    takes = ("folds", "split")
    splits = (SHUFFLED, RUNS, CHRONOLOGICAL, BLOCKS, STRETCHES)
    tested_trials_column = "samples"
    splits_sessions = True

    def check(self) -> None:
        super().check()
        if self.split != RUNS.name:
            self.folds = self.folds or 5
        elif self.folds:
            raise InputError("`split: runs` makes one fold a run. Remove `folds`.")

    def choose_split(self, table: "DataFrame") -> Split:
        from mieeg_bench.evaluations.session_splits import default_split

        stated = [split for split in self.splits if split.name == self.split]
        return stated[0] if stated else default_split(table)

    def make_folds(self, table: "DataFrame") -> Iterator[FoldRows]:
        from mieeg_bench.evaluations.session_splits import split_session

        split = self.choose_split(table)
        for (subject, session), trials in table.groupby(["subject", "session"], sort=False):
            where = f"subject {subject}, session {session}"
            try:
                yield from split_session(trials, split, self.folds or 0)
            except UnsuitedError as error:
                raise UnsuitedError(f"{where} {error.reason}", error.cure) from None
            except InputError as error:
                raise InputError(f"{where} {error}") from None


class CrossSession(Evaluation):
    """Test each subject on a session that it was not trained on."""

    title = "Cross-session"
    takes = ("train_sessions", "test_sessions", "pooled")
    splits = (EACH_SESSION, NAMED_SESSIONS, POOLED_SESSIONS)
    tested_trials_column = "samples_test"
    needs_sessions = True

    @property
    def trains_on_other_subjects(self) -> bool:
        return bool(self.pooled)

    @property
    def names_sessions(self) -> bool:
        """Whether the study chooses the sessions of a side."""
        return bool(self.train_sessions or self.test_sessions)

    def check(self) -> None:
        super().check()
        if self.pooled and not self.names_sessions:
            raise InputError("`pooled` needs `train_sessions` or `test_sessions`. Name them.")
        if both := set(self.train_sessions or ()) & set(self.test_sessions or ()):
            raise InputError(f'session "{min(both)}" would be trained on and tested. Choose one.')

    def expected_folds(self, n_subjects: int, n_sessions: int) -> int:
        if self.pooled:
            return 1
        return n_subjects if self.names_sessions else n_subjects * n_sessions

    def choose_split(self, table: "DataFrame") -> Split:
        if self.pooled:
            return POOLED_SESSIONS
        return NAMED_SESSIONS if self.names_sessions else EACH_SESSION

    def make_folds(self, table: "DataFrame") -> Iterator[FoldRows]:
        from moabb.evaluations.splitters import CrossSessionSplitter

        may_train, may_test = _session_masks(table, self)
        if self.names_sessions and (may_train & may_test).any():
            raise InputError("a session would be trained on and tested. Name it on one side only.")
        if self.pooled:
            yield _with_both_sides(may_train.nonzero()[0], may_test.nonzero()[0], "the dataset")
            return
        subjects = table.groupby("subject", sort=False)
        n_sessions = subjects["session"].nunique()
        if n_sessions.max() < 2:
            raise UnsuitedError(
                "each subject has one session only.", "Use WithinSession or CrossSubject."
            )
        if n_sessions.min() < 2:
            others = ", ".join(map(str, n_sessions.index[n_sessions > 1]))
            raise InputError(
                f"subject {n_sessions.idxmin()} has one session only. Write `subjects: [{others}]`."
            )
        for subject, trials in subjects:
            rows = trials.index.to_numpy()
            if self.names_sessions:
                train, test = rows[may_train[rows]], rows[may_test[rows]]
                yield _with_both_sides(train, test, f"subject {subject}")
            else:
                yield from CrossSessionSplitter().split(trials["label"].to_numpy(), trials)


class CrossSubject(Evaluation):
    """Test on subjects who were not trained on."""

    title = "Cross-subject"
    takes = ("folds", "test_subjects", "train_sessions", "test_sessions")
    splits = (EACH_SUBJECT, SUBJECT_GROUPS, NAMED_SUBJECTS)
    caveat = (
        "Cross-subject folds share training data, so subjects' scores are not fully "
        "independent, and the tests can be optimistic."
    )
    tested_trials_column = "samples_test"
    needs_subjects = True
    tests_new_people = True

    def check(self) -> None:
        super().check()
        if self.folds and self.test_subjects:
            raise InputError("`test_subjects` makes one fold. Remove it or `folds`.")

    def check_subjects(self, subjects: Sequence[Any], code: str) -> None:
        for subject in self.test_subjects or ():
            if subject not in map(as_listed, subjects):
                raise InputError(
                    f"test_subjects: {subject} is not among the subjects taken from {code}."
                )
        needed = len(self.test_subjects) + 1 if self.test_subjects else self.folds or 2
        _require_subjects(needed, subjects, code)

    def expected_folds(self, n_subjects: int, n_sessions: int) -> int:
        return 1 if self.test_subjects else self.folds or n_subjects

    def choose_split(self, table: "DataFrame") -> Split:
        if self.test_subjects:
            return NAMED_SUBJECTS
        return SUBJECT_GROUPS if self.folds else EACH_SUBJECT

    def make_folds(self, table: "DataFrame") -> Iterator[FoldRows]:
        may_train, may_test = _session_masks(table, self)
        for train, test in _subject_folds(table, self):
            fold = f"the fold of subject {table['subject'][test[0]]}"
            yield _with_both_sides(train[may_train[train]], test[may_test[test]], fold)


class CrossDataset(Evaluation):
    """Test a dataset with models that were trained on the others alone."""

    title = "Cross-dataset"
    takes = ("folds", "test_datasets", "test_sessions")
    splits = (OTHER_DATASETS,)
    caveat = CrossSubject.caveat
    tests_new_people = True
    across_datasets = True

    def check_subjects(self, subjects: Sequence[Any], code: str) -> None:
        _require_subjects(self.folds or 0, subjects, code)

    def expected_folds(self, n_subjects: int, n_sessions: int) -> int:
        return self.folds or 1

    def make_folds(self, table: "DataFrame") -> Iterator[FoldRows]:
        """The training sides are empty until the other datasets join them.

        People who are in those too are tested in turn, so that the others can be trained on.
        """
        _, may_test = _session_masks(table, self)
        groups = [table.index.to_numpy()]
        if self.folds or (table["is_elsewhere"].any() and table["subject"].nunique() > 1):
            groups = [test for _, test in _subject_folds(table, self)]
        for rows in groups:
            if may_test[rows].any():
                yield rows[:0], rows[may_test[rows]]


def _subject_folds(table: "DataFrame", evaluation: Evaluation) -> list[FoldRows]:
    from moabb.evaluations.splitters import CrossSubjectSplitter
    from sklearn.model_selection import GroupKFold

    if evaluation.test_subjects:
        tested = table["subject"].map(as_listed).isin(evaluation.test_subjects)
        return [(table.index[~tested].to_numpy(), table.index[tested].to_numpy())]
    grouped = {"cv_class": GroupKFold, "n_splits": evaluation.folds} if evaluation.folds else {}
    folds = CrossSubjectSplitter(**grouped).split(table["label"].to_numpy(), table)
    return sorted(folds, key=lambda fold: fold[1][0])


def _require_subjects(needed: int, subjects: Sequence[Any], code: str) -> None:
    if len(subjects) < needed:
        raise UnsuitedError(
            f"these folds need at least {needed} subjects, and the study takes {len(subjects)} "
            f"from {code}.",
            "Add subjects or test fewer at a time.",
        )


def _session_masks(table: "DataFrame", evaluation: Evaluation) -> tuple["ndarray", "ndarray"]:
    """Return which trials may train and which may test. An unnamed side takes the others."""
    train = _in_sessions(table, evaluation.train_sessions, "train_sessions")
    test = _in_sessions(table, evaluation.test_sessions, "test_sessions")
    return (train if train.any() else ~test), (test if test.any() else ~train)


def _in_sessions(table: "DataFrame", names: list[str] | None, key: str) -> "ndarray":
    """Accept a session without the number that MOABB puts in front, or with leading zeros lost."""
    present, sessions = list(table["session"].unique()), list[str]()
    for name in names or ():
        alike = [
            session
            for session in present
            if session.lstrip(digits) == name or session.lstrip("0") == name.lstrip("0") != ""
        ]
        if name not in present and not alike:
            raise InputError(f'{key}: no session "{name}". {did_you_mean(name, present)}')
        sessions += [name] if name in present else alike
    return table["session"].isin(sessions).to_numpy()


def _with_both_sides(train: "ndarray", test: "ndarray", who: str) -> FoldRows:
    if len(train) == 0 or len(test) == 0:
        raise InputError(
            f"{who} has no session to {'test' if len(train) else 'train'} on. "
            "Change `train_sessions`, `test_sessions` or `subjects`."
        )
    return train, test
