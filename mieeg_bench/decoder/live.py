"""Decoding a Lab Streaming Layer stream, and publishing the decisions as two more."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mieeg_bench.datasets.recordings.channels import names_electrodes, with_names
from mieeg_bench.datasets.recordings.units import in_volts
from mieeg_bench.decoder.lsl import open_outlet, start_lsl
from mieeg_bench.decoder.predicting import Decoder
from mieeg_bench.decoder.streaming import Stream, online_of, unrecorded, volts_of
from mieeg_bench.errors import InputError, blaming

_PATIENCE = 0.25  # seconds until a wait is shown
_SILENCE = 2.0  # seconds until it is asked whether the stream is still there
_USUAL_STEPS = 2000  # between time stamps, which show how unevenly an amplifier's samples come
_STALE = 1.0  # seconds of later signal, after which a command comes too late


@dataclass(frozen=True)
class Status:
    """A published row of `Stream.push`, or None while there is none. `fault` says what is wrong."""

    row: tuple[Any, ...] | None
    fault: str = ""
    amplitude: float = np.nan  # in µV, of the typical channel


class Live:
    """Iterate over it to decode. It waits for the stream, and again whenever that is lost."""

    def __init__(
        self,
        decoder: Decoder,
        name: str,
        network: bool = False,
        channel_names: Sequence[str] | None = None,
        unit: float | None = None,
        bad_channels: Sequence[str] = (),
    ) -> None:
        self._window = online_of(decoder.card).window
        self._decoder, self._name, self._network = decoder, name, network
        self._channel_names, self._unit, self._bad_channels = channel_names, unit, bad_channels
        self._lsl, classes = start_lsl(network), decoder.card.classes
        probabilities = self._info("probabilities", "Probabilities", len(classes), "float32")
        probabilities.set_channel_names(classes)
        self._probabilities = open_outlet(self._lsl, probabilities, network)
        self._commands = open_outlet(
            self._lsl, self._info("commands", "Markers", 1, "string"), network
        )
        self._stream: Stream | None = None
        self._layout: Any = None

    def _info(self, what: str, kind: str, n_channels: int, dtype: str) -> Any:
        name = f"{self._name}-{what}"
        return self._lsl.StreamInfo(name, kind, n_channels, 0.0, dtype, f"mieeg-bench/{name}")

    def __iter__(self) -> Iterator[Status]:
        while True:
            found = [stream for stream in self._lsl.resolve_streams(1.0) if stream.sfreq > 0]
            named = [stream for stream in found if stream.name == self._name]
            if len({stream.source_id for stream in named}) > 1:
                raise InputError(f'Several streams are called "{self._name}". Stop all but one.')
            if not named:
                others = ", ".join(f'"{stream.name}"' for stream in found) or "none"
                where = "" if self._network else " on this computer (see --network)"
                yield Status(None, f'waiting for "{self._name}". Streams{where}: {others}')
                continue
            yield from self._decode(named[-1])

    def _decode(self, found: Any) -> Iterator[Status]:
        inlet = self._lsl.StreamInlet(found, recover=False, processing_flags=["clocksync"])
        try:
            inlet.open_stream(_SILENCE)
            info, waited = inlet.get_sinfo(_SILENCE), 0.0
        except (RuntimeError, TimeoutError):  # which is how LSL tells that it is gone
            return
        self._start(info)
        while True:
            try:
                sample, stamp = inlet.pull_sample(_PATIENCE)
                more, stamps = inlet.pull_chunk(max_samples=4096) if stamp else ((), ())
            except (RuntimeError, TimeoutError):
                return
            waited = 0 if stamp else waited + _PATIENCE
            if stamp:
                values, stamps = np.vstack([sample, more]).T.astype(float), np.append(stamp, stamps)
                yield from self._take(values, stamps, inlet.samples_available)
            else:
                yield Status(None, "no samples arrive")
            if waited >= _SILENCE:  # connecting anew to one that only pauses would lose samples
                if found.uid not in [stream.uid for stream in self._lsl.resolve_streams(1.0)]:
                    return
                waited = 0

    def _start(self, info: Any) -> None:
        """A stream that returns as it was keeps its alignment and its time."""
        labels = _for_each_channel(info.get_channel_names(), info.n_channels)
        units = _for_each_channel(info.get_channel_units(), info.n_channels)
        form = labels, units, info.sfreq
        if self._stream is not None and form == self._layout:
            self._is_interrupted = True
            return
        source, card = unrecorded(labels, info.sfreq), self._decoder.card
        with blaming(f'The stream "{self._name}"'):
            as_trained = None if names_electrodes(source) else card.reading.options.channel_names
            source = with_names(source, self._channel_names or as_trained)
            self._stream = Stream(card, self._decoder.members, source, self._bad_channels)
        self._layout, self._rate = form, info.sfreq
        self._scales = [(1.0, _volts(units[row])) for row in self._stream.rows]
        self._volts: np.ndarray | None = None
        self._first = np.empty((len(self._scales), 0)), np.empty(0)
        self._steps, self._last = deque[float](maxlen=_USUAL_STEPS), np.nan
        self._n_samples, self._is_interrupted = 0, False

    def _take(self, values: np.ndarray, stamps: np.ndarray, n_waiting: int) -> Iterator[Status]:
        assert self._stream is not None
        values = values[self._stream.rows]
        if self._volts is None:  # the first window shows the unit
            values, stamps = np.hstack([self._first[0], values]), np.append(self._first[1], stamps)
            self._first = values, stamps
            if len(stamps) < int(self._window * self._rate):
                return
            if not np.ptp(np.nan_to_num(values), axis=1).any():  # an amplifier that is not on yet
                self._first = values[:, :0], stamps[:0]
                yield Status(None, "no signal")
                return
            with blaming(f'The stream "{self._name}"'):
                self._volts = volts_of(values, self._rate, self._scales, self._unit)
        steps = np.diff(stamps, prepend=self._last)
        gaps = set(np.flatnonzero(self._are_gaps(steps)).tolist())
        if self._is_interrupted:
            gaps.add(0)
        self._last, self._is_interrupted, volts = stamps[-1], False, self._volts * values
        for start, stop in pairwise(sorted({0, *gaps, len(stamps)})):
            if start in gaps:
                n_lost = round(np.clip(np.nan_to_num(steps[start]), 0, 3600) * self._rate) - 1
                self._stream.after_gap(max(n_lost, 0))
                self._n_samples += max(n_lost, 0)
            for row in self._stream.decisions(volts[:, start:stop]):
                stamp = stamps[start + round(row[0] * self._rate) - self._n_samples]
                if stamps[-1] - stamp + n_waiting / self._rate >= _STALE:
                    row = (*row[:-1], "")
                self._probabilities.push_sample(np.array(row[2:-1], np.float32), stamp)
                if row[-1]:
                    self._commands.push_sample([row[-1]], stamp)
                yield Status(row, self._stream.fault if not row[1] else "", self._stream.amplitude)
            self._n_samples += stop - start

    def _are_gaps(self, steps: np.ndarray) -> np.ndarray:
        """Packets are stamped unevenly, so only a step far beyond the usual ones is a loss."""
        self._steps.extend(np.abs(steps[np.isfinite(steps)]))
        if not (np.abs(steps) > 2.5 / self._rate).any():
            return np.zeros(len(steps), bool)
        longest = np.clip(3 * np.quantile(self._steps, 0.99), 2.5 / self._rate, _SILENCE)
        return np.abs(steps) > longest


def _for_each_channel(described: Sequence[str | None] | None, n_channels: int) -> list[str]:
    """A stream may describe only its first channels, or more than it sends."""
    return [text or "" for text in [*(described or ()), *[""] * n_channels][:n_channels]]


def _volts(unit: str) -> float | None:
    """mne-lsl states a unit as a power of ten."""
    return 10.0 ** int(unit) if unit.lstrip("-").isdecimal() else in_volts(unit)
