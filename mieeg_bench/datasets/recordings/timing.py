"""The one clock of a recording: from time stamps to the rate, the gaps and each cue's sample.

Stamps are seldom exact. They jitter, come in bursts, repeat within a packet, or are rounded. So
each stretch between two gaps gets a straight line, which is bent only where samples were lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import detrend

from mieeg_bench.errors import InputError, UnsettledError

_USUAL_RATES = np.array([
    50, 64, 100, 125, 128, 160, 200, 250, 256, 300, 400, 500, 512, 600, 1000, 1024, 1200, 2000,
    2048, 2400, 2500, 4000, 4096, 4800, 5000, 8000, 8192, 10_000, 16_000, 16_384, 20_000,
])  # fmt: skip
_DRIFT, _SAME_RATE, _OTHER_RATE = 0.01, 0.02, 0.1  # shares by which two rates differ
_SHORTEST_GAP, _LONGEST_JITTER, _CATCHING_UP = 0.05, 2.0, 8.0  # seconds
_MOST_WANDER = 0.15  # seconds from a straight line. Delays on the way explain less
_EXACT = 0.0006  # seconds from a straight line, as when stamps are rounded to milliseconds
_IN_GAP, _IN_DOUBT = "in a gap of the recording", "among time stamps that are out of order"


@dataclass(frozen=True)
class Clock:
    """When each sample was taken. An *onset* is a sample's number divided by `sfreq`."""

    stamps: np.ndarray  # seconds, without their jitter. They never fall
    breaks: list[int]  # the samples that do not continue the one before
    sfreq: float
    warnings: list[str]
    file_rate: float  # by the file alone, whatever the study states
    doubtful: Sequence[tuple[int, int]] = ()  # the start and stop of samples with wrong stamps
    jump_back: str = ""  # the refusal, if the stamps fall back for good and so place no cue

    def onsets(self, times: np.ndarray) -> np.ndarray:
        """Return the onset of the sample nearest to each time on the clock of the stamps.

        A time in a gap or among doubtful stamps gets the place between the two samples where that
        begins. `fault` knows it by this.
        """
        if self.jump_back:
            raise InputError(self.jump_back)
        samples = np.interp(times, self.stamps, np.arange(len(self.stamps)))
        samples += (times - np.clip(times, self.stamps[0], self.stamps[-1])) * self.sfreq
        samples = samples.round()
        holes = {after: after for after in self.breaks} | dict(self.doubtful)
        if holes:
            starts, stops = np.array(sorted(holes.items())).T
            edges = np.pad(self.stamps, 1, "edge")  # a doubtful stretch may lie at either end
            begins, ends = edges[starts] + 0.5 / self.sfreq, edges[stops + 1] - 0.5 / self.sfreq
            hole = np.searchsorted(begins, times) - 1
            samples = np.where((hole >= 0) & (times < ends[hole]), starts[hole] - 0.5, samples)
        return samples / self.sfreq

    def fault(self, onset: float) -> str | None:
        """Return why no trial can follow a cue at this onset, if the clock is the reason."""
        following = onset * self.sfreq + 0.5
        if not np.isfinite(following) or abs(following - round(following)) > 1e-3:
            return None
        if round(following) in dict(self.doubtful):
            return _IN_DOUBT
        return _IN_GAP if round(following) in self.breaks else None

    def check(self, onsets: Sequence[float]) -> None:
        """Refuse a recording's cues if this clock cannot place them. Infinity says that already."""
        if self.jump_back and np.isinf(onsets).any():
            raise InputError(self.jump_back)
        known = np.array(onsets)[np.isfinite(onsets)]
        outside = np.maximum(-known, known - len(self.stamps) / self.sfreq)
        if len(known) and outside.min() > _LONGEST_JITTER:
            raise InputError(
                f"its markers seem to be on another clock than its signal. The signal's time "
                f"stamps run from {self.stamps[0]:,.1f} to {self.stamps[-1]:,.1f} s, and the "
                f"nearest cue lies {outside.min():,.1f} s outside them. Give the cues as an "
                "`events_file`, in seconds from the first sample, or `skip` the file."
            )

    @property
    def gaps(self) -> dict[int, float]:
        """The seconds that are missing before each of the `breaks`."""
        return {
            after: max(float(self.stamps[after] - self.stamps[after - 1]) - 1 / self.sfreq, 0.0)
            for after in self.breaks
        }


def read_clock(stamps: np.ndarray, in_file: float | None, stated: float | None) -> Clock:
    """Fit a clock to each sample's stamp in seconds.

    `in_file` is the rate that the file gives, and `stated` the user's, which settles a doubt.
    """
    stamps = stamps.astype(float)
    packets = _packets(stamps)
    breaks = _gaps(stamps, packets)
    edges = [0, *breaks, len(stamps)]  # of the stretches between gaps
    delays = detrend(stamps - stamps[0], bp=edges)
    even = stamps - delays
    seconds = sum(stretch[-1] - stretch[0] for stretch in np.split(even, breaks))
    if not seconds > _EXACT:
        raise InputError("its time stamps do not rise, so they give no rate. Export it again.")
    effective = (len(stamps) - len(breaks) - 1) / seconds

    span = int(_CATCHING_UP * min(effective, 1e5)) + 1
    wander = np.concatenate(
        [median_filter(stretch, min(span, len(stretch))) for stretch in np.split(delays, breaks)]
    )
    is_uneven = np.quantile(np.abs(wander), 0.95) > _MOST_WANDER
    between_losses = _rate_between_losses(stamps, packets, breaks)
    sfreq = stated or in_file or _rate_of_stamps(effective, between_losses, delays, is_uneven)
    if between_losses and abs(between_losses / sfreq - 1) <= _SAME_RATE:
        is_uneven = True  # and since the stamps show each loss, they can be followed closely
        wander = np.concatenate([_by_packet(delays, packets, *ends) for ends in pairwise(edges)])

    warnings = _check_rate(sfreq, effective, is_stated=stated is not None)
    if is_uneven:
        even += wander
        warnings = warnings or [
            "Its samples came unevenly, as when packets are lost. Markers follow the time stamps"
        ]
    falls = {after for after in breaks if stamps[after] < stamps[after - 1]}
    even, doubtful, jump_back = _in_order(even, breaks, falls, effective)
    return Clock(even, breaks, sfreq, warnings, in_file or effective, doubtful, jump_back)


def _packets(stamps: np.ndarray) -> np.ndarray:
    """Return the first sample of each group that was stamped at (nearly) one time."""
    steps = np.abs(np.diff(stamps))
    mean = np.minimum(steps, _LONGEST_JITTER).sum() / len(stamps)
    return np.flatnonzero(np.append(True, steps > mean / 4))


def _by_packet(delays: np.ndarray, packets: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Smooth the delays within each packet, whose one stamp is taken for its middle."""
    inside = packets[slice(*np.searchsorted(packets, [start, stop]))]
    starts, delays = np.union1d(0, inside - start), delays[start:stop]
    sizes = np.diff(starts, append=len(delays))
    means = np.add.reduceat(delays, starts) / sizes
    return np.interp(np.arange(len(delays)), starts + (sizes - 1) / 2, means)


def _gaps(stamps: np.ndarray, packets: np.ndarray) -> list[int]:
    """Packets are stamped unevenly, and after a late one they catch up. After a gap they do not."""
    if len(packets) < 2:
        return []
    steps = np.abs(np.diff(stamps))
    usual = max(3 * np.quantile(steps, 0.995), 1.5 * np.median(steps[packets[1:] - 1]))
    longest = np.clip(usual, _SHORTEST_GAP, _LONGEST_JITTER)
    step = np.diff(stamps)[steps <= longest].sum() / len(steps)
    delay, span = stamps - step * np.arange(len(stamps)), int(_CATCHING_UP / max(step, 1e-5))
    return [
        after
        for after in (1 + np.flatnonzero(steps > longest)).tolist()
        if steps[after - 1] > _LONGEST_JITTER
        or abs(delay[after : after + span].min() - delay[max(after - span, 0) : after].min())
        > (longest if after + span <= len(stamps) else _LONGEST_JITTER) / 2  # no time to catch up
    ]


def _rate_between_losses(
    stamps: np.ndarray, packets: np.ndarray, breaks: list[int]
) -> float | None:
    """Return the rate of the usual packets, if others took far longer and none made up for it."""
    is_whole = ~np.isin(packets[1:-1], breaks)
    steps, sizes = np.diff(stamps[packets])[:-1][is_whole], np.diff(packets)[1:][is_whole]
    period = np.median(steps / sizes) if len(steps) else 0
    if period <= 0:
        return None
    excess = steps - period * sizes
    is_long, is_short = excess > 0.75 * period * sizes, excess < -0.5 * period * sizes
    if excess[is_long].sum() <= -4 * excess[is_short].sum():
        return None
    return float(sizes[~is_long].sum() / steps[~is_long].sum())


def usual_rate(rate: float) -> int:
    """Return the nearest of the rates that amplifiers have."""
    return int(_USUAL_RATES[np.abs(_USUAL_RATES / rate - 1).argmin()])


def _rate_of_stamps(
    effective: float, between_losses: float | None, delays: np.ndarray, is_uneven: bool
) -> float:
    """Take the rate from stamps only if they are exact, or give one that amplifiers have."""
    likely = between_losses or effective
    usual = usual_rate(likely)
    is_lossy = is_uneven or likely / effective - 1 > _DRIFT
    if not between_losses and np.quantile(np.abs(delays), 0.99) <= _EXACT:
        return float(round(effective) if effective > 50 else round(effective, 2))
    if not is_lossy and abs(likely / usual - 1) <= _DRIFT:
        return float(usual)
    candidates = _USUAL_RATES[likely * (1 - _DRIFT) <= _USUAL_RATES][:2].tolist() or [round(likely)]
    why = "they show that samples were lost" if is_lossy else "that is no usual rate of amplifiers"
    raise UnsettledError(
        f"it states no rate. Its time stamps give {effective:.4g} samples a second, but {why}. "
        f"Give the rate at which the amplifier ran, such as `sfreq: {candidates[0]}`.",
        "sfreq",
        candidates,
    )


def _check_rate(sfreq: float, effective: float, is_stated: bool) -> list[str]:
    """Return a warning if the stamps disagree with the rate, or refuse if they do so widely."""
    difference = abs(effective / sfreq - 1)
    if difference <= _SAME_RATE:
        return []
    if difference > _OTHER_RATE and not is_stated:
        raise UnsettledError(
            f"it states {sfreq:g} Hz, but by its time stamps it has {effective:.4g} samples a "
            f"second. If the amplifier ran at that rate, give `sfreq: {effective:.4g}`. If it lost "
            f"packets, give `sfreq: {sfreq:g}` to use what is left, with jumps in every trial.",
            "sfreq",
            [sfreq, float(f"{effective:.4g}")],
        )
    return [
        f"Read at {sfreq:g} Hz, although the time stamps give {effective:.4g} samples a second. "
        f"Markers follow the stamps, and a trial covers {sfreq / effective:.2f} times its length"
    ]


def _in_order(
    stamps: np.ndarray, breaks: list[int], falls: set[int], rate: float
) -> tuple[np.ndarray, list[tuple[int, int]], str]:
    """Undo the jumps back. Return the stamps, the doubtful stretches, and a refusal if one is due.

    A stretch is doubtful if the jumps around it cancel out, or if it is a moment at either end.
    After any other jump back, nothing tells which side of it agrees with the markers' clock.
    """
    jumps = {after: stamps[after] - stamps[after - 1] - 1 / rate for after in breaks}
    doubtful: list[tuple[int, int]] = []
    shifts, refusal = np.zeros(len(stamps)), ""
    for index, after in enumerate(breaks):
        if after not in falls or jumps[after] > -_MOST_WANDER or shifts[after]:
            continue
        # One wrong stretch has two jumps, and two stretches that changed places have three.
        around = (breaks[max(index - i, 0) : index + j] for i, j in ((0, 2), (1, 1), (1, 2)))
        undone = next((g for g in around if abs(sum(map(jumps.__getitem__, g))) < _MOST_WANDER), [])
        if undone:
            doubtful += pairwise(undone)
        elif after <= _LONGEST_JITTER * rate:
            doubtful += pairwise([0, *breaks[: index + 1]])
            shifts[0] += jumps[after]
        elif len(stamps) - after <= _LONGEST_JITTER * rate:
            doubtful += pairwise([*breaks[index:], len(stamps)])
        else:
            refusal = refusal or (
                f"its time stamps jump back by {-jumps[after]:,.2f} s, {after / rate:,.1f} s into "
                "the signal, so they cannot place a cue. Give the cues as an `events_file` with a "
                "column `sample`, or `skip` the file."
            )
        for sample in undone or [after]:
            shifts[sample] = -jumps[sample]
    return np.maximum.accumulate(stamps + np.cumsum(shifts)), doubtful, refusal
