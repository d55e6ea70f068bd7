"""The arrays of a .mat or .npz file, and which of them is what.

An array is taken if the study names it, or if it alone has a known name in full. Only the signal
may also be known by its shape, if no other array has such a shape.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat

from mieeg_bench.core.read_options import ReadOptions, unsettled
from mieeg_bench.datasets.recordings.reading import Cues, distinct, marker_text
from mieeg_bench.errors import InputError, UnsettledError, did_you_mean

NO_LABEL = "unlabelled"  # the marker of a cue whose label is withheld, as in a competition's test

# Letter case and underscores do not count.
_KNOWN_NAMES = {
    "labels": "y|labels?|classlabels?|class(es)?|targets?|trialinfo",
    "markers": "mrk|markers?|trig|triggers?|stim|events?|y|labels?",
    "positions": "pos|positions?|samples?|latency|onsets?",
    "codes": "y|labels?|class|types?|codes?|values?|desc",
    "class_names": "classnames?|classes",
    "sfreq": "sfreq|fs|srate|fsample|samp(le|ling)?(rate|freq(uency)?)",
    "channel_names": "(ch|chan|channel)(names|labels)|channels|clab|electrodes",
    "unit": "units?",
    "tmin": "tmin",
    "times": "t|times?",
}
_FEWEST_SAMPLES = 100  # of a continuous signal


def is_called(name: str, *roles: str) -> bool:
    """Tell whether the last part of a name such as `eeg.s_rate` is a known name of such a role."""
    last = field_of(name).replace("_", "")
    return any(re.fullmatch(_KNOWN_NAMES[role], last, re.IGNORECASE) for role in roles)


def field_of(name: str) -> str:
    """Return `rate` for `eeg.rate`, and for `rate`."""
    return name.rpartition(".")[2]


def struct_of(name: str) -> str:
    """Return `eeg` for `eeg.rate`, and "" for `rate`."""
    return name.rpartition(".")[0]


def at_cues(onsets: np.ndarray, markers: Sequence[Sequence[str]]) -> Cues:
    """Return the onset and text of each marker, of which a cue may have several."""
    return [(at, text) for at, texts in zip(onsets, markers, strict=True) for text in texts]


class Arrays(dict[str, np.ndarray]):
    """A file's arrays by name, without their axes of length 1. A field is `struct.field`.

    `first_sample` is the number that the file's positions give it.
    """

    def __init__(self, content: Mapping[str, Any], first_sample: int = 0) -> None:
        self.first_sample = first_sample
        self.unusable: dict[str, str] = {}  # why, by name
        for name, value in content.items():
            if not name.startswith("__"):  # the header of a .mat file
                self._add(name, value)

    @classmethod
    def load(cls, path: Path) -> "Arrays":
        """Read a .mat or .npz file, but no pickle."""
        if path.suffix.lower() == ".mat":
            return cls(read_mat(path), first_sample=1)
        arrays = cls({})
        with np.load(path, allow_pickle=False) as file:
            for name in file:
                try:
                    arrays._add(name, file[name])
                except ValueError:
                    arrays.unusable[name] = (
                        "is pickled, and loading a pickle can run code. Save it as numbers or "
                        "text, as `.astype(str)` does for labels."
                    )
        return arrays

    def _add(self, name: str, value: Any) -> None:
        is_record = isinstance(value, np.ndarray) and value.dtype.names
        if is_record or isinstance(value, Mapping):
            for key in value.dtype.names if is_record else value:
                self._add(f"{name}.{key}", value[key])
            return
        try:
            array = np.asarray(value)
        except ValueError:  # its parts have unequal shapes
            shapes = sorted({getattr(part, "shape", ()) for part in value})
            if all(len(shape) == 2 for shape in shapes):
                self.unusable[name] = (
                    f"holds trials of unequal shapes, from {shapes[0]} to {shapes[-1]}. "
                    "Cut them to one length."
                )
            return
        self[name] = array if array.ndim == 3 else array.squeeze()

    def signal(self, stated: str | None) -> str:
        """Return the name of the trials, which have three axes, or else of a continuous signal."""
        shapes = {name: array.shape for name, array in self.items() if array.dtype.kind in "fiu"}
        trials = [name for name, shape in shapes.items() if len(shape) == 3]
        matrices = [
            name
            for name, shape in shapes.items()
            if len(shape) == 2 and max(shape) >= _FEWEST_SAMPLES
        ]
        if stated is None and not trials and self.unusable:
            name, fault = next(iter(self.unusable.items()))
            raise InputError(f'"{name}" {fault} Or name another as `data`.')
        others = [name for name in matrices if not is_called(name, "labels", "markers", "times")]
        fitting = trials + matrices if stated else trials or others or matrices
        return self.choose("data", stated, fitting, "the EEG, as trials or as one recording")

    def choose(self, setting: str, stated: str | None, fitting: Sequence[str], what: str) -> str:
        """Return the name that the study states as `setting`, or the only one that fits."""
        if stated in fitting or (stated is None and len(fitting) == 1):
            return stated or fitting[0]
        if stated in self.unusable:
            raise InputError(f'"{stated}" {self.unusable[stated]}')
        if stated and not any(f"{name}.".startswith(f"{stated}.") for name in self):
            cure = did_you_mean(stated, self)
            raise InputError(f'{setting}: it has no array "{stated}". {cure}')
        cause = f'"{stated}" does not hold' if stated else f"{len(fitting) or 'no'} arrays could be"
        raise self.unsettled(f"{cause} {what}.", setting, fitting)

    def unsettled(self, cause: str, setting: str, candidates: Sequence[str]) -> UnsettledError:
        """Return a refusal that lists the file's arrays, and the lines that name a candidate."""
        held = ", ".join(f"{name} {array.shape}" for name, array in self.items())
        text = f"{cause} It has {held or 'nothing':.400}. Name the right one as"
        if candidates:
            text += f" `{setting}`:"
        return unsettled(text, setting, candidates)

    def known(self, role: str, beside: str) -> list[str]:
        """Return the arrays with a known name: those in the struct of `beside`, if it has any."""
        for name in self.unusable:
            if role in ("labels", "markers") and is_called(name, role):
                raise InputError(f'"{name}" {self.unusable[name]}')
        names = [name for name in self if is_called(name, role)]
        if role != "channel_names":
            names = [name for name in names if not self._names_channels(name)]
        # Another struct with such an array is another recording, as `train` is to `test`.
        twin = field_of(beside)
        near = [name for name in names if struct_of(name) == struct_of(beside)]
        return near or [name for name in names if f"{struct_of(name)}.{twin}" not in self]

    def stated(self, role: str, beside: str) -> Any:
        """Return the value of the arrays with a known name, if they agree."""
        values = [self[name].tolist() for name in self.known(role, beside)]
        return values[0] if values and all(value == values[0] for value in values) else None

    def rate(self, signal: str, options: ReadOptions) -> float:
        """Return the rate that the study or the file states."""
        sfreq = options.sfreq or self.stated("sfreq", signal)
        if not isinstance(sfreq, int | float) or not sfreq > 0:
            rates = self.known("sfreq", signal)
            cause = f"{', '.join(rates)} give no single rate" if rates else "it states no rate"
            raise unsettled(f"{cause}. Give it in Hz as", "sfreq")
        return float(sfreq)

    def channel_names(self, signal: str) -> list[str] | None:
        """Return the names of the channels, if the file has one list of them."""
        names = [*self.known("channel_names", signal), *filter(self._names_channels, self)]
        names = [name for name in names if self[name].ndim == 1]
        near = [name for name in names if struct_of(name) == struct_of(signal)] or names
        lists = {tuple(map(marker_text, self[name])) for name in near}
        return distinct(lists.pop()) if len(lists) == 1 else None

    def _names_channels(self, name: str) -> bool:
        """FieldTrip's `label` and EEGLAB's `chanlocs.labels` do: no text is there twice."""
        array = self[name]
        is_text = array.dtype.kind == "U" and array.ndim == 1
        fewest = 2 if name.endswith(".label") else 3
        return is_text and is_called(name, "labels") and fewest <= len(set(array)) == len(array)

    def markers(
        self, name: str, count: int, column: str | None
    ) -> tuple[list[list[str]], list[str]]:
        """Return the markers of each of `count` cues, and a warning if they are not plain to read.

        A matrix gives the `column` with this name or number. Or it holds flags, and each flag that
        is set is a marker with its name and number, as `left/1`.
        """
        table = self[name]
        table = (
            table.reshape(count, -1) if table.shape[:1] == (count,) else table.reshape(-1, count).T
        )
        numbers = [str(number) for number in range(1, table.shape[1] + 1)]
        headings = self._headings(name, len(numbers))
        if column is not None:
            options = headings + numbers
            if column not in options:
                cure = did_you_mean(column, options)
                raise InputError(f'label_column: "{name}" has no column "{column}". {cure}')
            table = table[:, [options.index(column) % len(numbers)]]
        if table.shape[1] == 1:
            labels = map(marker_text, table[:, 0])
            return [[NO_LABEL if label in ("nan", "") else label] for label in labels], []
        flags = table == 1
        are_flags = (flags | (table == 0) | (table != table)).all()  # NaN withholds a label
        if not are_flags or not (headings or flags.sum(1).max() == 1):
            kinds = [len(set(map(marker_text, cells))) for cells in table.T]
            raise unsettled(
                f'"{name}" has {len(kinds)} columns. Name the one with the labels, from 1:',
                "label_column",
                [number for number, n in enumerate(kinds, start=1) if 1 < n <= count / 2],
            )
        texts = np.array([f"{h}/{n}" for h, n in zip(headings, numbers, strict=False)] or numbers)
        warnings = [] if headings else [f'A label is the number, from 1, of its flag in "{name}"']
        return [texts[row].tolist() or [NO_LABEL] for row in flags], warnings

    def _headings(self, name: str, count: int) -> list[str]:
        """Return the names of a matrix's columns, as `attributename` has those of `attribute`."""
        spellings = [name + ending for ending in ("name", "names", "_names", "Names")]
        for other in spellings + self.known("class_names", name):
            if other in self and self[other].dtype.kind == "U" and self[other].shape == (count,):
                return list(map(marker_text, self[other]))
        return []
