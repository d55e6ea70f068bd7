"""From a study to the list of fits that it asks for."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

from mieeg_bench.evaluation.cache import SubjectTrials
from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.evaluation.fit import Task
from mieeg_bench.evaluation.keys import digest, own_digest, pipeline_code
from mieeg_bench.evaluation.own_files import FileChanges, forget_named_files
from mieeg_bench.signal.features import Features
from mieeg_bench.store import Entry, RunFolder
from mieeg_bench.study import Study
from mieeg_bench.study.pipelines import Recipe


@dataclass(frozen=True)
class Plan:
    study: Study
    recipes: dict[str, Recipe]
    datasets: dict[str, DatasetPlan]
    absent: list[str]  # in a dry run, an account of each dataset whose files are missing
    folder: RunFolder | None = None
    refits: int = 0

    def in_folder(self, folder: RunFolder, refit: bool = False) -> "Plan":
        """Return the plan with the keys that hold there. With `refit`, all of them are new."""
        for recipe in self.recipes.values():  # planning has built them
            forget_named_files(recipe)
        return replace(self, folder=folder, refits=folder.studies.refits() + refit)

    @cached_property
    def own_code(self) -> dict[str, str]:
        return {name: own_digest(recipe) for name, recipe in self.recipes.items()}

    @cached_property
    def code(self) -> dict[str, str]:
        return {name: pipeline_code(recipe) for name, recipe in self.recipes.items()}

    @cached_property
    def entries(self) -> list[Entry]:
        """Every fit, fold by fold, so that an unfinished run compares like with like."""
        shared = self.study.model_dump(include={"search", "calibration"})
        recipes = {
            name: digest(
                recipe.steps, recipe.param_grid, recipe.augment, recipe.space, shared,
                recipe.filter_bank and asdict(recipe.filter_bank),
                self.code[name], self.own_code[name], self.refits,
            )
            for name, recipe in self.recipes.items()
        }  # fmt: skip
        changes = {name: FileChanges(recipe) for name, recipe in self.recipes.items()}
        return [
            Entry(
                key=self._settled(digest(fold_key, recipe_key, seed), changes[name]),
                dataset=code,
                pipeline=name,
                seed=seed,
                fold=fold,
            )
            for seed in self.study.seeds
            for code, dataset in self.datasets.items()
            for fold, fold_key in enumerate(dataset.fold_keys)
            for name, recipe_key in recipes.items()
        ]

    def _settled(self, key: str, changes: FileChanges) -> str:
        """Only a fit shows which files it reads. One that has changed since then joins the key."""
        while self.folder and changes.are_possible and self.folder.has_fold(key):
            try:
                changed = changes.since(self.folder.read_record(key).files_read)
            except (ValueError, OSError):  # a damaged fold is fitted again under its own key
                break
            if not changed:
                break
            key = digest(key, changed)
        return key

    def to_do(self, folder: RunFolder) -> list[Entry]:
        """Return the fits that the folder lacks. Two names for one pipeline share a fit."""
        missing: dict[str, Entry] = {}
        for entry in self.entries:
            if not folder.has_fold(entry.key):
                missing.setdefault(entry.key, entry)
        return list(missing.values())

    def features_needed(self, entries: list[Entry]) -> list[tuple[SubjectTrials, Features]]:
        pairs = dict.fromkeys((entry.dataset, entry.pipeline) for entry in entries)
        needed = {
            trials.path(features): (trials, features)
            for code, name in pairs
            if (features := self.datasets[code].features[name]) is not None
            for trials in self.datasets[code].subjects.values()
        }
        return [
            (trials, features) for trials, features in needed.values() if not trials.has(features)
        ]

    def task(self, entry: Entry, folder: RunFolder) -> Task:
        dataset = self.datasets[entry.dataset]
        features = dataset.features[entry.pipeline]
        train, test = (dataset.side(rows, features) for rows in dataset.folds[entry.fold])
        plain_test = dataset.side(dataset.folds[entry.fold][1], None)
        recipe, classes = self.recipes[entry.pipeline], dataset.source.classes
        code = self.code[recipe.name]
        sides = train, test, plain_test
        return Task(
            entry.key, recipe, code, entry.seed, classes, *sides, folder, self.study.calibration
        )
