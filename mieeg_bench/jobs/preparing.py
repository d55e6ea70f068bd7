"""From a study file to its benchmark: checked, with its trials in the cache and its folds."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import psutil

from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.watching import Inputs, note, watching
from mieeg_bench.datasets import MissingData, data_folder
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.evaluations import UnsuitedError
from mieeg_bench.execution.job import Job
from mieeg_bench.execution.local import Workers
from mieeg_bench.fitting.access import check_untrained
from mieeg_bench.fitting.checks import budget_warnings, check_pipeline, check_unseen
from mieeg_bench.fitting.user_files import forget_named_files
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.jobs.dry_run import check_absent
from mieeg_bench.jobs.skips import Skips
from mieeg_bench.jobs.sweep import sweep_points, sweep_warnings
from mieeg_bench.loading.dataset import load_dataset, preparing
from mieeg_bench.loading.matching import match_sources
from mieeg_bench.loading.subjects import cached_subject, load_subject, load_trials
from mieeg_bench.splits.calibration import check_outputs
from mieeg_bench.splits.dataset import SplitDataset, split_dataset
from mieeg_bench.study import Study, load_study
from mieeg_bench.study.datasets import (
    Source,
    check_bad_channels,
    resolve_datasets,
)
from mieeg_bench.study.files import GivenStudy, Moves, move_paths
from mieeg_bench.study.groups import check_people, tested_with_others
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.sweep import sweep_changes

MAX_FITS = 100_000

Groups = list[list[Source]]  # each tested dataset, followed by the others that its folds train on


def prepare_benchmark(
    given: GivenStudy,
    data_dir: str | Path | None,
    reporter: Reporter,
    download: bool = True,
    workers: Workers | None = None,
    n_jobs: int = 1,
    moved: Moves = None,
) -> Benchmark:
    """Check a study, load its trials, up to `n_jobs` subjects at a time, and split them."""
    whole, path = load_study(given)
    move_paths(whole, moved)
    skips, said = Skips(whole), set[str]()

    def load(source: Source) -> TrialSet:
        prepared = (
            {} if workers is None else _on_workers(source, data_dir, reporter, workers, n_jobs)
        )
        return load_trials(source, reporter, download, prepared)

    def groups_of(study: Study) -> Groups:
        sources = resolve_datasets(study, path.parent, partial(skips.add, study))
        check_bad_channels(study, sources)
        return skips.without(study, tested_with_others(study, sources))

    def of_evaluation(study: Study, specs: list[PipelineSpec], groups: Groups) -> Benchmark:
        absent: dict[str, str] = {}

        def split(changed: Study) -> dict[str, SplitDataset]:
            datasets = {}
            for group in map(check_people, groups if changed is study else groups_of(changed)):
                code = group[0].code
                try:
                    matched = match_sources(changed, group, download)
                    datasets[code] = split_dataset(load_dataset(matched, load), changed)
                    _check_pipelines(changed, specs, datasets[code])
                except MissingData as error:
                    if download:
                        raise
                    absent.setdefault(code, check_absent(group[0], specs, str(error)))
                except UnsuitedError as error:
                    if changed is not study:  # the fault is that of a sweep's value
                        raise
                    skips.add(study, code, error)
            return datasets

        datasets, by_name = split(study), {spec.name: spec for spec in specs}
        skips.without(study, groups)
        n_folds[study.evaluation.name] = sum(len(each.folds) for each in datasets.values())
        _check_size(studies, n_folds)
        lines = [line for each in datasets.values() for line in each.summary().splitlines()]
        reporter.say("\n".join(line for line in lines if line not in said))
        said.update(lines)
        benchmark = Benchmark(study, by_name, datasets, data_dir, list(absent.values()))
        return replace(benchmark, points=tuple(sweep_points(benchmark, split)))

    with preparing(path, data_dir):
        studies, resolved, n_folds = whole.by_evaluation(), [], dict[str, int]()
        for study in studies:  # all that needs no trials is checked before any are loaded
            specs = resolve_pipelines(study, path.parent)
            for spec in specs:  # before a worker is forked
                forget_named_files(spec)
            groups = groups_of(study)
            sizes = [(len(tested.subjects), tested.dataset.n_sessions) for tested, *_ in groups]
            n_folds[study.evaluation.name] = sum(starmap(study.evaluation.expected_folds, sizes))
            resolved.append((study, specs, groups))
        _check_size(studies, n_folds)
        parts = []
        for study, specs, groups in resolved:
            with blaming(study.evaluation.name) if len(studies) > 1 else nullcontext():
                parts.append(of_evaluation(study, specs, groups))
    reporter.say(
        "\n".join([*map(str, skips.records), *budget_warnings(specs), *sweep_warnings(parts[0])])
    )
    if len(parts) == 1:
        return parts[0]
    return Benchmark(whole, {}, {}, data_dir, [], evaluations=tuple(parts), skipped=skips.records)


def _check_pipelines(study: Study, specs: list[PipelineSpec], dataset: SplitDataset) -> None:
    if study.calibration and any(spec.network for spec in specs):
        with blaming(f"calibration on {dataset.source.code}"):
            check_outputs(study.calibration, dataset.table, dataset.folds)
    for spec in specs:
        check_pipeline(spec, dataset.trials.info, dataset.source)
        check_unseen(spec, dataset)
        check_untrained(spec, dataset.trials)


def _on_workers(
    source: Source, data_dir: str | Path | None, reporter: Reporter, workers: Workers, n_jobs: int
) -> dict[Any, TrialSet]:
    """Return the subjects who load with no trouble. This process downloads, or names the fault."""
    cached = {subject: cached_subject(source, subject) for subject in source.subjects}
    found = {subject: trials for subject, trials in cached.items() if trials}
    lacking = {str(subject): subject for subject in source.subjects if subject not in found}
    if min(n_jobs, len(lacking)) < 2:
        return found
    # The first loads alone. That shows how many fit into memory, and one of MOABB's loaders may
    # unpack an archive of all subjects when it is asked for one.
    first, *later = lacking
    n_jobs = min(n_jobs, len(lacking))
    for keys in ([first], later):
        jobs = [Job.calling(key, _load, source, lacking[key], data_dir) for key in keys]
        outcomes = workers.run(jobs, ["cpu"] * n_jobs)
        for outcome in reporter.each(outcomes, f"Loading {source.code}", len(jobs)):
            if outcome.error:
                workers.close()
                return found
            found[lacking[outcome.key]], inputs, peak = outcome.value
            note(inputs)
        n_jobs = max(1, min(n_jobs, psutil.virtual_memory().available // peak))
    return found


def _load(
    source: Source, subject: Any, data_dir: str | Path | None
) -> tuple[TrialSet, Inputs, int]:
    with watching() as inputs, data_folder(data_dir), one_quiet_thread():
        return load_subject(source, subject, download=False), inputs, _peak_bytes()


def _peak_bytes() -> int:
    """Return the most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def _check_size(studies: list[Study], n_folds: dict[str, int]) -> None:
    """`n_folds` are by the name of each study's evaluation."""
    n_fits = 0
    for study in studies:
        n_points = 1 + len(sweep_changes(study))
        n_fits += (
            n_folds[study.evaluation.name] * len(study.pipelines) * len(study.seeds) * n_points
        )
    if n_fits > MAX_FITS:
        raise InputError(
            f"{sum(n_folds.values()):,} folds for each pipeline and seed make {n_fits:,} fits, and "
            f"the limit is {MAX_FITS:,}. Use fewer `folds` or `seeds`, or split the study."
        )
