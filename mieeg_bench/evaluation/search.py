"""Choosing a pipeline's settings on a fold's training trials alone."""

from pathlib import Path

from mieeg_bench.evaluation.fitting import Side
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.study.pipelines import Recipe


def choose_settings(
    recipe: Recipe, train: Side, classes: list[str], seed: int, device: str, journal: Path | None
) -> tuple[Recipe, list[CandidateRecord]]:
    if recipe.search is None:
        return recipe, []
    raise NotImplementedError
