"""Leaving a dataset out of an evaluation that it cannot take, in a study of several."""

from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import UnsuitedError
from mieeg_bench.store import SkipRecord
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source


class Skips:
    """Every dataset must take some evaluation, and every evaluation some dataset."""

    def __init__(self, whole: Study) -> None:
        self._errors = {each.name: dict[str, UnsuitedError]() for each in whole.evaluations}

    @property
    def records(self) -> tuple[SkipRecord, ...]:
        """All so far, in the order of the evaluations."""
        return tuple(
            SkipRecord(dataset=code, evaluation=name, reason=error.reason)
            for name, errors in self._errors.items()
            for code, error in errors.items()
        )

    def add(self, study: Study, code: str, error: UnsuitedError) -> None:
        """Skip a dataset in the one evaluation of `study`.

        Across datasets, `test_datasets` says which are tested, and none is skipped.
        """
        if len(self._errors) == 1 or study.evaluation.across_datasets:
            raise error
        self._errors[study.evaluation.name][code] = error
        if all(code in errors for errors in self._errors.values()):
            reasons = (f"{name}: {errors[code].reason}" for name, errors in self._errors.items())
            raise InputError(
                f"{code} can take none of the evaluations. {' '.join(reasons)} Remove it, or add "
                "an evaluation that it can take."
            )

    def without(self, study: Study, groups: list[list[Source]]) -> list[list[Source]]:
        """Return the groups whose first dataset is not skipped there, or refuse if none is left."""
        errors = self._errors[study.evaluation.name]
        kept = [group for group in groups if group[0].code not in errors]
        if not kept:
            reasons = " ".join(map(str, errors.values()))
            raise InputError(f"no dataset can take {study.evaluation.name}. {reasons}")
        return kept
