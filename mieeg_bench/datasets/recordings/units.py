"""From the numbers in a file to volts."""

import math
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from numbers import Real
from pathlib import Path

import numpy as np

from mieeg_bench.errors import InputError
from mieeg_bench.signal.amplitude import POSSIBLE_EEG, typical_amplitude

VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "nV": 1e-9}
_USUAL_EEG = (1.0, 200.0)  # µV. Narrower than what is possible, so that like files get one unit


class UnitError(InputError):
    """The cause of a wrong scale. Its cure differs between a study and `predict`."""


def in_volts(text: str) -> float | None:
    """Return the size of a unit as files and people spell it, or None if it is no voltage."""
    plain = text.strip().lower().replace("µ", "u").replace("μ", "u").replace("muv", "uv")
    if multiple := re.fullmatch(r"(\d*\.?\d+) ?(\D+)", plain):  # as `0.1 uV`
        return float(multiple[1]) * (in_volts(multiple[2]) or 0) or None
    for word, letter in (
        ("volts", "v"),
        ("volt", "v"),
        ("micro", "u"),
        ("milli", "m"),
        ("nano", "n"),
    ):
        plain = plain.replace(word, letter)
    return {name.lower(): volts for name, volts in VOLTS.items()}.get(plain)


def parse_unit(unit: object) -> float:
    """Return the volts of a unit's name, or of a number of microvolts."""
    volts = in_volts(unit) if isinstance(unit, str) else None
    if volts is None and isinstance(unit, str | Real) and not isinstance(unit, bool):
        try:
            volts = 1e-6 * float(unit)
        except ValueError:
            volts = None
    if volts is None or not 0 < volts < math.inf:
        raise InputError(
            f"{unit!r} is no unit. Give V, mV, uV or nV, or the microvolts that a 1 in the file "
            "stands for."
        )
    return volts


def units_by_file(unit: object, files: Mapping[Path, str]) -> dict[Path, float]:
    """Return the volts that a dataset's `unit` gives each file. `files` has their subjects."""
    if unit is None:
        return {}
    units: dict[Path, float] = {}
    for key, value in unit.items() if isinstance(unit, Mapping) else [("*", unit)]:
        own = files_called(key, files)
        if not own:
            raise InputError(
                f'unit: "{key}" is neither a subject nor the name of a file. Correct it.'
            )
        units |= dict.fromkeys(own, parse_unit(value))
    return units


def files_called(key: object, files: Mapping[Path, str]) -> list[Path]:
    """Return the files of a subject, or with a name or the end of a path."""
    name = str(key).replace("\\", "/")
    return [
        path
        for path, subject in files.items()
        if name.lstrip("0") == subject.lstrip("0")
        or f"/{path.as_posix()}".endswith(f"/{name}")
        or fnmatch(f"/{path.as_posix()}", f"*/{name}")
    ]


def unit_name(volts: float) -> str:
    """Return `uV` for 1e-6, and `0.1 uV` for 1e-7."""
    names = [name for name, size in VOLTS.items() if math.isclose(size, volts)]
    return names[0] if names else f"{1e6 * volts:.6g} uV"


def unit_advice(path: str | Path) -> str:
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
    applied, stated = np.array(scales, float).T
    right, guess = (unit, None) if unit else _guessed(signals / applied[:, None], sfreq, stated)
    signals *= (right / applied)[:, None]
    return guess


def check_possible(signals: np.ndarray, sfreq: float, is_stated: bool = False) -> None:
    """Refuse (channels, times) in volts whose size no EEG has.

    A unit that the user stated is believed if it suits any channel. The others are then broken.
    """
    size, (least, most) = 1e6 * typical_amplitude(signals, sfreq), POSSIBLE_EEG
    if size > most and is_stated:
        sizes = [1e6 * typical_amplitude(channel[None], sfreq) for channel in signals]
        if any(_USUAL_EEG[0] <= own <= _USUAL_EEG[1] for own in sizes):
            return
    if size < least or size > most:
        raise UnitError(
            f"its signal is about {size:,.4g} µV, and EEG lies between {least:g} and {most:g} µV, "
            "so its unit must be wrong."
        )


def _guessed(
    numbers: np.ndarray, sfreq: float, stated: np.ndarray
) -> tuple[np.ndarray, str | None]:
    scales, guess = stated.copy(), None
    # Volts are what MNE assumes of any array, so they may be microvolts that nobody converted.
    for doubted, units in ((np.isnan(scales), list(VOLTS)), (scales == 1, ["uV"])):
        if doubted.any():
            size = typical_amplitude(numbers[doubted], sfreq)
            for unit in units:
                if _USUAL_EEG[0] <= 1e6 * VOLTS[unit] * size <= _USUAL_EEG[1]:
                    scales[doubted], guess = VOLTS[unit], unit
            if np.isnan(size):  # they are flat in any unit
                scales[doubted] = VOLTS["uV"]
            elif np.isnan(scales[doubted]).any():
                raise UnitError(
                    f"it states no unit, and its values of about {size:.2g} are usual EEG in none."
                )
    return scales, guess
