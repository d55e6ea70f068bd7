"""The programs whose files are recognised, and what their formats say about each column.

To add a program, add a row to `SIGNATURES`. Any other format comes in through `reader`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from mieeg_bench.datasets.recordings.text_tables import TextTable
from mieeg_bench.errors import InputError

_UNIX_TIMES = (1e9, 4e9)  # seconds, from 2001 to 2096
_BRAINFLOW_BOARDS = {15: 4, 24: 8, 32: 16}  # EEG channels by columns: Ganglion, Cyton and Daisy


@dataclass(frozen=True)
class Signature:
    """How to recognise a format, and where it keeps what.

    `requires` to `marker_times` are patterns for a whole heading, in lower case and without spaces
    and punctuation.
    """

    name: str
    requires: tuple[str, ...]  # a file of this format has them all
    signal: str
    markers: str
    time: str = "timestamp"
    milliseconds: str = ""  # a column to add to a time in whole seconds
    marker_times: str = ""  # if given, a cell may join several markers with colons
    unit: str = "uV"
    headings: Callable[[TextTable], list[str]] = lambda _: []  # for a file that has no header


# Of any other table. Its columns are judged by their content too.
PLAIN = Signature(
    "",
    (),
    signal=".*",
    markers=r"(marker|trigger|event|label|annotation|cue|class|stim(ulus|ulation)?|sti)s?"
    r"(\d+|code|id|value|channel|type|name|label|in)?"
    r"|condition|direction|target|task|trialtype|status|trig|trg|ttl",
    unit="",
)


@dataclass(frozen=True)
class SignalTable(TextTable):
    """A table of signal, and the format that it was recognised as."""

    signature: Signature = PLAIN

    @property
    def is_plain(self) -> bool:
        """Whether no program's format says what the columns are."""
        return self.signature is PLAIN


def _openbci_headings(table: TextTable) -> list[str]:
    """Up to version 4: a counter, the channels, three accelerometers, and one or two clocks."""
    width = len(table.names)
    if "openbci" not in table.title.lower() or any(table.names):
        return []
    stated = re.search(r"Number of channels\W*(\d+)", table.title, re.IGNORECASE)
    count = int(stated[1]) if stated else max(n for n in (4, 8, 16) if n == 4 or n + 4 <= width)
    names = _board_headings(count, width)
    for column in range(count + 1, width):
        if table.has_dates(column):
            names[column] = "Timestamp"
            break
    return names


def _brainflow_headings(table: TextTable) -> list[str]:
    """A counter of packets, the channels, the board's other inputs, Unix time and a marker."""
    width = len(table.names)
    if any(table.names) or width not in _BRAINFLOW_BOARDS:
        return []
    is_counter = table.as_numbers(0).dropna().isin(range(256)).all()
    if not is_counter or not _UNIX_TIMES[0] < table.as_numbers(width - 2).median() < _UNIX_TIMES[1]:
        return []
    return [*_board_headings(_BRAINFLOW_BOARDS[width], width - 2), "Timestamp", "Marker"]


def _board_headings(n_channels: int, width: int) -> list[str]:
    names = ["Sample Index", *(f"EXG Channel {number}" for number in range(n_channels))]
    return (names + [""] * width)[:width]


def _emotiv_headings(table: TextTable) -> list[str]:
    """TestBench and early versions of EmotivPRO list them in the title's cell `labels:`."""
    found = re.search(r"\btitle:.*\blabels:([^,;\t\"\n]+)", table.title, re.IGNORECASE)
    names = found[1].split() if found else []
    if names and len(names) != len(table.names):
        raise InputError(
            f"its title lists {len(names)} labels, and it has {len(table.names)} columns. "
            "Replace the title by a header with a heading for each column."
        )
    return names


SIGNATURES = (
    Signature(
        "OpenBCI",
        ("exgchannel0",),
        signal=r"exgchannel\d+",
        markers="marker(channel)?",
        headings=_openbci_headings,
    ),
    Signature(
        "BrainFlow",
        ("exgchannel0", "timestamp", "marker"),
        signal=r"exgchannel\d+",
        markers="marker",
        headings=_brainflow_headings,
    ),
    Signature(
        "Emotiv",
        ("(eeg)?counter", "(eeg)?interpolated"),
        signal=r"(eeg)?(fp|af|f|fc|ft|c|t|cp|tp|p|po|o)(\d+|z)",
        markers="markers?|markervalueint|(eeg)?markerhardware",
        time="timestamps?",
        milliseconds="timestampms",
        headings=_emotiv_headings,
    ),
    Signature(
        "Mind Monitor",
        ("timestamp", r"raw[a-z]+\d+", "elements|headbandon"),
        signal=r"raw[a-z]+(\d+|z)",
        markers="elements",
    ),
    Signature(
        "OpenViBE",
        (r"time\d+hz", "eventid", "eventdate"),
        signal=r"(?!(time\d+hz|epoch|event(id|date|duration))$).*",
        markers="eventid",
        time=r"time\d+hz",
        marker_times="eventdate",
        unit="",
    ),
)


def recognise(table: TextTable) -> SignalTable:
    """Return the table with its format, and with the headings that this format implies."""
    plain = SignalTable(**vars(table))
    for signature in SIGNATURES:
        names = signature.headings(table)
        if names:
            return replace(plain, names=names, n_headed=len(names), signature=signature)
    fitting = (
        signature for signature in SIGNATURES if all(map(table.matching, signature.requires))
    )
    return replace(plain, signature=next(fitting, PLAIN))
