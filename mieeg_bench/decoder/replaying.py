"""Passing a recording through a stream, and scoring the commands where it has cues."""

from contextlib import suppress

import numpy as np
import pandas as pd

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.datasets.recordings.assembling import marked_spans
from mieeg_bench.datasets.recordings.markers import list_markers
from mieeg_bench.datasets.recordings.reading import Cues, Recording
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.likeness import check_scale
from mieeg_bench.decoder.recordings import (
    Events,
    Given,
    match_cues,
    open_for_model,
    preprocessor_of,
    read_markers,
)
from mieeg_bench.decoder.sessions import check_present
from mieeg_bench.decoder.streaming import Stream, online_of, volts_of
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.preprocessing.breaks import bad_spans
from mieeg_bench.preprocessing.cleaning import signature_of
from mieeg_bench.preprocessing.windows import pieces
from mieeg_bench.stats.online import command_scores

_SECONDS_READ = 30  # at once
_GLIMPSES = 10  # spread over the recording, which show its unit


def open_with_cues(
    recording: Given, name: str, card: Card, labels: Events, options: ReadOptions, are_due: bool
) -> tuple[Recording, Cues]:
    """Return the recording and its cues. Unless they `are_due`, unclear ones count as none."""
    with suppress(*([] if are_due else [InputError])):
        source = open_for_model(recording, card, labels, options)
        with blaming(name):
            markers = read_markers(source, card)
            cues, _ = match_cues(markers, labels, card, options)
            if are_due and not cues:
                present = {marker for found in markers.values() for marker in found}
                raise InputError(f"it has none of the markers of --events. {list_markers(present)}")
            check_present(labels if are_due else (), *markers.values())
            if source.clock:
                source.clock.check([time for time, _ in cues])
        return source, cues
    return open_for_model(recording, card, {}, options), []


def replay(stream: Stream, card: Card, source: Recording, unit: float | None) -> pd.DataFrame:
    """Return the stream's rows for the whole recording. `unit` overrules the file's, in volts."""
    raw, picks, rate = stream.raw, stream.rows, stream.raw.info["sfreq"]
    marked = list(bad_spans(marked_spans(source.annotations, rate, raw.n_times), 0, rate))
    parts = list(pieces(raw.n_times, marked, round(_SECONDS_READ * rate)))

    # An amplifier that is still off or settling at the start shows no unit.
    spread = [part for part in parts if not part[2]] or [(0, raw.n_times, None)]
    spread = spread[:: 1 + len(spread) // _GLIMPSES]
    glimpse = round(_SECONDS_READ * rate / len(spread))
    sample = np.hstack(
        [raw.get_data(picks, start, min(stop, start + glimpse)) for start, stop, _ in spread]
    )
    volts = volts_of(sample, rate, list(map(source.scales, stream.labels.values())), unit)

    rows = []
    for start, stop, cause in parts:
        if cause:
            rows += stream.after_gap(stop - start)
        else:
            rows += stream.decisions(volts * raw.get_data(picks, start, stop))
    if not rows:
        raise InputError("it is shorter than one window. Replay a longer recording.")
    if stream.amplitudes:
        check_scale(stream.amplitudes, card, "windows")
    return stream.table(rows)


def with_gaps(table: pd.DataFrame, source: Recording, rate: float) -> pd.DataFrame:
    """Let the rows' `time` count the seconds that the recording lost."""
    if source.clock:
        gaps = source.clock.gaps
        n_earlier = np.searchsorted(list(gaps), (table["time"] * rate).round(), "right")
        table["time"] += np.cumsum([0, *gaps.values()])[n_earlier]
    return table


def score_replay(
    table: pd.DataFrame, cues: Cues, offset: float, stream: Stream, card: Card
) -> dict[str, float]:
    """Score the commands as an online study does. A cue with no good window is a miss."""
    cued = pd.DataFrame(cues, columns=["cue", "cued"]).drop_duplicates()
    rate = stream.raw.info["sfreq"]
    timed = (
        cued.assign(cue=(cued["cue"] * rate).round() / rate + offset).dropna().sort_values("cue")
    )
    good = table[table["predicted"] != ""].assign(subject=0, session=0, run=0)
    windows = pd.merge_asof(good, timed, left_on="time", right_on="cue").fillna({"cued": REST})
    seconds = preprocessor_of(card, offset).command_seconds
    scores = command_scores(windows, card.classes, seconds, online_of(card).step, len(cued))
    rows = dict(zip(stream.labels, stream.rows, strict=True))
    is_learned = card.has_learned(signature_of(stream.raw, rows))
    scores |= {name: 0.0 for name in scores if name.endswith("_rate") and np.isnan(scores[name])}
    return scores | {"n_trials": len(cued), "was_trained_on": is_learned}


def score_in_words(score: dict[str, float] | None) -> str:
    """Return what `replay` prints of `score_replay`."""
    if score is None:
        return "It has no cue that the model knows. To score it, give their classes with --events."
    shown = {name: "–" if np.isnan(value) else f"{value:.1f}" for name, value in score.items()}
    shown |= {name: f"{100 * score[name]:.0f} %" for name in score if name.endswith("_rate")}
    text = (
        f"Of {score['n_trials']} trials, {shown['hit_rate']} are hits ({shown['chance_hit_rate']} "
        f"by chance) and {shown['wrong_rate']} wrong. False commands a minute: "
        f"{shown['false_per_minute']}. Mean delay of a hit: {shown['delay_seconds']} s."
    )
    if score["was_trained_on"]:
        text += "\nThe model has learned from this recording, so expect less on a new one."
    return text
