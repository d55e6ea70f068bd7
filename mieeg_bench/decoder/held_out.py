"""Trying an adaptation on those of a person's trials that it has not seen."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.decoder.card import Card, Check, HeldOut
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.calibration import are_enough, mixed_in, personal_decisions, weight_for
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.stats.chance import ALPHA, default_metric
from mieeg_bench.stats.metrics import METRICS
from mieeg_bench.stats.people import person_scores
from mieeg_bench.stats.verdicts import Predictions
from mieeg_bench.store.records import CalibrationRule
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.prediction import Decisions, as_table, network_of

_FOLDS, _FOLDS_OF_A_NETWORK = 5, 2  # which then take as long as its final tuning


def held_out(
    spec: PipelineSpec,
    shared: Pipeline,
    trials: TrialSet,
    unadapted: Decisions,
    rule: CalibrationRule,
    saved_weight: float,
    seed: int,
    device: str,
) -> pd.DataFrame | None:
    """Return each trial's predictions, with the `pipeline` "before", "after" and "as_saved".

    The second is adapted to the other folds. The third gives that personal model the weight of the
    saved one, and so is about as sure of itself. It is None if the trials allow no such folds.
    """
    # Sessions may be too unequal to hold out whole, as when one is an aborted run.
    for table in trials.table, trials.table.assign(session="0"):
        with suppress(InputError):
            split, folds = inner_folds(table, _FOLDS_OF_A_NETWORK if spec.network else _FOLDS)
            if all(are_enough(shared, trials.take(fitted)) for fitted, _ in folds):
                break
    else:
        return None
    SharedSignal(trials.table, trials.seconds, False).check(folds, "give several runs")
    (chosen, probabilities), network = unadapted, network_of(shared)
    # A model that learns as it predicts would decide otherwise without the held-out trials.
    learns = spec.handover != "none" or (network is not None and network.test_access != "none")
    tables = []
    for number, (fitted, held) in enumerate(folds):
        labelled, tested = trials.take(fitted), trials.take(held)
        before = chosen[held], probabilities[held]
        personal = personal_decisions(spec, shared, labelled, tested, rule, seed, device)
        known = None if learns else (chosen[fitted], probabilities[fitted])
        after = mixed_in(before, personal, weight_for(spec, shared, labelled, rule, known))
        as_saved = mixed_in(before, personal, saved_weight)
        for name, decisions in ("before", before), ("after", after), ("as_saved", as_saved):
            tables.append(as_table(tested, decisions).assign(pipeline=name, fold=number))
    return pd.concat(tables).assign(seed=seed, split=split).sort_values("trial", ignore_index=True)


def check_of(held: pd.DataFrame, trials: TrialSet) -> Check:
    """Score `held_out` as the report scores one person. Windows that overlap count once."""
    rows = held[held["trial"].isin(trials.kind.spaced(trials.table, trials.seconds)["trial"])]
    pooled = rows.assign(subject="new", session="0", fold=0)  # or a tiny session counts as a whole
    predictions = Predictions([pooled], rows["split"].iloc[0])
    metric = METRICS[default_metric([predictions.chance.unequal])]
    before, after = person_scores(
        predictions, "new", ["before", "after"], {"after": "before"}, metric
    )
    return Check(
        metric=metric.name,
        n_trials=after["n_trials"],
        n_folds=rows["fold"].nunique(),
        before=HeldOut.model_validate(before),
        after=HeldOut.model_validate(after),
        p=after["p"],
    )


def in_words(card: Card, earlier: Card, in_blocks: bool) -> Iterator[str]:
    """Tell what adapting did. `card` is the new decoder's, and the classes may be `in_blocks`."""
    person = card.personal
    assert person is not None and card.calibration is not None
    if earlier.personal:
        yield "The model's earlier adaptation is replaced. To keep it, give its recordings too."
    if card.preprocessing.align and not card.online:
        yield f"Sessions that were aligned apart: {person.n_sessions}."
    yield f"The personal model has {person.weight:.0%} of the vote."
    if person.check is None and in_blocks:
        yield (
            "The classes come in blocks, so no trial can be held out, and the personal model may "
            "have learned slow drift instead of the classes. Record them mixed."
        )
    elif person.check is None:
        yield "The trials are too few to tell whether adapting helps: none can be held out."
    else:
        yield from _scores_in_words(person.check, "separate windows" if card.online else "trials")
    if set(person.signatures) & set(card.calibration.signatures):
        yield "The model was trained on some of these recordings, which flatters both scores."
    if card.online and card.online.is_silent:
        yield "No rule gave few enough false commands, so this model gives none. Record more rest."


def _scores_in_words(check: Check, noun: str) -> Iterator[str]:
    before, after = (
        f"{100 * one.score:.1f} % ({100 * one.low:.1f} to {100 * one.high:.1f})"
        for one in (check.before, check.after)
    )
    yield (
        f"Held-out {METRICS[check.metric].label} on {check.n_trials} {noun} in {check.n_folds} "
        f"folds, with 95 % intervals: {before} before, and {after} after."
    )
    if check.p >= ALPHA:
        yield f"The trials are too few to tell whether adapting helps (p = {check.p:.2f})."
    elif check.after.score > check.before.score:
        yield f"Adapting helps (p = {check.p:.2g})."
    else:
        yield f"Adapting harms (p = {check.p:.2g}). Check the labels, or keep the earlier model."
