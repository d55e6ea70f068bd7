"""Numbers and lists of names as they are printed."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

import pandas as pd

from mieeg_bench.stats.metrics import Measure

Key = TypeVar("Key")
Value = TypeVar("Value")


def number(value: float, decimals: int, sign: str = "") -> str:
    """Return a number with a proper minus, or a dash for NaN. `sign` may be "+"."""
    if math.isnan(value):
        return "–"
    return f"{value:{sign}z.{decimals}f}".replace("-", "−").replace("inf", "∞")


def score(value: float, measure: Measure, sign: str = "") -> str:
    """Return a stored number as its measure is printed, without the unit."""
    return number(measure.factor * value, measure.decimals, sign)


def with_unit(value: float, measure: Measure) -> str:
    """Return a score for a sentence."""
    return score(value, measure) + (" %" if measure.percent else "")


def gain(value: float, measure: Measure) -> str:
    """Return a difference for a sentence."""
    return score(value, measure, "+") + (" points" if measure.percent else "")


def with_interval(value: float, low: float, high: float, measure: Measure, sign: str = "") -> str:
    """Return a score and its interval's ends, unless they are unknown or round to the same."""
    text, start, end = score(value, measure, sign), score(low, measure), score(high, measure)
    return text if start == end else f"{text} [{start}, {end}]"


def mean_cell(row: pd.Series, name: str, measure: Measure, sign: str = "") -> str:
    """Return `with_interval` for the columns that `mean_over_subjects` gave this `name`."""
    return with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"], measure, sign)


def p_value(p: float) -> str:
    """Return a p-value, with a further digit where rounding would hide its side of 0.05."""
    return "<0.001" if p < 0.001 else number(p, 4 if 0.0495 <= p < 0.0505 else 3)


def p_clause(p: float) -> str:
    """Return a p-value for a sentence."""
    return f"p = {p_value(p)}".replace("= <", "< ")


def count(n: int, noun: str) -> str:
    """Return a number with its noun, in the singular or the plural."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    """Return "a, b and c"."""
    names = list(names)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def grouped(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """Return each key's values, both in the order given."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def naming(names: Iterable[str], sentence: str, plural: str = "") -> list[str]:
    """Return the sentence with the names in place of its {}, or no sentence if there are none.

    `plural` is its form for several names, where that differs.
    """
    names = list(names)
    if plural and len(names) > 1:
        sentence = plural
    return [sentence.replace("{}", listed(names), 1)] if names else []
