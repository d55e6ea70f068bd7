"""Decisions from a signal as it arrives."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.resources import thread_pools
from mieeg_bench.core.schema import checked, whole
from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.core.trials import Trials, with_features
from mieeg_bench.datasets.recordings.channels import eeg_info
from mieeg_bench.datasets.recordings.reading import Recording, distinct
from mieeg_bench.datasets.recordings.units import UnitError, check_possible, to_volts
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.earlier_formats import window_dtype
from mieeg_bench.decoder.likeness import scale_of
from mieeg_bench.decoder.recordings import UNIT_ADVICE, alignment_of, features_of, match_channels
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.preprocessing.windows import SECONDS_AT_ONCE, Window, Windower
from mieeg_bench.signal.commands import Commander, Rule
from mieeg_bench.training.devices import torch_threads
from mieeg_bench.training.prediction import (
    Decisions,
    PersonalCopy,
    decide,
    decode,
    mixed,
    network_of,
)

Members = list[tuple[float, Pipeline]]  # whose probabilities are mixed, each with its share

_KEPT_AMPLITUDES = 100_000


class Stream:
    """Decodes one unbroken signal. Get one from `Decoder.stream`.

    `fault` says what was wrong with the latest window, and is empty if nothing was. A window is bad
    if it holds NaN, lost samples, a flat channel or no signal, or exceeds `max_amplitude`. So is
    one that is 10 times smaller than in any training session, or a signal that has been 10 times
    larger for most of 30 s. A model that aligns takes 0.02 to 5,000 µV. After a bad window, the
    evidence for a command starts anew.
    """

    def __init__(
        self,
        card: Card,
        members: Members,
        source: Recording,
        bad_channels: Sequence[str] = (),
    ) -> None:
        online = online_of(card)
        if source.epoch:
            raise InputError("it holds cut trials. Replay a whole recording.")
        self.labels, bads = match_channels(source, card, bad_channels)
        self.classes, self.fault, self._members = card.classes, "", members
        labels = list(self.labels.values())
        self.raw = source.at_own_rate(labels)
        self.rows = list(map(self.raw.ch_names.index, labels))
        with mne.use_log_level("error"):
            info = eeg_info(source.raw, self.labels, self.raw.info["sfreq"])
        settings = card.preprocessing.changed(bad_channels={"all": bads})
        self._windower = Windower(info, settings, online, scale_of(card), window_dtype(card))
        self.amplitudes = deque[float](maxlen=_KEPT_AMPLITUDES)  # of the latest windows, in µV
        self._commander = Commander(Rule(**online.rule), online.step, card.classes.index(REST))
        self._features, self._alignment = features_of(card, members[0][1]), alignment_of(card)
        info = self._windower.info
        noise = np.random.default_rng(0).normal(size=(1, len(info.ch_names), info.n_times))
        self._align: Any = np.asarray
        self._deciders = self._for_new_person(card)
        self._decide(noise)  # which loads and compiles, so that the first window need not wait
        self._deciders = self._for_new_person(card)  # both would remember the noise
        if self._alignment:
            self._align = self._alignment.running()

    def _for_new_person(self, card: Card) -> list[tuple[float, Callable[[Trials], Decisions]]]:
        if card.handover == "none":
            return [(share, partial(self._decide_with, one)) for share, one in self._members]
        return [
            (share, PersonalCopy(one, card.handover, len(self.classes)).decide)
            for share, one in self._members
        ]

    @property
    def amplitude(self) -> float:
        """The typical channel's filtered RMS in µV, over the latest window."""
        return self._windower.amplitude()

    def push(self, chunk: np.ndarray) -> pd.DataFrame:
        """Take volts (channels, samples), and return a row for each window that they complete.

        It has the `time` of the window's last sample, `predicted`, `p_<class>` and `command`. The
        last is empty but when a command is given. A bad window has only its time.
        """
        n = len(self.raw.ch_names)
        if np.ndim(chunk) != 2 or len(chunk) != n:
            raise InputError(f"Got the shape {np.shape(chunk)}. Pass ({n} channels, samples).")
        return self.table(self.decisions(np.asarray(chunk, float)[self.rows]))

    def skip(self, n_samples: int = 0) -> pd.DataFrame:
        """Tell that so many samples were lost. No window or filter reaches across them."""
        return self.table(self.after_gap(checked("n_samples", n_samples, *whole(0))))

    def table(self, rows: list[tuple[Any, ...]]) -> pd.DataFrame:
        """Return rows of `decisions` as `push` does."""
        kinds = {"time": float, "predicted": object}
        kinds |= {f"p_{name}": float for name in self.classes} | {"command": object}
        return pd.DataFrame(
            {
                name: pd.Series([row[column] for row in rows], dtype=kind)
                for column, (name, kind) in enumerate(kinds.items())
            }
        )

    def decisions(self, volts: np.ndarray) -> list[tuple[Any, ...]]:
        """Return the rows of `push` for the model's own channels, which `rows` picks."""
        most = round(SECONDS_AT_ONCE * self._windower.rate)
        with thread_pools().limit(limits=1):
            parts = (volts[:, start : start + most] for start in range(0, volts.shape[1], most))
            return [row for part in parts for row in self._rows(self._windower.push(1e6 * part))]

    def after_gap(self, n_samples: int) -> list[tuple[Any, ...]]:
        """Return the rows of `skip`."""
        return self._rows(self._windower.interrupt(n_samples, "lost samples"))

    def _rows(self, windows: list[Window]) -> list[tuple[Any, ...]]:
        good = [window.values for window in windows if window.values is not None]
        names, rows = [*self.classes, ""], []
        decided = zip(*self._decide(np.array(good)), strict=True) if good else iter(())
        for window in windows:
            if window.amplitude > 0:
                self.amplitudes.append(window.amplitude)
            time, self.fault = (window.end - 1) / self._windower.rate, window.fault
            if window.values is None:
                rows.append((time, "", *[np.nan] * len(self.classes), ""))
                continue
            chosen, probabilities = next(decided)
            votes = (
                np.eye(len(self.classes))[chosen] if np.isnan(probabilities[0]) else probabilities
            )
            command = self._commander.update(time, votes)[0]
            rows.append((time, names[chosen], *probabilities, names[command]))
        return rows

    def _as_read(self, windows: np.ndarray) -> Trials:
        """Return the next windows in the form and the precision that a study gives the pipeline."""
        trials = Trials(windows, self._windower.info)
        if self._alignment and self._alignment.centres_features:
            trials = with_features(trials, self._features)
        values = np.array(list(map(self._align, np.asarray(trials))), np.float32)
        assert trials.info is not None
        return with_features(Trials(values.astype(float), trials.info), self._features)

    def _decide(self, windows: np.ndarray) -> Decisions:
        trials = self._as_read(windows)
        return mixed([(share, decider(trials)) for share, decider in self._deciders])

    def _decide_with(self, pipeline: Pipeline, trials: Trials) -> Decisions:
        network = network_of(pipeline)
        if len(trials) > 1 or not network:
            return decide(pipeline, trials, len(self.classes))
        probabilities = np.zeros((1, len(self.classes)))
        with torch_threads(1):
            probabilities[:, network.classes_] = decode(pipeline, trials, self._features)
        return probabilities.argmax(1), probabilities


def online_of(card: Card) -> Online:
    """Return a model's windows and rule, or refuse one that decodes cued trials."""
    if card.online is None:
        raise InputError(
            "This model decodes cued trials. For a stream, train it on a study with "
            "`online: {window: 2, step: 0.25}`."
        )
    return card.online


def volts_of(
    first: np.ndarray,
    sfreq: float,
    scales: Sequence[tuple[float, float | None]],
    unit: float | None,
) -> np.ndarray:
    """Return each channel's factor to volts, from its stated unit and its first seconds."""
    values = np.hstack([first, np.ones((len(first), 1))])
    try:
        to_volts(values, sfreq, scales, unit)
        check_possible(values[:, :-1], sfreq, unit is not None)
    except UnitError as error:
        raise InputError(f"{error} {UNIT_ADVICE}") from None
    return values[:, -1:]


def unrecorded(ch_names: Sequence[str], sfreq: float) -> Recording:
    """Return a recording of these channels with no signal, by which a model finds its own."""
    if not sfreq > 0:
        raise InputError(f"The rate is {sfreq}. A stream of EEG needs a regular one.")
    info = mne.create_info(distinct(map(str, ch_names)), sfreq, "eeg")
    return Recording.of(mne.io.RawArray(np.zeros((len(ch_names), 1)), info, verbose="error"))
