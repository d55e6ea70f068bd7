"""From a study file to its plan."""

from pathlib import Path

import mne
from threadpoolctl import threadpool_limits

from mieeg_bench.datasets import MissingData, data_folder
from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.cache import load_subject
from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.evaluation.preview import describe_absent
from mieeg_bench.evaluation.progress import Reporter
from mieeg_bench.study import Study, load_study
from mieeg_bench.study.datasets import Source, check_bad_channels, resolve_datasets
from mieeg_bench.study.loading import blaming
from mieeg_bench.study.pipelines import resolve_pipelines

MAX_FITS = 100_000


def plan_study(
    name: str | Path, data_dir: str | Path | None, reporter: Reporter, download: bool = True
) -> Plan:
    """Check a study, load its trials and plan its folds."""
    study, path = load_study(name)
    datasets, absent = {}, []
    with data_folder(data_dir), blaming(path), mne.use_log_level("error"), threadpool_limits(1):
        recipes = resolve_pipelines(study, path.parent)
        sources = resolve_datasets(study, path.parent)
        check_bad_channels(study, sources)
        _check_size(study, sum(_expected_folds(study, source) for source in sources))
        for source in sources:
            code = source.dataset.code
            try:
                trials = [
                    load_subject(source, subject, download)
                    for subject in reporter.each(source.subjects, f"Loading {code}")
                ]
            except MissingData as error:
                if download:
                    raise
                absent.append(describe_absent(source, recipes, str(error)))
                continue
            datasets[code] = DatasetPlan(source, trials, study, recipes)
            for remark in datasets[code].remarks():
                reporter.say(remark)
        _check_size(study, sum(len(dataset.folds) for dataset in datasets.values()))
    return Plan(study, {recipe.name: recipe for recipe in recipes}, datasets, absent)


def _expected_folds(study: Study, source: Source) -> int:
    """Count the folds as far as that is possible before loading."""
    evaluation, n_subjects = study.evaluation, len(source.subjects)
    if evaluation.name == "CrossSubject":
        return 1 if evaluation.test_subjects else evaluation.folds or n_subjects
    if evaluation.train_sessions or evaluation.test_sessions:
        return n_subjects
    return n_subjects * source.dataset.n_sessions * (evaluation.folds or 1)


def _check_size(study: Study, n_folds: int) -> None:
    if (n_fits := n_folds * len(study.pipelines) * len(study.seeds)) > MAX_FITS:
        raise InputError(
            f"{n_folds:,} folds for each pipeline and seed make {n_fits:,} fits, and the limit is "
            f"{MAX_FITS:,}. Use fewer `folds` or `seeds`, or split the study."
        )
