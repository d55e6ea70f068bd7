"""One dataset's trials and folds, checked before anything is trained."""

from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.cache import SubjectTrials
from mieeg_bench.evaluation.calibration import check_calibration, check_outputs
from mieeg_bench.evaluation.data_checks import data_warnings, faults, measured_trials
from mieeg_bench.evaluation.fitting import Side
from mieeg_bench.evaluation.folds import name_split, plan_folds
from mieeg_bench.evaluation.keys import digest
from mieeg_bench.evaluation.leaks import SharedSignal
from mieeg_bench.evaluation.search_checks import budget_remarks, check_space, plan_inner_folds
from mieeg_bench.evaluation.within import Split, default_split
from mieeg_bench.signal.features import Features
from mieeg_bench.signal.trials import TrialInfo
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.loading import blaming
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.training.augmentation import check_augment, needs_plain_trials
from mieeg_bench.training.networks import build_network


class DatasetPlan:
    """One dataset's trials and folds, and the form in which each pipeline takes the trials."""

    def __init__(
        self, source: Source, subjects: list[SubjectTrials], study: Study, recipes: list[Recipe]
    ) -> None:
        self.source = source
        self.subjects = {trials.subject: trials for trials in subjects}
        self.info = common_info(subjects, source.dataset.code)
        self.table = pd.concat([trials.table for trials in subjects], ignore_index=True)
        self.warnings = data_warnings(source, subjects)
        with blaming(f"evaluation of {source.dataset.code}"):
            self.folds = plan_folds(self.table, study.evaluation)
            seconds = self.info.n_times / self.info.sfreq
            across = study.evaluation.name == "CrossSubject"
            shared = SharedSignal(measured_trials(source, subjects), seconds, across)
            shared.check(self.folds)
        if study.calibration is not None:
            with blaming(f"calibration on {source.dataset.code}"):
                check_calibration(study.calibration, shared, self.folds)
                if any(recipe.network is not None for recipe in recipes):
                    check_outputs(study.calibration, self.table, self.folds)
        for recipe in recipes:
            with blaming(f"augment on {source.dataset.code}"):
                check_augment(recipe.augment, source.classes, self.info.ch_names)
        self.split = name_split(self.table, study.evaluation)
        self.dropped = [trial for trials in subjects for trial in trials.dropped]
        self.flat = [channel for trials in subjects for channel in trials.flat]
        self.features = {
            recipe.name: features_for(recipe, self.info, len(source.classes)) for recipe in recipes
        }
        self.short_budgets = budget_remarks(recipes)
        self.inner_folds: list[tuple[str, int]] = []
        if study.search is not None:
            with blaming(f"search on {source.dataset.code}"):
                self.inner_folds = plan_inner_folds(self.table, self.folds, study.search.folds)
                for recipe in recipes:
                    check_space(recipe, self.info, len(source.classes))

    def remarks(self) -> list[str]:
        """Return what the user should know before training starts."""
        lines = self.warnings + faults(list(self.subjects.values()))
        if default_split(self.table) == "blocks" and self.split in ("blocks", "shuffled"):
            effect = "folds keep them whole" if self.split == "blocks" else "drift can raise scores"
            lines.append(f"The classes come in blocks. With the split `{self.split}`, {effect}.")
        return lines + self.short_budgets

    @cached_property
    def fold_keys(self) -> list[str]:
        return [self._fold_key(split) for split in self.folds]

    def _fold_key(self, split: Split) -> str:
        subjects, trials = self.table["subject"].to_numpy(), self.table["trial"].to_numpy()
        parts: list[Any] = [self.source.classes]
        for rows in split:
            parts += [[self.subjects[name].key for name in pd.unique(subjects[rows])], trials[rows]]
        return digest(*parts)

    def side(self, rows: np.ndarray, features: Features | None) -> Side:
        table = self.table.iloc[rows]
        files = {name: self.subjects[name].path(features) for name in table["subject"].unique()}
        return Side(table, files, replace(self.info, features=features))


def features_for(recipe: Recipe, info: TrialInfo, n_classes: int) -> Features | None:
    """Return what can be computed in advance. A network that does not fit refuses here, early."""
    if (settings := recipe.network) is None or len(recipe.steps) > 1:
        return recipe.filter_bank
    with blaming(f"pipeline {recipe.name}"):
        network = build_network(settings["network"], settings["model"], info, n_classes)
    if not recipe.is_plain_network or recipe.search or not hasattr(network, "features_type"):
        return None
    features = cast(Features | None, network.features)
    return None if needs_plain_trials(recipe.augment, features) else features


def common_info(subjects: list[SubjectTrials], code: str) -> TrialInfo:
    first = subjects[0]
    for other in subjects:
        if differing := set(other.info.ch_names) ^ set(first.info.ch_names):
            raise InputError(
                f"trials.channels: subjects {first.subject} and {other.subject} of {code} differ "
                f"in {', '.join(sorted(differing))}. A file lacks them or marks them as bad. "
                "List the channels to use, or those to interpolate in `trials.bad_channels`."
            )
    return first.info
