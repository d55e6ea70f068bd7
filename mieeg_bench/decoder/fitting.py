"""Fitting one pipeline to all trials of one dataset."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.datasets import data_folder
from mieeg_bench.decoder.card import Card, Training
from mieeg_bench.decoder.describing import describe_preprocessing, describe_reading
from mieeg_bench.decoder.likeness import describe_signal
from mieeg_bench.errors import InputError, RunError, did_you_mean
from mieeg_bench.evaluation.cache import SubjectTrials, load_subject
from mieeg_bench.evaluation.data_checks import data_warnings, faults
from mieeg_bench.evaluation.dataset_plan import common_info, features_for
from mieeg_bench.evaluation.fitting import Side, fit_pipeline, one_quiet_thread
from mieeg_bench.evaluation.keys import library_versions
from mieeg_bench.evaluation.progress import Reporter
from mieeg_bench.evaluation.search import choose_settings
from mieeg_bench.evaluation.search_checks import check_space
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source, check_bad_channels, resolve_datasets
from mieeg_bench.study.loading import blaming
from mieeg_bench.study.pipelines import Recipe, resolve_pipelines
from mieeg_bench.training.augmentation import check_augment
from mieeg_bench.training.networks import choose_device


def fit_decoder(
    study: Study,
    path: Path,
    dataset: str | None,
    data_dir: str | Path | None,
    device: str,
    reporter: Reporter,
) -> tuple[Card, Pipeline]:
    """Fit the only pipeline of the study at `path`, as a fold with no test trials would."""
    device, seed = choose_device(device), study.seeds[0]
    with data_folder(data_dir), blaming(path), one_quiet_thread():
        (recipe,) = resolve_pipelines(study, path.parent)
        check_bad_channels(study, sources := resolve_datasets(study, path.parent))
        source = _choose(sources, dataset)
        subjects = [
            load_subject(source, subject, download=True)
            for subject in reporter.each(source.subjects, f"Loading {source.dataset.code}")
        ]
        side = _all_trials(source, subjects, recipe, reporter)
        preprocessing = describe_preprocessing(study.trials, source, side.info, recipe)
    reporter.say(
        f"Training {recipe.name} on {len(side.table)} trials of {source.dataset.code} "
        f"(subjects: {len(source.subjects)}, seed {seed}, {device})."
    )
    try:
        with one_quiet_thread():
            chosen, candidates = choose_settings(recipe, side, source.classes, seed, device, None)
            fitted = fit_pipeline(chosen, side, source.classes, seed, device)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise RunError(f"Training {recipe.name} failed: {type(error).__name__}: {error}") from error
    training = Training(
        study=str(study.name),
        dataset=source.dataset.code,
        pipeline=recipe.name,
        steps=chosen.steps,
        augment=list(chosen.augment),
        n_candidates=len(candidates),
        seed=seed,
        n_subjects=len(source.subjects),
        n_trials=len(side.table),
        trials_per_session=int(side.table.groupby(["subject", "session"]).size().median()),
    )
    card = Card(
        classes=source.classes,
        reading=describe_reading(source),
        preprocessing=preprocessing,
        training=training,
        signal=None if study.trials.align else describe_signal(subjects),
        versions=library_versions(),
    )
    return card, fitted


def _choose(sources: list[Source], name: str | None) -> Source:
    found = [
        source
        for source in sources
        if name in (None, source.dataset.code, source.choice.name)
        or name == source.choice.parameters.get("name")
    ]
    codes = [source.dataset.code for source in found or sources]
    if not found:
        raise InputError(f'there is no dataset "{name}". {did_you_mean(name, codes)}')
    if len(found) > 1:
        raise InputError(f"a model takes one dataset. Choose with --dataset: {', '.join(codes)}.")
    return found[0]


def _all_trials(
    source: Source, subjects: list[SubjectTrials], recipe: Recipe, reporter: Reporter
) -> Side:
    code, classes = source.dataset.code, source.classes
    info = common_info(subjects, code)
    for remark in data_warnings(source, subjects) + faults(subjects):
        reporter.say(remark)
    table = pd.concat([trials.table for trials in subjects], ignore_index=True)
    if absent := sorted(set(classes) - set(table["label"])):
        raise InputError(f'no trial of "{absent[0]}" is left. Leave it out of `trials.classes`.')
    with blaming(f"augment on {code}"):
        check_augment(recipe.augment, classes, info.ch_names)
    with blaming(f"search on {code}"):
        check_space(recipe, info, len(classes))
    if (features := features_for(recipe, info, len(classes))) is not None:
        for trials in reporter.each(subjects, "Computing features"):
            trials.prepare(features)
    files = {trials.subject: trials.path(features) for trials in subjects}
    return Side(table, files, replace(info, features=features))
