"""From each sample's time stamp to the rate, the gaps and the place of a marker."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from mieeg_bench.errors import InputError

_SAME_RATE, _OTHER_RATE = 0.02, 0.1
_SHORTEST_GAP, _LONGEST_JITTER, _CATCHING_UP = 0.05, 2.0, 8.0  # seconds
_MOST_WANDER = 0.15  # seconds from a straight line. Delays on the way explain less


@dataclass(frozen=True)
class Clock:
    stamps: np.ndarray  # seconds, without their jitter
    breaks: list[int]  # the first sample after each gap
    sfreq: float
    warnings: list[str]
    own_rate: float  # by the file alone

    def onsets(self, times: np.ndarray) -> np.ndarray:
        """Return the nearest sample to each time, in seconds from the first. In a gap it is NaN."""
        samples = np.where(times < self.stamps[0], (times - self.stamps[0]) * self.sfreq, np.nan)
        for start, stop in pairwise([0, *self.breaks, len(self.stamps)]):
            own, slack = self.stamps[start:stop], 0.5 / self.sfreq
            inside = (times >= own[0] - slack) & (times <= own[-1] + slack)
            samples[inside] = start + np.interp(times[inside], own, np.arange(len(own)))
        later = times > self.stamps.max()
        samples[later] = len(self.stamps) - 1 + (times[later] - self.stamps.max()) * self.sfreq
        return samples.round() / self.sfreq

    def fault(self, onset: float) -> str | None:
        """Tell why no trial can follow a cue at this result of `onsets`, if the clock is why."""
        return "in a gap of the recording" if np.isnan(onset) else None

    def elapsed(self, samples: np.ndarray) -> np.ndarray:
        """Return the seconds from the first sample to each of these, gaps included."""
        return self.stamps[samples] - self.stamps[0]

    @property
    def gaps(self) -> dict[int, float]:
        """The seconds that are missing before each of the `breaks`."""
        return {
            after: max(float(self.stamps[after] - self.stamps[after - 1]) - 1 / self.sfreq, 0.0)
            for after in self.breaks
        }


def read_clock(stamps: np.ndarray, in_file: float | None, stated: float | None) -> Clock:
    """`in_file` is the rate that the file gives, and `stated` the user's, which settles a doubt."""
    breaks = _gaps(stamps)
    even, seconds, wander = stamps.astype(float), 0.0, np.zeros(len(stamps))
    for start, stop in pairwise([0, *breaks, len(stamps)]):
        if len(counts := np.arange(stop - start)) > 1:
            line = np.polyfit(counts, stamps[start:stop] - stamps[start], 1)
            even[start:stop] = stamps[start] + np.polyval(line, counts)
            seconds += even[stop - 1] - even[start]
            span = min(int(_CATCHING_UP / max(line[0], 1e-5)) + 1, len(counts))
            wander[start:stop] = median_filter((stamps - even)[start:stop], span)
    if seconds <= 0:
        raise InputError("its time stamps do not rise, so they give no rate. Export it again.")
    effective = (len(stamps) - 1 - len(breaks)) / seconds
    sfreq = stated or in_file or float(round(effective) if effective > 50 else round(effective, 2))
    if is_uneven := np.quantile(np.abs(wander), 0.95) > _MOST_WANDER:
        for start, stop in pairwise([0, *breaks, len(stamps)]):
            even[start:stop] = np.maximum.accumulate((even + wander)[start:stop])
    if abs(effective / sfreq - 1) <= _SAME_RATE:
        lost = "Its samples came unevenly, as when packets are lost. Markers follow the time stamps"
        return Clock(even, breaks, sfreq, [lost] if is_uneven else [], in_file or effective)
    if stated is None and abs(effective / sfreq - 1) > _OTHER_RATE:
        raise InputError(
            f"it states {sfreq:g} Hz, but by its time stamps it has {effective:.4g} samples a "
            f"second. If the amplifier ran at that rate, give `sfreq: {effective:.4g}`. If it lost "
            f"packets, give `sfreq: {sfreq:g}` to use what is left, with jumps in every trial."
        )
    warning = (
        f"Read at {sfreq:g} Hz, although the time stamps give {effective:.4g} samples a second. "
        f"Markers follow the stamps, and a trial covers {sfreq / effective:.2f} times its length"
    )
    return Clock(even, breaks, sfreq, [warning], in_file or effective)


def _gaps(stamps: np.ndarray) -> list[int]:
    """Packets are stamped unevenly, and after a late one they catch up. After a gap they do not."""
    if len(steps := np.abs(np.diff(stamps))) == 0:
        return []
    longest = np.clip(3 * np.quantile(steps, 0.995), _SHORTEST_GAP, _LONGEST_JITTER)
    step = np.diff(stamps)[steps <= longest].sum() / len(steps)
    delay, span = stamps - step * np.arange(len(stamps)), int(_CATCHING_UP / max(step, 1e-5))
    return [
        after
        for after in (1 + np.flatnonzero(steps > longest)).tolist()
        if steps[after - 1] > _LONGEST_JITTER
        or abs(delay[after : after + span].min() - delay[max(after - span, 0) : after].min())
        > (longest if after + span <= len(stamps) else _LONGEST_JITTER) / 2  # no time to catch up
    ]
