"""The markers and channels that some files hold, and the study's lines that fit none of them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import filterfalse

from mieeg_bench.datasets.recordings.channels import Channels, clean_label
from mieeg_bench.datasets.recordings.markers import Markers, list_markers, matches
from mieeg_bench.datasets.recordings.reading import BREAK, Recording
from mieeg_bench.datasets.recordings.table_clocks import is_time_heading
from mieeg_bench.errors import did_you_mean


class Contents:
    """What some files were found to hold."""

    def __init__(self) -> None:
        self.markers = Counter[str]()  # the most that one file has of each
        self.labels, self.left_out = set[str](), set[str]()
        self.unit_fault = ""

    def add(self, recording: Recording, channels: Channels, markers: Markers) -> None:
        """Take in a file."""
        for found in markers.values():
            self.markers |= Counter({marker: len(times) for marker, times in found.items()})
        labels = recording.raw.ch_names
        self.labels.update(labels, map(clean_label, labels), channels.eeg)
        self.left_out.update(channels.left_out)

    def has(self, key: str) -> bool:
        """Tell whether a key of `events` stands for any marker."""
        return any(matches(key, marker) for marker in self.markers)

    def listed(self) -> str:
        """Return the markers in words, and where else the cues could be."""
        text = list_markers(set(self.markers) - {BREAK})
        labels = sorted(filterfalse(is_time_heading, self.left_out))
        if labels:
            text += f" If {' or '.join(labels)} holds them, name it as `marker_column`."
        if not self.markers:
            text += " If each file is one trial, put {label} where its class stands in `files`."
        return text

    def lack(self, keys: Iterable[str], channels: Mapping[str, Iterable[str]]) -> str | None:
        """Return the refusal of a marker, or of a setting's channel, that no file has."""
        for key in keys:
            if not self.has(key):
                return f'events: no file has the marker "{key}". {self.listed()}'
        for setting, labels in channels.items():
            for label in labels:
                if label not in self.labels:
                    cure = did_you_mean(label, sorted(self.labels))
                    return f'{setting}: no file has the channel "{label}". {cure}'
        return None
