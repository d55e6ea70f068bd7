"""Numbers as they are printed."""

import math

from mieeg_bench.report.scores import in_percent


def number(value: float, decimals: int, sign: str = "") -> str:
    if math.isnan(value):
        return "–"
    return f"{value:{sign}z.{decimals}f}".replace("-", "−").replace("inf", "∞")


def score(value: float, metric: str, sign: str = "") -> str:
    return number(100 * value, 1, sign) if in_percent(metric) else number(value, 3, sign)


def with_unit(value: float, metric: str) -> str:
    return score(value, metric) + " %" * in_percent(metric)


def with_interval(value: float, low: float, high: float, metric: str, sign: str = "") -> str:
    return score(value, metric, sign) + bounds(score(low, metric), score(high, metric))


def bounds(low: str, high: str) -> str:
    """Return an interval's printed ends, unless they are unknown or round to the same."""
    return "" if low == high else f" [{low}, {high}]"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 4 if 0.0495 <= p < 0.0505 else 3)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
