"""The EEG channels of a dataset that another's code reads, under the names that a study uses."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

import mne
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mieeg_bench.core.electrodes import is_lettered, parse_electrode
from mieeg_bench.datasets.head import MONTAGE, unit
from mieeg_bench.datasets.recordings.channels import clean_label, note_channels, sort_channels
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Cap:
    """`rename`, `exclude` and `include` as `Recordings` takes them, by the loader's labels."""

    rename: Mapping[str, str] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    stated: tuple[str, ...] = ()  # the labels that the study names, which must exist

    def changed(
        self, rename: Mapping[str, str], exclude: Collection[str], include: Collection[str]
    ) -> "Cap":
        """Add a study's lines, which call a channel by its name in results, or else its label."""
        labels = {name: label for label, name in self.rename.items()}
        renamed = {labels.get(old, old): clean_label(new) for old, new in rename.items()}
        labels |= {name: label for label, name in renamed.items()}
        excluded = tuple(labels.get(name, name) for name in exclude)
        included = tuple(labels.get(name, name) for name in include)
        return Cap({**self.rename, **renamed}, excluded, included, (*renamed, *excluded, *included))

    def apply(self, raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
        """Rename in place, and drop what is typed as EEG and is none. The notes name that."""
        known = {*raw.ch_names, *map(clean_label, raw.ch_names)}
        for label in self.stated:
            # A subject with another cap may have the electrode under its new name already.
            if label not in known and self.rename.get(label) not in known:
                raise InputError(
                    f'`rename`, `exclude` or `include` names "{label}", which is no channel. '
                    + did_you_mean(label, raw.ch_names)
                )
        channels = sort_channels(Recording.of(raw), self.rename, self.exclude, self.include)
        typed = [raw.ch_names[index] for index in mne.pick_types(raw.info, eeg=True, exclude=())]
        others = [label for label in typed if label not in channels.eeg.values()]
        channels.left_out[:] = [
            label for label in others if not {label, clean_label(label)} & {*self.exclude}
        ]
        note_channels(raw, channels)
        raw.drop_channels(others)
        raw.set_channel_types(dict.fromkeys(channels.eeg.values(), "eeg"), on_unit_change="ignore")
        # Other channels keep the loader's spelling, which studies and saved decoders use.
        names = {label: name for name, label in channels.eeg.items() if name != clean_label(label)}
        if names:
            raw.rename_channels(names, verbose="error")
            if not is_lettered(raw.ch_names):
                raw.set_montage(MONTAGE, match_case=False, on_missing="ignore", verbose="error")
        return raw


@cache
def nearest_names(montage: str) -> dict[str, str]:
    """Return a 10-05 name for each electrode of one of MNE's numbered caps, each name once.

    On the caps of `moabb.yml`, the two positions lie a median of 4–5° apart, and 24° at most.
    """
    numbered = {label: at for label, at in _directions(montage).items() if label[-1].isdigit()}
    standard = _directions(MONTAGE)
    sites = [
        site
        for name, site in zip(standard, map(parse_electrode, standard), strict=True)
        if site and site.name == name and site.row not in ("A", "M")  # those are the ears
    ]
    # Averaged with their mirror images, so that opposite electrodes get opposite names.
    places = [unit(standard[site.name] + standard[site.mirror.name] * [-1, 1, 1]) for site in sites]
    points = np.array([*numbered.values()])
    costs = cdist(points, places, "sqeuclidean")
    costs += np.sign(points[:, :1].round(2)) != [site.side for site in sites]
    _, nearest = linear_sum_assignment(costs)
    return {label: sites[index].name for label, index in zip(numbered, nearest, strict=True)}


def _directions(montage: str) -> dict[str, np.ndarray]:
    """Return the unit vectors from the centre of the sphere that fits the electrodes best."""
    places = mne.channels.make_standard_montage(montage).get_positions()["ch_pos"]
    points = np.array([*places.values()])
    terms = np.column_stack([2 * points, np.ones(len(points))])
    centre = np.linalg.lstsq(terms, (points**2).sum(1))[0][:3]
    return dict(zip(places, unit(points - centre), strict=True))
