"""The recording that `train --for` makes a decoder for. Its signal and labels play no part."""

import re
from dataclasses import dataclass
from math import floor
from pathlib import Path

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.channels import names_electrodes, sort_channels
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.decoder.card import Reading
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.study.datasets import Source


@dataclass(frozen=True)
class Target:
    channels: list[str]
    sfreq: float
    epoch: tuple[float, float] | None
    options: ReadOptions
    rename: dict[str, str]

    @classmethod
    def of(cls, path: Path, options: ReadOptions) -> "Target":
        recording = open_recording(path, options)
        with blaming(path):
            if not names_electrodes(recording):
                raise InputError(
                    "its channels are not named as electrodes. List those in the file's order, "
                    "as in --channel-names C3,Cz,C4."
                )
            labels = sort_channels(recording, {}, (), ()).eeg
        good = [name for name, label in labels.items() if label not in recording.raw.info["bads"]]
        places = {name: re.sub(r"-[AM][12]$", "", name) for name in good}  # against an ear
        rename = {labels[name]: place for name, place in places.items() if place != name}
        return cls(
            list(places.values()), recording.raw.info["sfreq"], recording.epoch, options, rename
        )

    def suited(self, source: Source) -> Source:
        """Return the source with a window that the recording's trials hold."""
        settings = source.settings
        if (edge := max(own or 0 for own in settings.edges)) >= self.sfreq / 2:
            raise InputError(
                f"the band reaches {edge:g} Hz, and the recording has {self.sfreq:g} samples a "
                "second. Lower `trials.band`."
            )
        if self.epoch is None:
            return source
        tmin = max(settings.tmin, self.epoch[0])
        tmax = min(settings.tmax or 0, floor(100 * self.epoch[1] + 1e-6) / 100)
        if tmax <= tmin:
            raise InputError("the recording's trials lie outside the study's window. Give --tmin.")
        return source.changed(tmin=tmin, tmax=tmax)

    def reading(self, as_trained: Reading) -> Reading:
        """Keep the markers as a first guess, and nothing else of the training files."""
        return Reading(
            markers=as_trained.markers, offset=0, rename=self.rename, options=self.options
        )
