"""From the numbers in a file to volts."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mieeg_bench.errors import InputError
from mieeg_bench.signal.amplitude import POSSIBLE_EEG, typical_amplitude

VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "nV": 1e-9}
_VOLTAGE = re.compile(  # as `mV`, `microvolts` and `0.1 uV`
    r"(?P<multiple>\d*\.?\d+)? *"
    r"(?:(?P<V>)|(?P<mV>m|milli)|(?P<uV>[uµμ]|mu|micro)|(?P<nV>n|nano))v(?:olts?)?"
)


class UnitError(InputError):
    """The cause of a wrong scale. Its cure differs between a study and `predict`."""


def in_volts(text: str) -> float | None:
    """Return the size of a unit as files and people spell it, or None if it is no voltage."""
    found = _VOLTAGE.fullmatch(text.strip().lower())
    if found is None:
        return None
    return float(found["multiple"] or 1) * VOLTS[str(found.lastgroup)] or None


def parse_unit(unit: object) -> float:
    """Return the volts of a unit's name, or of a number of microvolts."""
    with suppress(ValueError):
        volts = in_volts(str(unit)) or 1e-6 * float(str(unit))
        if 0 < volts < math.inf:
            return volts
    raise InputError(
        f"{unit!r} is no unit. Give V, mV, uV or nV, or the microvolts that a 1 in the file "
        "stands for."
    )


def unit_name(volts: float) -> str:
    """Return `uV` for 1e-6, and `0.1 uV` for 1e-7."""
    names = (name for name, size in VOLTS.items() if math.isclose(size, volts))
    return next(names, f"{1e6 * volts:.6g} uV")


def unit_advice(path: str | Path) -> str:
    """Return how a study states the unit of this file."""
    return (
        "State the unit of its numbers among the dataset's parameters, such as `unit: uV` for all "
        f'files or `unit: {{"{Path(path).name}": uV}}` for this one.'
    )


def to_volts(
    signals: np.ndarray,
    sfreq: float,
    scales: Sequence[tuple[float, float | None]],
    unit: float | None,
) -> str | None:
    """Rescale (channels, times) in place, and return the unit if it had to be guessed.

    `scales` has the volts that a 1 in the file stands for in each channel: as they were read, and
    as the file states them, if it does. `unit` overrules the file.
    """
    applied, volts = np.array(scales, float).T
    guess = None
    # Volts are what MNE assumes of any array, so they may be microvolts that nobody converted.
    for doubted, names in ((np.isnan(volts), VOLTS), (volts == 1, ["uV"])):
        if unit or not doubted.any():
            continue
        size = typical_amplitude(signals[doubted] / applied[doubted, None], sfreq)
        for name in names:
            if _is_usual(VOLTS[name] * size):
                volts[doubted], guess = VOLTS[name], name
        if np.isnan(size):  # they are flat in any unit
            volts[doubted] = VOLTS["uV"]
        elif np.isnan(volts[doubted]).any():
            raise UnitError(
                f"it states no unit, and its values of about {size:.2g} are usual EEG in none."
            )
    signals *= ((unit or volts) / applied)[:, None]
    return guess


def check_possible(signals: np.ndarray, sfreq: float, is_stated: bool = False) -> None:
    """Refuse (channels, times) in volts whose size no EEG has.

    A unit that the user stated is believed if it suits any channel. The others are then broken.
    """
    size, (least, most) = 1e6 * typical_amplitude(signals, sfreq), POSSIBLE_EEG
    channel_sizes = (typical_amplitude(channel[None], sfreq) for channel in signals)
    if size > most and is_stated and any(map(_is_usual, channel_sizes)):
        return
    if size < least or size > most:
        raise UnitError(
            f"its signal is about {size:,.4g} µV, and EEG lies between {least:g} and {most:g} µV, "
            "so its unit must be wrong."
        )


def _is_usual(volts: float) -> bool:
    """This is narrower than what is possible, so that like files get one unit."""
    return 1e-6 <= volts <= 200e-6
