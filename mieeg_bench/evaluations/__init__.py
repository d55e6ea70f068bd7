"""The table of evaluations. Whatever depends on the evaluation asks the object, never its name.

Reading a study imports this, so NumPy, scikit-learn and MOABB are imported only to make folds.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationInfo, field_validator

from mieeg_bench.core.schema import spelled_as
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.evaluations.base import SPLIT_SEED, Evaluation, FoldRows, Split, UnsuitedError
from mieeg_bench.evaluations.standard import CrossDataset, CrossSession, CrossSubject, WithinSession

__all__ = [
    "EVALUATIONS",
    "SPLIT_SEED",
    "CrossDataset",
    "CrossSession",
    "CrossSubject",
    "Evaluation",
    "FoldRows",
    "Split",
    "UnsuitedError",
    "WithinSession",
    "evaluation_named",
    "read_evaluations",
    "split_named",
]

EVALUATIONS: dict[str, type[Evaluation]] = {
    "WithinSession": WithinSession,
    "CrossSession": CrossSession,
    "CrossSubject": CrossSubject,
    "CrossDataset": CrossDataset,
}


class _Unknown(Evaluation):
    """A results file may name one that is not in the table. A study may not."""

    @field_validator("name")
    @classmethod
    def _spelling(cls, name: str) -> str:
        raise InputError(f'unknown choice "{name}". {did_you_mean(name, EVALUATIONS)}')


def evaluation_named(name: str) -> type[Evaluation]:
    """Return the evaluation that a stored run or a results file names, or one with the defaults."""
    return EVALUATIONS.get(name, _Unknown)


def split_named(name: str) -> Split:
    """Return the split that a stored run or a results file names, or one with the defaults."""
    known = {split.name: split for kind in EVALUATIONS.values() for split in kind.splits}
    return known.get(name, Split(name))


def _read(content: Any, info: ValidationInfo) -> Evaluation:
    """Check a name or a mapping as the kind that it names."""
    if isinstance(content, Evaluation):
        return content
    name = content.get(spelled_as("name", content)) if isinstance(content, dict) else content
    kind = evaluation_named(spelled_as(str(name), EVALUATIONS))
    return kind.model_validate(content, context=info.context)


_SEVERAL = TypeAdapter[list[Evaluation]](list[Annotated[Any, BeforeValidator(_read)]])


def read_evaluations(content: Any, info: ValidationInfo) -> list[Evaluation]:
    """Check what a study has under `evaluation`: one, or a list."""
    if isinstance(content, list):
        return _SEVERAL.validate_python(content, context=info.context)
    return [_read(content, info)]
