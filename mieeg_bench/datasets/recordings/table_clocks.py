"""The rate and the clock of a table of signal, from its title, its times and its counter."""

import re
from dataclasses import replace

import numpy as np

from mieeg_bench.core.read_options import unsettled
from mieeg_bench.datasets.recordings.signatures import SignalTable
from mieeg_bench.datasets.recordings.text_tables import SECONDS, split_time_unit
from mieeg_bench.datasets.recordings.timing import Clock, read_clock, usual_rate
from mieeg_bench.errors import InputError

_TIME_NAMES = ("t", "time", "times", "timestamp", "timestamps", "seconds", "sec", "secs")
_RATE = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bsampling(?=:)|sfreq|srate|\bfs\b|\btime(?=:[\d.]+Hz))"
    r"(?: *[(\[]Hz[)\]])?\W*(?:eeg_)?(\d+(?:[.,]\d+)?)( *kHz)?",
    re.IGNORECASE,
)
_NAME_IT = "Name the one that says when each sample was taken:"
_RATES = (32, 20_000)  # Hz
# Of times without a unit. In minutes, the usual rates would lie above these, and be asked for.
_USUAL_RATES = (32, 5_000)
_SHORTEST_GAP = 0.05  # seconds
_LONGEST_PACKET = 20  # samples
# Shares of the samples: one that does not change the rate, and one that spoils the trials.
_FEW_LOST, _MANY_LOST = 0.001, 0.1


def is_time_heading(heading: str) -> bool:
    """Tell whether this is a known name of the column of times, with or without a unit."""
    return split_time_unit(heading)[0] in _TIME_NAMES


def find_time_column(table: SignalTable, named: str | None) -> int | None:
    """Return the column that the study names, the format defines, or that alone has such a name."""
    if named:
        return table.find("time_column", named)
    if table.is_plain:
        found = [column for column, name in enumerate(table.names) if is_time_heading(name)]
    else:
        found = table.matching(table.signature.time)
    found = list(filter(table.has_times, found))
    if len(found) > 1:
        raise table.which(f"it has several columns of times. {_NAME_IT}", "time_column", found)
    return found[0] if found else None


def rate_in(title: str) -> float | None:
    """Several rates, as of an accelerometer and the EEG, leave the choice to the user."""
    rates = set()
    for number, kilo in _RATE.findall(title):
        is_grouped = re.fullmatch(r"\d[.,]\d{3}", number)  # as 1,000
        rates.add(float(number.replace(",", ".")) * (1000 if kilo or is_grouped else 1))
    return rates.pop() if len(rates) == 1 and 0 not in rates else None


def rises(values: np.ndarray) -> bool:
    """No EEG does without a pause, and a clock does."""
    steps = np.diff(values[np.isfinite(values)][:1000])
    return bool(len(steps) > 10 and (steps >= 0).all() and (steps > 0).mean() > 0.02)


def count_samples(values: np.ndarray) -> np.ndarray | None:
    """If this is a counter, return each row's number of samples since the first, lost ones too.

    A counter may start again after its highest value, and that of a Cyton with Daisy counts by two.
    """
    rows = np.flatnonzero(np.isfinite(values))
    steps = np.diff(values[rows])
    step = np.median(steps[:1000]) if len(steps) > 10 else 0
    if step not in (1, 2) or 2 * np.sum(steps == step) <= len(values) or (steps % step).any():
        return None
    period = np.ptp(values[rows]) + step
    is_wrapping = period <= 256 or period == 2**16
    steps = steps % period if is_wrapping else np.where(steps < 0, step, steps)
    # A row whose cell is empty is a sample like any other.
    lost = np.zeros(len(values))
    lost[rows[1:]] = (steps / step - np.diff(rows)).clip(0)
    return np.arange(len(values)) + np.cumsum(lost)


def count_by_packet(values: np.ndarray) -> np.ndarray | None:
    """As `count_samples`, for a counter that may also stand in each row of a packet."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    sizes = np.diff(starts, append=len(values))
    size = int(np.median(sizes))
    if not 1 < size <= _LONGEST_PACKET or np.mean(sizes == size) < 0.9:
        return count_samples(values)
    packets = count_samples(values[starts])
    if packets is None:
        return None
    return np.arange(len(values)) + size * np.repeat(packets - np.arange(len(starts)), sizes)


def read_table_clock(
    table: SignalTable,
    time_column: int | None,
    others: dict[int, np.ndarray],
    stated: float | None,
) -> tuple[float, Clock | None]:
    """Return the rate, and the clock if the table has one. `others` are the columns beside the EEG.

    Times say when each sample came. A counter says which samples were lost, and stands in for times
    that are missing or were computed from the row's number.
    """
    in_file = rate_in(table.title)
    rate = stated or in_file
    # Boards number their packets in many ways, so times are the better witness.
    count = count_by_packet if time_column is None else count_samples
    counters = {column: count(values) for column, values in others.items()}
    counts = max((c for c in counters.values() if c is not None), key=np.max, default=np.zeros(1))
    if time_column is None:
        rising = [c for c in others if counters[c] is None and rises(others[c])]
        time_column = _time_by_rate(table, rising, rate)
    stamps = None if time_column is None else _stamps(table, time_column, rate)
    lost = np.diff(counts) - 1

    if rate and lost.any() and (stamps is None or np.ptp(np.diff(stamps)) < 0.5 / rate):
        stamps = counts / rate + (0 if stamps is None else stamps[0])
    if stamps is None:
        if rate is None:
            raise unsettled(
                "it states no rate, and no column of times gives one. Give it in Hz as", "sfreq"
            )
        return rate, None
    if stated is None and lost.any():
        # The times span the lost samples too, unless they were computed from the row's number.
        rates = np.array([counts[-1], len(lost)]) / np.ptp(stamps)
        likely = min(rates, key=lambda rate: abs(usual_rate(rate) / rate - 1))
        is_even = np.ptp(np.diff(stamps)) < 0.5 / likely
        _check_few_lost(lost, in_file, in_file or (likely if is_even else rates[0]))
    clock = read_clock(stamps, in_file, stated)
    gaps = 1 + np.flatnonzero(lost > _SHORTEST_GAP * clock.sfreq)
    warnings = [f"Its counter shows that {lost.sum():,.0f} samples were lost"] if lost.any() else []
    breaks = sorted({*clock.breaks, *gaps.tolist()})
    return clock.sfreq, replace(clock, breaks=breaks, warnings=warnings + clock.warnings)


def _check_few_lost(lost: np.ndarray, in_file: float | None, rate: float) -> None:
    """Losses too short to be breaks stay in the trials, and lower the rate that times give."""
    within_trials = lost[lost <= _SHORTEST_GAP * rate].sum()
    if within_trials > (_MANY_LOST if in_file else _FEW_LOST) * len(lost):
        raise unsettled(
            f"its counter shows that {lost.sum():,.0f} samples were lost, and {len(lost) + 1:,} "
            "are left. To use these, with jumps in the trials, give the amplifier's rate, which "
            "seems to be",
            "sfreq",
            [round(rate)],
        )


def _time_by_rate(table: SignalTable, rising: list[int], rate: float | None) -> int | None:
    """A column of any other name is the clock only if it keeps time with the stated rate."""
    if rate is not None:
        rising = [column for column in rising if _stamps(table, column, rate, 1.25) is not None]
    if len(rising) > 1 or (rising and rate is None):
        text = f"no column has a known name for times, such as `time`. {_NAME_IT}"
        raise table.which(text, "time_column", rising)
    return rising[0] if rising else None


def _stamps(
    table: SignalTable,
    column: int,
    rate: float | None,
    factor: float = 4,
) -> np.ndarray | None:
    """Return a column in seconds, or None if it only counts samples or fits no rate of EEG.

    Times without a unit take the one that gives the stated `rate`, to within `factor`.
    """
    times, (_, unit) = table.times(column), split_time_unit(table.names[column])
    for fraction in table.matching(table.signature.milliseconds):
        times = times + table.numbers(fraction) / 1000
    stamps = times.interpolate(limit_direction="both").to_numpy()
    steps = np.diff(stamps)
    restarts = stamps[1:][steps < 0]
    if len(restarts) > 1 and (restarts < 0).all():
        raise InputError("it holds trials that start before their cue. Save them for `Epoched`.")
    if not len(steps) or not np.isfinite(steps).all():
        return None
    # The longest steps may be gaps, or all that a coarse clock has.
    step = steps[np.abs(steps) <= np.quantile(np.abs(steps), 0.995)].mean() or steps.mean()
    if step <= 0 or (unit is None and np.median(steps) == 1):
        return None

    # Each unit that the times may have, with the rates at which it is believed.
    units: list[tuple[float | None, tuple[float, float]]]
    units = [(1.0 if table.has_dates(column) else unit, _RATES)]
    if rate is not None:
        units += [(seconds, (rate / factor, rate * factor)) for seconds in SECONDS.values()]
    elif unit is None:
        units += [(seconds, _USUAL_RATES) for seconds in (1.0, 1e-3, 1e-6, 1e-9)]
    for seconds, (lowest, highest) in units:
        if seconds and lowest <= 1 / (step * seconds) <= highest:
            return stamps * seconds
    return None
