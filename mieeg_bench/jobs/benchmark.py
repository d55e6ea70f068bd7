"""A study with its trials and folds, and the key of each fit that it asks for."""

from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mieeg_bench.core.digests import digest, source_digest
from mieeg_bench.core.revisions import revision_digest
from mieeg_bench.core.trials import Features
from mieeg_bench.fitting.code import pipeline_code, user_digest
from mieeg_bench.fitting.fold import FoldTask
from mieeg_bench.fitting.retest import RetestTask
from mieeg_bench.fitting.user_files import FileChanges, forget_named_files
from mieeg_bench.loading.features import as_aligned, as_features
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.disturbances import Disturbance
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.store import Entry, RunFolder, SkipRecord
from mieeg_bench.study import Study
from mieeg_bench.study.pipeline_spec import PipelineSpec


@dataclass(frozen=True)
class Point:
    """One value of a sweep's setting."""

    setting: str
    value: str
    draw: int
    is_own: bool
    benchmark: "Benchmark"


@dataclass(frozen=True)
class Benchmark:
    """A checked study, with its datasets by code and its pipelines by name.

    A study of several evaluations has a benchmark for each in `evaluations`, and only these have
    datasets, pipelines and points.
    """

    study: Study
    pipelines: dict[str, PipelineSpec]
    datasets: dict[str, SplitDataset]
    data_dir: str | Path | None
    absent: list[str]  # in a dry run, an account of each dataset whose files are missing
    folder: RunFolder | None = None
    refits: int = 0
    points: tuple[Point, ...] = ()
    disturbance: Disturbance | None = None  # of the test trials, at a point of a sweep
    evaluations: tuple["Benchmark", ...] = ()
    skipped: tuple[SkipRecord, ...] = ()

    @property
    def by_evaluation(self) -> tuple["Benchmark", ...]:
        """A benchmark for each evaluation, in the study's order."""
        return self.evaluations or (self,)

    def in_folder(self, folder: RunFolder, refit: bool = False) -> "Benchmark":
        """Return the benchmark with the keys that hold there. With `refit`, all of them are new."""
        for spec in self.pipelines.values():  # the checks have built them
            forget_named_files(spec)
        points = (
            replace(point, benchmark=point.benchmark.in_folder(folder, refit))
            for point in self.points
        )
        refits = folder.studies.refits() + refit
        parts = tuple(part.in_folder(folder, refit) for part in self.evaluations)
        return replace(self, folder=folder, refits=refits, points=tuple(points), evaluations=parts)

    @property
    def parts(self) -> list["Benchmark"]:
        """A benchmark for each evaluation, and one for each point of their sweeps."""
        points = (point.benchmark for part in self.by_evaluation for point in part.points)
        return [*self.by_evaluation, *points]

    @property
    def keys(self) -> list[str]:
        """The key of each fit, those of the sweep included."""
        return list(dict.fromkeys(entry.key for part in self.parts for entry in part.entries))

    @cached_property
    def user_code(self) -> dict[str, str]:
        """By pipeline, a digest of the user's modules and of the files that it names."""
        return {name: user_digest(spec) for name, spec in self.pipelines.items()}

    @cached_property
    def code(self) -> dict[str, str]:
        """By pipeline, a digest of the revisions, versions and classes that fit it."""
        return {name: pipeline_code(spec) for name, spec in self.pipelines.items()}

    @cached_property
    def entries(self) -> list[Entry]:
        """The `fits`, or under a disturbance what their models predict then."""
        if self.disturbance is None:
            return self.fits
        change = asdict(self.disturbance), revision_digest(["disturbances"])
        return [fit.model_copy(update={"key": digest(fit.key, *change)}) for fit in self.fits]

    @cached_property
    def fits(self) -> list[Entry]:
        """Every fit, fold by fold, so that an unfinished run compares like with like."""
        shared = self.study.model_dump(include={"search", "calibration", "online"})
        stages = {"calibration": self.study.calibration, "command_rule": self.study.online}
        shared["revisions"] = revision_digest(filter(stages.get, stages))
        specs = {
            name: digest(
                _steps_in_key(spec), spec.param_grid, spec.augment, spec.space, shared,
                spec.filter_bank and asdict(spec.filter_bank),
                self.code[name], self.user_code[name], self.refits, *_alignment_in_key(spec),
                *_access_in_key(spec),
            )
            for name, spec in self.pipelines.items()
        }  # fmt: skip
        changes = {name: FileChanges(spec) for name, spec in self.pipelines.items()}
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
            for fold, fold_key in enumerate(dataset.fold_keys())
            for name, recipe_key in specs.items()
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

    def features(self, code: str, name: str) -> Features | None:
        """Return the form in which a pipeline takes a dataset's trials."""
        dataset = self.datasets[code]
        return self.pipelines[name].features(dataset.trials.info, len(dataset.source.classes))

    def alignment(self, name: str) -> Alignment | None:
        """Return how a pipeline's trials or features are aligned."""
        return self.pipelines[name].alignment(self.study.online)

    @property
    def controlled_alignments(self) -> list[Alignment | None]:
        """Those under which the controls look: the pipelines' one method, or each signal read."""
        specs = self.pipelines.values()
        methods = dict.fromkeys(spec.align for spec in specs)
        if len(methods) > 1:
            methods = dict.fromkeys(None if spec.centres_features else spec.align for spec in specs)
        return [Alignment.of(method, online=self.study.online) for method in methods]

    def task(self, entry: Entry, folder: RunFolder) -> FoldTask:
        """Return what a worker needs for this fit."""
        dataset, name = self.datasets[entry.dataset], entry.pipeline
        aligned = as_aligned(dataset.trials, self.alignment(name))
        trials = as_features(aligned, self.features(entry.dataset, name))
        plain = replace(aligned, info=dataset.trials.info)  # latency leaves any alignment out
        train, test = dataset.folds[entry.fold]
        people = trials.table["person"]
        trials = replace(trials, table=trials.table.assign(is_target=people.isin(people[test])))
        return FoldTask(
            entry.key, self.pipelines[name], (source_digest(), self.code[name]), entry.seed,
            trials.take(train), trials.take(test), plain.take(test), folder,
            self.study.calibration, self.study.online, dataset.source.preprocessor.command_seconds,
        )  # fmt: skip

    def retest(
        self, fit: Entry, folder: RunFolder, disturbances: dict[str, Disturbance]
    ) -> RetestTask:
        """Return what a worker needs to test this fit's model under these disturbances."""
        dataset, name = self.datasets[fit.dataset], fit.pipeline
        test = dataset.trials.take(dataset.folds[fit.fold][1])
        return RetestTask(
            fit.key, self.pipelines[name], (source_digest(), self.code[name]), fit.seed,
            replace(test, table=test.table.assign(is_target=True)), self.alignment(name),
            self.features(fit.dataset, name), folder, disturbances,
        )  # fmt: skip


def _steps_in_key(spec: PipelineSpec) -> list[dict[str, Any]]:
    """Weights count by their content, as all named files do, and not by where they lie."""
    steps = deepcopy(spec.steps)
    if spec.weights:
        del steps[-1]["parameters"]["weights"]
    return steps


def _alignment_in_key(spec: PipelineSpec) -> list[str | bool]:
    return [spec.align, spec.centres_features, revision_digest(["alignment"])] if spec.align else []


def _access_in_key(spec: PipelineSpec) -> list[str]:
    """One batch is what earlier releases handed over, so their fits stay valid for that."""
    return [] if spec.handover == "none" else [spec.handover]
