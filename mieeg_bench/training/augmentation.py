"""The augmentations, and the random choices that they make. docs/augmentation.md defines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.trials import Features
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.training.mirror import mirror_channels, mirror_classes

AUGMENTATIONS = ("segments", "mirror")
N_SEGMENTS = 8


def check_augment(
    names: Sequence[str],
    classes: Sequence[str] | None = None,
    ch_names: Sequence[str] | None = None,
) -> None:
    """Refuse unknown names, and classes or channels that cannot be mirrored."""
    if not isinstance(names, list | tuple):
        raise InputError(f"augment must be a list, such as [segments], not {names!r}.")
    for name in names:
        if name not in AUGMENTATIONS:
            hint = did_you_mean(name, AUGMENTATIONS)
            raise InputError(f'There is no augmentation "{name}". {hint}')
    if "mirror" in names and classes is not None:
        mirror_classes(classes)
    if "mirror" in names and ch_names is not None:
        mirror_channels(ch_names)


def needs_plain_trials(names: Sequence[str], features: Features | None) -> bool:
    """Whether a network's features have no time axis to cut, and so must be computed again."""
    return "segments" in names and not isinstance(features, RegionModes | None)


@dataclass(frozen=True)
class Draw:
    """What happens to some trials, by their positions. They are mirrored first, then joined."""

    y: np.ndarray  # the classes afterwards
    mirrored: np.ndarray
    joined: np.ndarray
    donors: np.ndarray  # (joined, segments)

    def join(self, values: Tensor, time_axis: int = -1) -> None:
        """Replace each segment of the joined trials by its donor's, in place."""
        joined = torch.as_tensor(self.joined, device=values.device)
        donors = torch.as_tensor(self.donors, device=values.device)
        for index, segment in enumerate(values.tensor_split(N_SEGMENTS, time_axis)):
            segment.index_copy_(0, joined, segment.index_select(0, donors[:, index]))


class Augmentation:
    """Some of `AUGMENTATIONS`, for trials with these classes and channels."""

    def __init__(
        self, names: Sequence[str], classes: Sequence[str], ch_names: Sequence[str]
    ) -> None:
        check_augment(names)
        self.mirrors, self.joins = "mirror" in names, "segments" in names
        self.opposite = mirror_classes(classes) if self.mirrors else np.arange(len(classes))
        self.order = mirror_channels(ch_names) if self.mirrors else np.arange(len(ch_names))

    def draw(
        self, y: np.ndarray, probability: float, seed: int, subjects: np.ndarray | None = None
    ) -> Draw:
        """Choose trials and donors. A donor shares the trial's class, and its subject if given."""
        rng = np.random.RandomState(seed)
        mirrored = np.flatnonzero(rng.uniform(size=len(y)) < probability * self.mirrors)
        joined = np.flatnonzero(rng.uniform(size=len(y)) < probability * self.joins)
        y = y.astype(np.int64)
        y[mirrored] = self.opposite[y[mirrored]]
        if len(joined) == 0:
            return Draw(y, mirrored, joined, np.empty((0, N_SEGMENTS), np.int64))
        groups = y
        if subjects is not None:
            groups = y + len(self.opposite) * np.unique(subjects, return_inverse=True)[1]
        return Draw(y, mirrored, joined, _donors(groups, rng)[joined])


def _donors(groups: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return a member of each trial's group for each of its segments.

    braindecode cuts and joins the trials' numbers, one sample a segment. Given the signals, it
    would leave zeros where their length is no multiple of the segments, and know nothing of modes.
    """
    from braindecode.augmentation import SegmentationReconstruction

    numbers = torch.arange(len(groups))[:, None, None].repeat(1, 1, N_SEGMENTS)
    transform = SegmentationReconstruction(1.0, N_SEGMENTS, rng)
    shuffled, their_groups = transform(numbers, torch.from_numpy(groups))
    donors = np.empty((len(groups), N_SEGMENTS), np.int64)
    donors[groups.argsort(kind="stable")] = shuffled[their_groups.argsort(stable=True), 0].numpy()
    return donors
