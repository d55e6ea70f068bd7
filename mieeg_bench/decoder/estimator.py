"""Fitting one pipeline to all trials of one dataset."""

from pathlib import Path

from sklearn.pipeline import Pipeline

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import keeping_memory, one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.datasets import data_folder
from mieeg_bench.decoder.card import Card, Training
from mieeg_bench.decoder.likeness import signal_of
from mieeg_bench.decoder.provenance import preprocessing_of, reading_of
from mieeg_bench.errors import InputError, RunError, blaming, did_you_mean
from mieeg_bench.evaluation.checks import check_pipeline
from mieeg_bench.evaluation.estimator import fit_pipeline
from mieeg_bench.evaluation.search import choose_settings
from mieeg_bench.loading.checks import data_warnings, losses
from mieeg_bench.loading.features import as_features, compute_features, missing_features
from mieeg_bench.loading.subjects import load_trials
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source, check_bad_channels, resolve_datasets
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.training.devices import choose_device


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
        (spec,) = resolve_pipelines(study, path.parent)
        check_bad_channels(study, sources := resolve_datasets(study, path.parent))
        source = _choose(sources, dataset)
        plain = _all_trials(source, spec, reporter)
        preprocessing = preprocessing_of(source, plain.info, spec)
        features = spec.features(plain.info, len(source.classes))
        missing = missing_features(plain, features)
        for arguments in reporter.each(missing, "Computing features", len(missing)):
            compute_features(*arguments)
    trials = as_features(plain, features)
    reporter.say(
        f"Training {spec.name} on {len(trials.table)} trials of {source.code} "
        f"(subjects: {len(source.subjects)}, seed {seed}, {device})."
    )
    try:
        with one_quiet_thread(), keeping_memory():
            chosen, candidates = choose_settings(spec, trials, seed, device, None)
            fitted = fit_pipeline(chosen, trials, seed, device)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise RunError(f"Training {spec.name} failed: {type(error).__name__}: {error}") from error
    training = Training(
        study=str(study.name),
        dataset=source.code,
        pipeline=spec.name,
        steps=chosen.steps,
        augment=list(chosen.augment),
        n_candidates=len(candidates),
        seed=seed,
        n_subjects=len(source.subjects),
        n_trials=len(trials.table),
        trials_per_session=int(trials.table.groupby(["subject", "session"]).size().median()),
    )
    card = Card(
        classes=source.classes,
        reading=reading_of(source),
        preprocessing=preprocessing,
        training=training,
        signal=None if study.trials.align else signal_of(plain),
        versions=library_versions(),
    )
    return card, fitted


def _choose(sources: list[Source], name: str | None) -> Source:
    found = [
        source
        for source in sources
        if name in (None, source.code, source.choice.name)
        or name == source.choice.parameters.get("name")
    ]
    codes = [source.code for source in found or sources]
    if not found:
        raise InputError(f'there is no dataset "{name}". {did_you_mean(name, codes)}')
    if len(found) > 1:
        raise InputError(f"a model takes one dataset. Choose with --dataset: {', '.join(codes)}.")
    return found[0]


def _all_trials(source: Source, spec: PipelineSpec, reporter: Reporter) -> TrialSet:
    trials = load_trials(source, reporter)
    for line in data_warnings(source, trials) + losses(trials):
        reporter.say(line)
    if absent := sorted(set(source.classes) - set(trials.table["label"])):
        raise InputError(f'no trial of "{absent[0]}" is left. Leave it out of `trials.classes`.')
    check_pipeline(spec, trials.info, source.classes, source.code)
    return trials
