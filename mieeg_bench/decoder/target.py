"""The recording that `train --for` makes a decoder for. Its signal and labels play no part."""

import re
from pathlib import Path

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets import Recordings
from mieeg_bench.datasets.recordings.channels import names_electrodes, sort_channels
from mieeg_bench.datasets.recordings.epochs import round_down
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.datasets.recordings.markers import find_markers, matches
from mieeg_bench.decoder.card import Reading
from mieeg_bench.decoder.provenance import reading_of
from mieeg_bench.decoder.recordings import reader_in
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.study.datasets import Source


class Target:
    """What that recording offers: its good `channels`, its rate, its markers, and its trials' span.

    `unit` is in volts, and `offset` the seconds from a marker to its cue, if the user stated them.
    """

    def __init__(
        self, path: Path, options: ReadOptions, unit: float | None, offset: float | None
    ) -> None:
        recording = open_recording(path, options, reader=reader_in(options))
        with blaming(path):
            if not names_electrodes(recording):
                raise InputError(
                    "its channels are not named as electrodes. List those in the file's order, "
                    "as in --channel-names C3,Cz,C4."
                )
            channels = sort_channels(recording, {}, (), ())
            markers = find_markers(recording, channels.triggers)
        info, labels = recording.raw.info, channels.eeg
        good = [name for name, label in labels.items() if label not in info["bads"]]
        places = {name: re.sub(r"-[AM][12]$", "", name) for name in good}  # against an ear
        self.channels = list(places.values())
        self.rename = {labels[name]: place for name, place in places.items() if place != name}
        self.sfreq, self.epoch = info["sfreq"], recording.epoch
        self.markers = set().union(*markers.values())
        self.options = options.model_copy(update={"events_file": None})
        self.unit, self.offset = unit, offset

    def suited(self, source: Source) -> Source:
        """Return the source with a window that the recording's trials hold."""
        settings = source.settings
        edge = settings.highest_edge
        if edge >= self.sfreq / 2:
            raise InputError(
                f"the band reaches {edge:g} Hz, and the recording has {self.sfreq:g} samples a "
                "second. Lower `trials.band`."
            )
        if self.epoch is None:
            return source
        tmin = max(settings.tmin, self.epoch[0])
        tmax = min(settings.tmax or 0, round_down(self.epoch[1]))
        if tmax <= tmin:
            raise InputError("the recording's trials lie outside the study's window. Give --tmin.")
        return source.changed(tmin=tmin, tmax=tmax)

    def reading(self, source: Source) -> Reading:
        """Keep the training files' markers and the time from them to the cue, and nothing else."""
        trained = reading_of(source)
        return Reading(
            markers=trained.markers,
            offset=self._offset(trained, source),
            rename=self.rename,
            unit=self.unit,
            options=self.options,
            has_own_codes=trained.has_own_codes,
        )

    def _offset(self, trained: Reading, source: Source) -> float:
        if self.offset is not None:
            return self.offset
        if self.epoch is not None:  # cut trials count from their cue
            return 0
        if isinstance(source.dataset, Recordings) or not trained.offset:
            return trained.offset
        # A public dataset's timing says nothing about another lab's markers.
        keys = [key for keys in trained.markers.values() for key in keys]
        if any(matches(key, marker) for key in keys for marker in self.markers):
            raise InputError(
                f"your recording has markers of {source.code}, whose cue comes {trained.offset:g} "
                f"s after them. Give `--offset {trained.offset:g}` if yours does too, or "
                "`--offset 0` if they mark the cue itself."
            )
        return 0
