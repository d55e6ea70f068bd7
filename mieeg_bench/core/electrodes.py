"""Where an electrode lies, read from its 10-20, 10-10 or 10-05 name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mieeg_bench.errors import InputError

# Front to back. Rows that share a place differ only in the name of their lateral end.
_ROWS_BY_PLACE = (
    "N", "NFp", "Fp", "AFp", "AF", "AFF", "F", "FFC FFT", "FC FT", "FCC FTT", "C T A", "CCP TTP",
    "CP TP M", "CPP TPP", "P", "PPO", "PO", "POO", "O", "OI", "I CB",
)  # fmt: skip
_PLACES = {row: place for place, rows in enumerate(_ROWS_BY_PLACE) for row in rows.split()}
_ROWS = {row.upper(): row for row in _PLACES}
_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_NAME = re.compile(r"([A-Z]+?)(?:Z|(10|[1-9])(H?))")


@dataclass(frozen=True)
class Electrode:
    """A standard position. `number` is 0 on the midline, odd on the left and even on the right."""

    row: str
    number: int
    half: bool = False

    @property
    def name(self) -> str:
        """The standard spelling, such as FCz or C3h."""
        return f"{self.row}{self.number or 'z'}{'h' if self.half else ''}"

    @property
    def side(self) -> int:
        """-1 on the left, 0 on the midline, 1 on the right."""
        return 0 if self.number == 0 else -1 if self.number % 2 else 1

    @property
    def offset(self) -> float:
        """Steps from the midline: 1 for C1 and C2, 1.5 for C3h, 2 for C3 and C4."""
        return (self.number + 1) // 2 - self.half / 2

    @property
    def place(self) -> int:
        """The row's rank from front to back."""
        return _PLACES[self.row]

    @property
    def mirror(self) -> "Electrode":
        """The same place on the other side. One on the midline is its own."""
        return Electrode(self.row, self.number - self.side, self.half)


def parse_electrode(name: str) -> Electrode | None:
    """Return the position of a standard name in any letter case, and None for other names."""
    upper = name.upper()
    match = _NAME.fullmatch(_OLD_NAMES.get(upper, upper))
    if match is None or match[1] not in _ROWS:
        return None
    return Electrode(_ROWS[match[1]], int(match[2] or 0), bool(match[3]))


def electrode_key(name: str) -> str:
    """Return what all spellings of one electrode share."""
    site = parse_electrode(name)
    return site.name if site else name


def is_lettered(ch_names: Sequence[str]) -> bool:
    """Tell whether a cap is numbered A1 to A32, B1 and on. Its C3 is not over the motor cortex."""
    return any(re.fullmatch(r"A([3-9]|[1-3]\d)|[BD]\d+", name) for name in ch_names)


def canonical_order(ch_names: Sequence[str]) -> list[int]:
    """Return the indices that sort channels front to back and left to right, other names last."""

    def key(index: int) -> tuple[float, float, str]:
        name = ch_names[index]
        electrode = parse_electrode(name)
        if electrode is None:
            return len(_ROWS_BY_PLACE), 0, name
        return electrode.place, electrode.side * electrode.offset, name

    return sorted(range(len(ch_names)), key=key)


def electrodes_of(ch_names: Sequence[str], user: str, cure: str = "") -> dict[Electrode, str]:
    """Return each name by its position, or tell why `user` cannot place one."""
    names: dict[Electrode, str] = {}
    for name in ch_names:
        site = parse_electrode(name)
        if site is None:
            raise InputError(
                f'{user} cannot place channel "{name}". Rename it to its 10-20, 10-10 or 10-05 '
                f'position, as in `rename: {{"{name}": C3}}` in the dataset\'s entry, or leave it '
                f"out{cure}."
            )
        if site in names:
            raise InputError(f'"{names[site]}" and "{name}" are the same position. Leave one out.')
        names[site] = name
    return names


def standard_info(ch_names: Sequence[str], sfreq: float = 1.0) -> Any:
    """Return MNE's description of EEG channels, with a position for each standard name."""
    return _placed(tuple(ch_names), sfreq).copy()


@lru_cache
def _placed(ch_names: tuple[str, ...], sfreq: float) -> Any:
    """MNE reads and transforms all 10-05 positions each time."""
    import mne

    info = mne.create_info(list(ch_names), sfreq, "eeg")
    return info.set_montage("colin27_1005", match_case=False, on_missing="ignore", verbose="error")
