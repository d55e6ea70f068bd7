"""A recording as the file gets it and as the decoder cuts it, to fix and check the file by."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import mne
import numpy as np

from mieeg_bench.core.trials import Trials
from mieeg_bench.datasets.recordings.assembling import assemble, marked_spans
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.decoder.card import Card, Reading
from mieeg_bench.decoder.earlier_formats import unit_of_format_1, window_dtype
from mieeg_bench.decoder.likeness import scale_of
from mieeg_bench.decoder.predicting import Decoder, Markers
from mieeg_bench.decoder.recordings import (
    CUE,
    UNIT_ADVICE,
    alignment_of,
    match_channels,
    open_for_model,
    preprocessor_of,
)
from mieeg_bench.decoder.sessions import Recording, for_file, listed, named, offset_for
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.export.linear import margins
from mieeg_bench.preprocessing.breaks import bad_spans, breaks
from mieeg_bench.preprocessing.cleaning import clean
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.preprocessing.windows import Windower, pieces

MOST_CHECKED = 32
_NOISE_TRIALS = 8


@dataclass(frozen=True)
class Examples:
    """A recording's trials, or its last windows."""

    raw: mne.io.BaseRaw  # unfiltered, with the model's names
    settings: TrialSettings  # with this recording's bad channels
    trials: Trials
    aligned: np.ndarray  # the same trials, as the pipeline gets them
    starts: np.ndarray  # each one's first sample in `raw`
    restarts: list[int]  # the samples at which the filter starts afresh
    first: int = 0  # samples from a cue to its trial's start

    @classmethod
    def of_recording(
        cls,
        decoder: Decoder,
        recording: Recording,
        events: Markers = None,
        offset: float | None = None,
        bad_channels: str | Sequence[str] | None = None,
        tell: Callable[[str], None] = lambda text: None,
        unit: str | float | None = None,
        **about_file: Any,
    ) -> Self:
        """Read and check it as `predict` does, or as `replay` does for an online model."""
        (name, given), *others = named(recording)
        if others:
            raise InputError("A file is exported for one recording. Give only one.")
        card, options = decoder.card, for_file(decoder.options_for(about_file), given)
        keys = listed(events) or [key for own in card.reading.markers.values() for key in own]
        source = open_for_model(given, card, dict.fromkeys(map(str, keys), CUE), options)
        with blaming(name):
            labels, bads = match_channels(source, card, listed(bad_channels))
            as_trained = card.reading.unit if isinstance(given, Path) else None
            volts = parse_unit(unit) if unit else as_trained
            if volts is None and card.format == 1:
                volts = unit_of_format_1(source, labels)
            raw = assemble(source, labels, [], 0, volts)
            rate, settings = (
                raw.info["sfreq"],
                card.preprocessing.changed(bad_channels={"all": bads}),
            )
            raw.set_annotations(marked_spans(source.annotations, rate, raw.n_times))
            if card.online:
                return cls._of_windows(raw, settings, card)
        (run,) = decoder.session(given, events, offset, bad_channels, tell, unit, **about_file)
        assert isinstance(run.trials, Trials)
        offset, alignment = offset_for(card, offset), alignment_of(card) or np.asarray
        to_trial = round((offset + settings.tmin) * rate)
        starts = np.rint((run.table["onset"].to_numpy() - offset) * rate).astype(int) + to_trial
        aligned, restarts = alignment(np.asarray(run.trials)), breaks(clean(raw.copy(), settings))
        return cls(
            raw, settings, run.trials, aligned, starts, restarts, to_trial - round(offset * rate)
        )

    @classmethod
    def _of_windows(cls, raw: mne.io.BaseRaw, settings: TrialSettings, card: Card) -> Self:
        assert card.online is not None
        windower = Windower(raw.info, settings, card.online, scale_of(card), window_dtype(card))
        alignment, rate = alignment_of(card), raw.info["sfreq"]
        align = alignment.running() if alignment else np.asarray
        last, restarts = deque[Any](maxlen=MOST_CHECKED), []
        marked = list(bad_spans(raw.annotations, 0, rate))
        for start, stop, cause in pieces(raw.n_times, marked, round(10 * rate)):
            if cause:
                windower.interrupt(stop - start)
                restarts.append(stop)
                continue
            for window in windower.push(1e6 * raw.get_data(start=start, stop=stop)):
                if window.values is not None:
                    last.append((window.values, align(window.values), window.end))
        if not last:
            raise InputError(
                f"it has no good window. It may be short, flat or in another unit. {UNIT_ADVICE}"
            )
        values, aligned, ends = map(np.array, zip(*last, strict=True))
        trials = Trials(values.astype(float), windower.info)
        return cls(raw, settings, trials, aligned, ends - windower.length, restarts)

    @classmethod
    def of_noise(cls, decoder: Decoder, bad_channels: str | Sequence[str] | None) -> Self:
        """Make up a recording at the decoder's rate, which filters to the training trials' size."""
        card, settings = decoder.card, decoder.card.preprocessing
        if (rate := settings.sfreq) is None:
            raise InputError("This model has no rate of its own. Give a recording with --for.")
        names = [*(settings.montage or settings.channels or ()), *settings.reference_sites]
        info = mne.create_info(list(dict.fromkeys(names)), rate, "eeg")
        seconds = preprocessor_of(card, 0).seconds
        spacing = margins(settings, rate)[0] / rate + abs(settings.tmin) + seconds
        size = len(info.ch_names), round((_NOISE_TRIALS + 2) * spacing * rate)
        low, high = settings.edges
        passed = np.sqrt(((high or rate / 2) - (low or 0)) / (rate / 2))
        volts = 1e-6 * np.mean(card.signal.amplitude if card.signal else 10) / passed
        raw = mne.io.RawArray(np.random.default_rng(0).normal(0, volts, size), info)
        raw.set_annotations(mne.Annotations(spacing * (1 + np.arange(_NOISE_TRIALS)), 0, CUE))
        # What the study said of its own files does not hold for this one.
        plain = card.model_copy(update={"reading": Reading(markers={CUE: [CUE]}, offset=0)})
        return cls.of_recording(replace(decoder, card=plain), raw, bad_channels=bad_channels)

    def as_trials(self, values: np.ndarray) -> Trials:
        """Return such values with the trials' channels and rate."""
        assert self.trials.info is not None
        return Trials(values.astype(float), self.trials.info)

    def inputs(self, names: list[str], n_samples: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the last trials that can be checked, and the file's input for them."""
        before, after = margins(self.settings, self.raw.info["sfreq"])
        edges = np.unique([0, *self.restarts, self.raw.n_times])
        part = np.searchsorted(edges, self.starts, "right")[:, None]
        wanted = self.starts[:, None] - before + np.arange(n_samples)
        # A causal filter starts as if the first sample had always been there. The others do not.
        samples = wanted.clip(edges[part - 1], edges[part] - 1)
        rows = np.flatnonzero((samples == wanted).all(1) | (after == 0))[-MOST_CHECKED:]
        eeg = 1e6 * self.raw.get_data(names)[:, samples[rows]].swapaxes(0, 1)
        is_whole = np.isfinite(eeg).all((1, 2))
        if not is_whole.any():
            raise InputError(
                f"No trial has the {n_samples} unbroken samples that the filter needs around it. "
                "Give a continuous recording with --for."
            )
        return rows[is_whole], eeg[is_whole].astype(np.float32)
