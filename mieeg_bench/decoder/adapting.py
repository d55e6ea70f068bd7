"""From a saved decoder and a person's labelled recordings to a decoder for that person."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import keeping_memory, one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.decoder.card import Card, Personal
from mieeg_bench.decoder.folder import PERSONAL, check_replaceable, new_decoder
from mieeg_bench.decoder.held_out import check_of, held_out, in_words
from mieeg_bench.decoder.labels import Labels, labels_for
from mieeg_bench.decoder.likeness import signal_after
from mieeg_bench.decoder.predicting import Decoder, load_decoder
from mieeg_bench.decoder.recordings import CutRecording, Events, preprocessor_of
from mieeg_bench.decoder.saved_spec import SavedSpec
from mieeg_bench.decoder.sessions import (
    Recording,
    as_read,
    by_session,
    check_present,
    check_session,
    cut_runs,
    join_sessions,
    listed,
    offset_for,
)
from mieeg_bench.errors import InputError, RunError, blaming
from mieeg_bench.evaluations.order import classes_in_blocks
from mieeg_bench.fitting.calibration import (
    FEWEST_OF_A_CLASS,
    adapted_without_labels,
    personal_model,
    weight_for,
)
from mieeg_bench.fitting.command_rule import best_rule
from mieeg_bench.loading.identity import identities, signatures
from mieeg_bench.preprocessing.cleaning import in_one_line
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.splits.leaks import traces
from mieeg_bench.splits.windows import check_rest
from mieeg_bench.store.damage import MODELS
from mieeg_bench.store.models import require_trust_to_train, save_model
from mieeg_bench.training.devices import choose_device
from mieeg_bench.training.prediction import decide_all, network_of


def adapt_decoder(
    model: str | Path,
    recordings: Recording | Sequence[Recording],
    out: str | Path,
    events: Labels = None,
    offset: float | None = None,
    bad_channels: str | Sequence[str] | None = None,
    unit: str | float | None = None,
    trusted: Sequence[str] = (),
    quiet: bool = False,
    **about_files: Any,
) -> Path:
    """Adapt a saved decoder to one person's labelled recordings, and return the new one's folder.

    `events` has each marker's class, as `{2: "left_hand", 3: "right_hand"}`, and is by default as
    in training. The other arguments are those of `load_decoder` and `predict`. The held-out scores
    are printed, and kept in the new decoder's `card.personal.check`. It keeps `events` and
    `offset` as its defaults.

    Whole sessions are held out, or else runs, or else stretches of time, in up to five folds, and
    in two for a network. Each fold learns from fewer trials than the saved model, so the printed
    gain tends to be too low. As a study's `weights`, the new decoder gives its personal network.
    """
    model, folder = Path(model).expanduser(), Path(out).expanduser().resolve()
    check_replaceable(folder)
    decoder, reporter = load_decoder(model, trusted), Reporter(quiet)
    card, options = decoder.card, decoder.options_for(about_files)
    _check_adaptable(decoder, model)
    labels, offset = labels_for(card, events), offset_for(card, offset, bool(events), reporter.say)
    card = _reading_as(card, labels if events else None, offset)
    decoder = replace(decoder, card=card)
    runs = cut_runs(recordings, card, labels, offset, listed(bad_channels), unit, options, True)
    check_present(labels if events else (), *(run.markers for run in runs))
    with one_quiet_thread(), keeping_memory():
        plain = _labelled_trials(runs, labels, decoder, reporter)
        try:
            adapted = _adapted(decoder, plain, preprocessor_of(card, offset).command_seconds)
        except (InputError, OSError):
            raise
        except Exception as error:
            raise RunError(
                f"Adapting {card.training.pipeline} failed: {type(error).__name__}: {error}. "
                "It may need more labelled trials."
            ) from error
    assert adapted.personal is not None
    with new_decoder(folder, adapted.card) as partial:
        for name in MODELS:
            if (model / name).is_file():
                shutil.copyfile(model / name, partial / name)
        save_model(partial, adapted.personal, prefix=PERSONAL)
    in_blocks = classes_in_blocks(plain.table.assign(session="0"))  # also a day for each class
    reporter.say("\n".join(in_words(adapted.card, card, in_blocks)))
    return folder


def _check_adaptable(decoder: Decoder, model: Path) -> None:
    card = decoder.card
    if card.format <= 5:
        raise InputError(
            f"{model} has format {card.format}, which lacks what `adapt` needs. Train it again."
        )
    if card.calibration is None:
        raise InputError(
            f"{card.training.pipeline} is a transfer method, and needs its training trials to take "
            "in a new person. Add that person's recordings to the study, and train it again."
        )
    if network := network_of(decoder.pipeline):
        require_trust_to_train(model, network, decoder.trusted)


def _reading_as(card: Card, labels: Events | None, offset: float) -> Card:
    """Make the person's markers and offset the defaults, since later recordings will share them."""
    changes: dict[str, Any] = {"offset": offset}
    if labels:
        markers = {name: [key for key in labels if labels[key] == name] for name in card.classes}
        changes |= {"markers": markers, "has_own_codes": True}
    return card.model_copy(update={"reading": card.reading.model_copy(update=changes)})


def _labelled_trials(
    runs: list[CutRecording], labels: Events, decoder: Decoder, reporter: Reporter
) -> TrialSet:
    """Check the runs, and return their trials as a study would load them."""
    card, sessions = decoder.card, by_session(runs)
    for session in sessions:
        name = f"The session of {session[0].name} (the files of its day and folder)"
        with blaming(name) if len(sessions) > 1 else nullcontext():
            notes = check_session(session, labels, card, decoder.pipeline)
            if len(sessions) > 1 and card.preprocessing.align and not card.online:
                _check_mixed(session)
        reporter.say("\n".join(notes))
    trials = join_sessions(sessions, card)
    values: np.ndarray = np.asarray(trials.arrays[0], trials.kind.dtype)
    known_by = identities(replace(trials, arrays=(values,)), card.preprocessing)
    table = trials.table.assign(
        **known_by, signature=signatures(trials.table, trials.notes), file=""
    )
    trials = replace(trials, table=table, arrays=(values,))
    counts = trials.kind.cues(table)["label"].value_counts()
    found = ", ".join(f"{n} {name}" for name, n in counts.sort_index().items())
    for name in set(card.classes) - set(trials.kind.added_classes):
        if counts.get(name, 0) < FEWEST_OF_A_CLASS:
            raise InputError(
                f"Adapting takes at least {FEWEST_OF_A_CLASS} trials of each class, and the "
                f"recordings have {found}. Record more, or name the markers with --events."
            )
    reporter.say(f"Read: {in_one_line(trials.notes, trials.info.ch_names)}\nTrials: {found}.")
    return trials


def _check_mixed(session: list[CutRecording]) -> None:
    found = {label for run in session for label in run.table.get("label", ())}
    if len(found) == 1:
        raise InputError(
            f"all its trials are {found.pop()}, and aligning them by themselves erases what marks "
            "that class. Put a day's recordings of all classes in one folder."
        )


def _adapted(decoder: Decoder, plain: TrialSet, command_seconds: float) -> Decoder:
    """Fit the personal model to all trials, after trying the same on held-out ones."""
    card, spec = decoder.card, SavedSpec.of(decoder)
    assert card.calibration is not None
    rule, seed, device = card.calibration.rule, card.training.seed, choose_device("auto")
    trials = as_read(plain, card, decoder.pipeline)
    if trials.info.features is None:  # once, and not in every fold
        trials = trials.with_features(spec.features(trials.info, len(card.classes)))
    shared = adapted_without_labels(decoder.pipeline, trials)
    before = decide_all(shared, trials, spec.handover)
    weight = weight_for(spec, shared, trials, rule, before)
    held = held_out(spec, shared, trials, before, rule, weight, seed, device)
    personal = personal_model(spec, shared, trials, rule, seed, device)
    if network := network_of(personal):
        network.seen_ = sorted({*network.seen_, *traces(plain)})
    else:  # some estimators take too few trials, and fail only when they predict
        decide_all(personal, trials, spec.handover)
    person = Personal(
        weight=weight,
        recordings=[Path(name).name for name in plain.table["run"].unique()],
        signatures=sorted(set(plain.table["signature"]) - {""}),
        n_sessions=plain.table["session"].nunique(),
        n_trials=len(plain.kind.cues(plain.table)),
        check=None if held is None else check_of(held, plain),
    )
    changes = {
        "personal": person,
        "online": _with_new_rule(card, held, command_seconds),
        "signal": card.signal and signal_after(card.signal, plain),
        "versions": library_versions(),
    }
    return replace(decoder, card=card.model_copy(update=changes), personal=personal)


def _with_new_rule(card: Card, held: pd.DataFrame | None, seconds: float) -> Online | None:
    """Choose again those parts of an online model's rule that its study left open."""
    stated = card.calibration.online if card.calibration else None
    if stated is None or None not in stated.rule.values():
        return card.online
    if held is None:
        raise InputError(
            "No windows can be held out to choose the command rule on. Record more trials, with "
            "the classes mixed."
        )
    windows = held[held["pipeline"] == "as_saved"]
    check_rest(windows, stated, seconds)
    return best_rule(windows, card.classes, stated, seconds)
