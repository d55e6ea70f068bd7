"""What every evaluation states: its keys, its folds, its wording and its statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from mieeg_bench.core.schema import Names, Section, Subjects, Whole
from mieeg_bench.errors import InputError

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame

SPLIT_SEED = 42  # that of moabb.benchmark, so that the folds are the same

FoldRows = tuple["ndarray", "ndarray"]  # the rows to train on, and those to test


class UnsuitedError(InputError):
    """A dataset, as it was recorded, cannot take an evaluation. A study of several skips it there.

    A key that the dataset does not know, or a number that can be mended, is a plain `InputError`.
    """

    def __init__(self, reason: str, cure: str = "") -> None:
        super().__init__(f"{reason} {cure}".strip())
        self.reason, self.cure = reason, cure


@dataclass(frozen=True)
class Split:
    """One way to cut folds, and what follows from it for the statistics.

    The defaults are the cautious ones: they widen every threshold of chance.
    """

    name: str  # in tables and stored runs. No two splits share one
    is_one_way: bool = False  # no two folds each train on what the other tests
    by_subject: bool = False  # each subject is tested by one fold alone
    shuffles: bool = False  # neighbours in time can lie on both sides
    keeps_blocks: bool = False  # a block of one class lies on one side
    is_chronological: bool = False  # the past trains, so a session's start is never tested
    effect_of_blocks: str = ""  # ends the warning that the classes come in blocks

    @property
    def is_mutual(self) -> bool:
        """Whether a subject's folds train on each other, which makes its score vary more."""
        return not (self.is_one_way or self.by_subject)


# The ways to split one session, which the key `split` and a search choose from.
_DRIFT = "drift can raise scores"
SHUFFLED = Split("shuffled", shuffles=True, effect_of_blocks=_DRIFT)
RUNS = Split("runs")
CHRONOLOGICAL = Split(
    "chronological", is_one_way=True, is_chronological=True, effect_of_blocks=_DRIFT
)
BLOCKS = Split("blocks", keeps_blocks=True, effect_of_blocks="folds keep them whole")
STRETCHES = Split("stretches of time")


class Evaluation(Section):
    """A study's `evaluation`. Each kind is a subclass, whose name is the one that studies write.

    A subclass states `title` and `splits`, and defines `make_folds`. It lists in `takes` which of
    the keys below it uses, and declares any further key as a field.
    """

    shorthand = "name"
    name: str
    folds: Annotated[Whole, Field(ge=2, le=1000)] | None = None
    split: Literal["auto", "shuffled", "runs", "chronological", "blocks"] = "auto"
    test_subjects: Subjects | None = None
    train_sessions: Names | None = None
    test_sessions: Names | None = None
    test_datasets: Names | None = None
    pooled: bool | None = None  # whether one model learns from every subject's training sessions

    takes: ClassVar[tuple[str, ...]] = ()
    splits: ClassVar[tuple[Split, ...]] = ()  # all that `choose_split` can return
    title: ClassVar[str] = ""  # as in "Within-session evaluation"
    caveat: ClassVar[str] = ""  # a sentence for the report's methods
    tested_trials_column: ClassVar[str] = ""  # which counts them in MOABB's results, if one does
    needs_sessions: ClassVar[bool] = False  # a dataset with one session is refused
    needs_subjects: ClassVar[bool] = False  # `list` does not offer it for a dataset of one
    splits_sessions: ClassVar[bool] = False  # one session's trials lie on both sides of a fold
    tests_new_people: ClassVar[bool] = False  # no fold trains on whom it tests
    across_datasets: ClassVar[bool] = False  # the study's other datasets train, and they alone

    @field_validator("name")
    @classmethod
    def _spelling(cls, name: str) -> str:
        return cls.__name__

    @property
    def trains_on_other_subjects(self) -> bool:
        """Whether a subject's score depends on who else is taken from its dataset."""
        return self.tests_new_people and not self.across_datasets

    @property
    def trains_on_later_trials(self) -> bool:
        """Whether a fold can train on trials that follow a tested one in its session."""
        usable = [split for split in self.splits if self.split in ("auto", split.name)]
        return self.splits_sessions and not all(split.is_one_way for split in usable)

    def check(self) -> None:
        """Refuse keys that do not go together. No dataset is known yet."""
        for key, field in Evaluation.model_fields.items():
            if key not in ("name", *self.takes) and getattr(self, key) != field.default:
                raise InputError(f"{self.name} does not use `{key}`. Remove it.")

    def check_subjects(self, subjects: Sequence[Any], code: str) -> None:
        """Refuse the subjects taken from the dataset `code`, before any is loaded."""

    def expected_folds(self, n_subjects: int, n_sessions: int) -> int:
        """Count a dataset's folds before loading it, so that a huge study is refused early."""
        return n_subjects * n_sessions * (self.folds or 1)

    def choose_split(self, table: "DataFrame") -> Split:
        """Return the split by which `make_folds` cuts this table."""
        return self.splits[0]

    def make_folds(self, table: "DataFrame") -> Iterator[FoldRows]:
        """Yield each fold's training and test rows.

        `table` has a row for each trial of one dataset, in the order of recording, with its
        `subject`, `session`, `run` and `label`. Its index counts from 0.
        """
        raise NotImplementedError

    def describe(self, split: str) -> str:
        """Return its words in the protocol: "Within-session evaluation (folds: 5; split: runs)"."""
        stated = dict(self) | {"split": split}
        if split == BLOCKS.name:
            stated["folds"] = f"up to {self.folds}"  # a class with fewer blocks gives fewer
        options = [
            f"{key.replace('_', ' ')}: {_in_words(value)}"
            for key, value in stated.items()
            if key not in ("name", "pooled") and value is not None
        ]
        return f"{self.title} evaluation ({'; '.join(options)})"


def _in_words(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
