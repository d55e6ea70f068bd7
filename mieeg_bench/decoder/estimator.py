"""Fitting one pipeline to all trials of a dataset, and of those that join it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.pipeline import Pipeline

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import keeping_memory, one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.decoder.card import Calibrating, Card, Training
from mieeg_bench.decoder.likeness import signal_of
from mieeg_bench.decoder.provenance import preprocessing_of, reading_of
from mieeg_bench.decoder.target import Target
from mieeg_bench.errors import InputError, RunError, did_you_mean
from mieeg_bench.fitting.access import check_untrained, check_without_test
from mieeg_bench.fitting.calibration import is_transfer_method, rehearse, unrehearsed_rules
from mieeg_bench.fitting.checks import check_pipeline
from mieeg_bench.fitting.model import Fit, fit_model
from mieeg_bench.fitting.user_files import watching_user_code
from mieeg_bench.loading.dataset import LoadedDataset, load_dataset, preparing
from mieeg_bench.loading.features import prepared
from mieeg_bench.loading.matching import match_sources
from mieeg_bench.loading.subjects import load_trials
from mieeg_bench.preprocessing.settings import Online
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
    tuning_epochs: int,
    target: Target | None = None,
) -> tuple[Card, Pipeline]:
    """Fit the only pipeline of the study at `path`, as a fold with no test trials would.

    It also rehearses the calibration, in which a network will be tuned for `tuning_epochs`.
    """
    device, seed = choose_device(device), study.seeds[0]
    with preparing(path, data_dir):
        (spec,) = resolve_pipelines(study, path.parent)
        group = _matched_sources(study, path.parent, dataset, target)
        source = group[0]
        reading = target.reading(source) if target else reading_of(source)
        loaded = load_dataset(group, partial(load_trials, reporter=reporter))
        reporter.say(loaded.summary())
        plain = loaded.trials
        preprocessing = preprocessing_of(source, plain.info, spec, target is None)
        trials = _ready_for(spec, loaded, study.online, reporter)
    codes, n_people = " + ".join(other.code for other in group), trials.table["person"].nunique()
    reporter.say(
        f"Training {spec.name} on {len(trials)} {trials.kind.noun} of {codes} "
        f"(subjects: {n_people}, seed {seed}, {device})."
    )
    if target:
        reporter.say(f"For your recording it uses {', '.join(plain.info.ch_names)}.")
    try:
        with one_quiet_thread(), keeping_memory(), watching_user_code(spec):
            fit = fit_model(
                spec, trials, seed, device, study.online, source.preprocessor.command_seconds
            )
            check_without_test(spec, fit.pipeline, trials)
            calibration = _calibration_of(fit, trials, study, tuning_epochs, device, reporter)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise RunError(f"Training {spec.name} failed: {type(error).__name__}: {error}") from error
    if network := network_of(fit.pipeline):
        aliases = (name for other in group for s in other.subjects for name in other.aliases(s))
        network.seen_ = sorted({*network.seen_, *aliases, *traces(plain)})
    reporter.say("\n".join(_cautions(fit)))
    sessions = trials.table.groupby(["subject", "session"], sort=False)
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
        trials_per_session=int(sessions.size().median()),
    )
    card = Card(
        classes=source.classes,
        reading=reading,
        preprocessing=preprocessing,
        training=training,
        signal=None if spec.align else signal_of(plain),
        online=fit.online,
        test_access=spec.test_access,
        handover=spec.handover,
        calibration=calibration,
        versions=library_versions(),
    )
    return card, fit.pipeline


def _calibration_of(
    fit: Fit, trials: TrialSet, study: Study, epochs: int, device: str, reporter: Reporter
) -> Calibrating | None:
    if is_transfer_method(fit.pipeline):
        return None
    try:
        rule = rehearse(fit.spec, trials, epochs, study.seeds[0], device)
    except Exception as error:  # it fits on fewer people, and must not cost the finished model
        rule = unrehearsed_rules(fit.spec, epochs)[0]
        reporter.say(
            "The model is trained, but the rehearsal for `adapt` failed, so that will use the "
            f"default rule. {type(error).__name__}: {error}"
        )
    return Calibrating(
        rule=rule,
        param_grid=fit.spec.param_grid,
        online=study.online,
        signatures=sorted(set(trials.table["signature"]) - {""}),
    )


def _matched_sources(
    study: Study, folder: Path, name: str | None, target: Target | None
) -> list[Source]:
    """Return the dataset whose files the model will read, and then those that join it."""
    sources = resolve_datasets(study, folder)
    check_bad_channels(study, sources)
    group = [s for s in sources if name in s.names or (name is None and not s.choice.train_only)]
    codes = [source.code for source in group or sources]
    if not group and name is not None:
        raise InputError(f'there is no dataset "{name}". {did_you_mean(name, codes)}')
    if len(group) > 1 and target is None:
        raise InputError(
            f"a model reads the files of one dataset. Choose with --dataset: {', '.join(codes)}."
        )
    group += [other for other in sources if other.choice.train_only and other not in group]
    if target is None:
        return match_sources(study, group, True)
    return match_sources(study, list(map(target.suited, group)), True, target.channels)


def _ready_for(
    spec: PipelineSpec, dataset: LoadedDataset, online: Online | None, reporter: Reporter
) -> TrialSet:
    """Check the pipeline against the trials, and return these in the form that it takes."""
    source, trials = dataset.source, dataset.trials
    if absent := set(source.classes) - set(trials.table["label"]):
        raise InputError(f'no trial of "{min(absent)}" is left. Leave it out of `trials.classes`.')
    check_pipeline(spec, trials.info, source)
    check_untrained(spec, trials)
    features = spec.features(trials.info, len(source.classes))
    return prepared(trials, spec.alignment(online), features, reporter)


def _cautions(fit: Fit) -> Iterator[str]:
    """Yield what keeps the model from being used as usual."""
    if fit.online and fit.online.is_silent:
        yield (
            "No rule gave few enough false commands, so this model gives none. Raise "
            "`online.false_per_minute`, or record more rest."
        )
    network = fit.spec.network
    if network and network.kind.__module__ == "__main__":
        yield (
            f"{network.kind.__name__} is defined in this session, so only a session that defines "
            "it can open the model. For the commands, move it into a module."
        )
