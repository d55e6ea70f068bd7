"""Fitting one pipeline to all trials of a dataset, and of those that join it."""

from pathlib import Path

from sklearn.pipeline import Pipeline

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.own_reads import noting_reads
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import keeping_memory, one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.datasets import data_folder
from mieeg_bench.decoder.card import Card, Training
from mieeg_bench.decoder.likeness import signal_of
from mieeg_bench.decoder.provenance import preprocessing_of, reading_of
from mieeg_bench.decoder.target import Target
from mieeg_bench.errors import InputError, RunError, blaming, did_you_mean
from mieeg_bench.fitting.checks import check_pipeline
from mieeg_bench.fitting.model import fit_model
from mieeg_bench.fitting.own_files import watching_own_code
from mieeg_bench.loading.checks import data_warnings, describe_reading, losses
from mieeg_bench.loading.features import as_features, compute_features, missing_features
from mieeg_bench.loading.matching import join_datasets, match_sources
from mieeg_bench.loading.subjects import load_trials
from mieeg_bench.splits.leaks import traces
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source, check_bad_channels, resolve_datasets
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.training.devices import choose_device
from mieeg_bench.training.prediction import network_of


def fit_decoder(
    study: Study,
    path: Path,
    dataset: str | None,
    data_dir: str | Path | None,
    device: str,
    reporter: Reporter,
    target: Target | None = None,
) -> tuple[Card, Pipeline]:
    """Fit the only pipeline of the study at `path`, as a fold with no test trials would."""
    device, seed = choose_device(device), study.seeds[0]
    with data_folder(data_dir), blaming(path), one_quiet_thread(), noting_reads():
        (spec,) = resolve_pipelines(study, path.parent)
        check_bad_channels(study, sources := resolve_datasets(study, path.parent))
        group = _choose(sources, dataset, target is not None)
        if target is not None:
            group = [target.suited(source) for source in group]
        group = match_sources(study, group, True, target.channels if target else None)
        source = group[0]
        reading = reading_of(source) if target is None else target.reading(source)
        plain = _all_trials(group, spec, reporter)
        preprocessing = preprocessing_of(source, plain.info, spec, target is None)
        features = spec.features(plain.info, len(source.classes))
        missing = missing_features(plain, features)
        for arguments in reporter.each(missing, "Computing features", len(missing)):
            compute_features(*arguments)
    trials = as_features(plain, features)
    codes, n_people = " + ".join(other.code for other in group), trials.table["person"].nunique()
    reporter.say(
        f"Training {spec.name} on {len(trials)} {trials.kind.noun} of {codes} "
        f"(subjects: {n_people}, seed {seed}, {device})."
    )
    if target is not None:
        reporter.say(f"For your recording it uses {', '.join(plain.info.ch_names)}.")
    try:
        with one_quiet_thread(), keeping_memory(), watching_own_code(spec):
            fit = fit_model(spec, trials, seed, device, study.online, source.command_seconds)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise RunError(f"Training {spec.name} failed: {type(error).__name__}: {error}") from error
    online = study.online
    if online and fit.rule:
        online = online.model_copy(update=vars(fit.rule))
        if fit.rule.threshold > 1:
            reporter.say(
                "No rule gave few enough false commands, so this model gives none. Raise "
                "`online.false_per_minute`, or record more rest."
            )
    if network := network_of(fit.pipeline):
        aliases = (name for other in group for s in other.subjects for name in other.aliases(s))
        network.seen_ = sorted({*network.seen_, *aliases, *traces(plain)})
        if network.spec.kind.__module__ == "__main__":
            reporter.say(
                f"{network.spec.kind.__name__} is defined in this session, so only a session that "
                "defines it can open the model. For the commands, move it into a module."
            )
    training = Training(
        study=str(study.name),
        dataset=codes,
        pipeline=spec.name,
        steps=fit.spec.steps,
        augment=list(spec.augment),
        n_candidates=len(fit.candidates),
        seed=seed,
        n_subjects=n_people,
        n_trials=len(trials),
        trials_per_session=int(
            trials.table.groupby(["subject", "session"], sort=False).size().median()
        ),
    )
    card = Card(
        classes=source.classes,
        reading=reading,
        preprocessing=preprocessing,
        training=training,
        signal=None if study.trials.align else signal_of(plain),
        online=online,
        versions=library_versions(),
    )
    return card, fit.pipeline


def _choose(sources: list[Source], name: str | None, takes_all: bool) -> list[Source]:
    """Return the dataset whose files the model will read, and then those that join it."""
    found = [s for s in sources if name in s.names or (name is None and not s.choice.train_only)]
    codes = [source.code for source in found or sources]
    if not found and name is not None:
        raise InputError(f'there is no dataset "{name}". {did_you_mean(name, codes)}')
    if len(found) > 1 and not takes_all:
        raise InputError(
            f"a model reads the files of one dataset. Choose with --dataset: {', '.join(codes)}."
        )
    return found + [other for other in sources if other.choice.train_only and other not in found]


def _all_trials(group: list[Source], spec: PipelineSpec, reporter: Reporter) -> TrialSet:
    source, parts = group[0], [load_trials(other, reporter) for other in group]
    for other, part in zip(group, parts, strict=True):
        reporter.say(
            "\n".join([describe_reading(other, part), *data_warnings(other, part), *losses(part)])
        )
    trials = join_datasets(parts)
    if absent := sorted(set(source.classes) - set(trials.table["label"])):
        raise InputError(f'no trial of "{absent[0]}" is left. Leave it out of `trials.classes`.')
    check_pipeline(spec, trials.info, source.classes, source.code)
    return trials
