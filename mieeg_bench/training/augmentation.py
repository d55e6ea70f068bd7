"""The augmentations, and the random choices that they make. docs/training.md defines them.

Joining RMF-Net's trials joins their modes too, with no new decomposition. Matrix features are
computed from the joined signal in every batch, which slows the training.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.electrodes import electrodes_of
from mieeg_bench.core.trials import Features
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.signal.region_modes import RegionModes

AUGMENTATIONS = ("segments", "mirror")
N_SEGMENTS = 8
_EMPTY = 1e-7  # of the largest variance, as in the direction that an average reference removes

_OPPOSITE = {
    "left": "right", "Left": "Right", "LEFT": "RIGHT",
    "right": "left", "Right": "Left", "RIGHT": "LEFT",
}  # fmt: skip
_SIDE = re.compile("|".join(_OPPOSITE))
_SIDE_AS_WORD = re.compile("(?<![a-z])(left|right)|Left|Right|(?<![A-Z])(LEFT|RIGHT)")  # no upright
# A number or an initial may stand for a side, and a wrong guess would mislabel half the trials.
_UNCLEAR = re.compile(r"\d|(?<![a-z])[lr][hf]?(?![a-z])", re.IGNORECASE)
_OR_DROP = "or remove `mirror`"


def check_augment(names: Sequence[str]) -> None:
    """Refuse what is no list of `AUGMENTATIONS`."""
    if not isinstance(names, list | tuple):
        raise InputError(f"augment must be a list, such as [segments], not {names!r}.")
    for name in names:
        if name not in AUGMENTATIONS:
            hint = did_you_mean(name, AUGMENTATIONS)
            raise InputError(f'There is no augmentation "{name}". {hint}')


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
        """`join` values that are on the CPU."""
        join(values, torch.from_numpy(self.joined), torch.from_numpy(self.donors), time_axis)


def join(values: Tensor, joined: Tensor, donors: Tensor, time_axis: int = -1) -> None:
    """Replace each segment of the joined trials by its donor's, in place."""
    if values.is_cpu:  # where copying whole runs of samples is three times as fast
        for index, segment in enumerate(values.tensor_split(N_SEGMENTS, time_axis)):
            segment.index_copy_(0, joined, segment.index_select(0, donors[:, index]))
        return
    values = values.movedim(time_axis, -1)
    by_sample = donors.index_select(1, _segment_numbers(values.shape[-1], values.device))
    sources = by_sample.expand(*values.shape[1:-1], -1, -1).movedim(-2, 0)
    values.index_copy_(0, joined, values.gather(0, sources))


@cache
def _segment_numbers(n_times: int, device: torch.device) -> Tensor:
    lengths = [len(segment) for segment in np.array_split(range(n_times), N_SEGMENTS)]
    return torch.as_tensor(np.repeat(range(N_SEGMENTS), lengths), device=device)


class Augmentation:
    """Some of `AUGMENTATIONS`, for trials with these classes and channels.

    It refuses classes and channels that cannot be mirrored.
    """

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
        mirrored = np.flatnonzero((rng.uniform(size=len(y)) < probability) & self.mirrors)
        joined = np.flatnonzero((rng.uniform(size=len(y)) < probability) & self.joins)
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


def mirror_channels(ch_names: Sequence[str]) -> np.ndarray:
    """Return the position of each channel's mirror image."""
    from braindecode.augmentation import ChannelsSymmetry

    names = electrodes_of(ch_names, "`mirror`", f", {_OR_DROP}")
    if alone := [site for site in names if site.mirror not in names]:
        raise InputError(
            f"`mirror` needs {', '.join(site.mirror.name for site in alone)} opposite "
            f"{', '.join(names[site] for site in alone)}. List channels in pairs in "
            f"`trials.channels`, {_OR_DROP}."
        )
    if not any(site.side for site in names):
        raise InputError(f"`mirror` finds only midline channels. Add C3 and C4, {_OR_DROP}.")
    # In one spelling, since braindecode would leave FP1 beside Fp2, or T3 beside T8, in place.
    return np.array(ChannelsSymmetry(1.0, [site.name for site in names]).permutation)


def mirror_classes(classes: Sequence[str]) -> np.ndarray:
    """Return the position of each class's opposite, or its own if it has no side."""
    names = list(classes)
    return np.array([names.index(_opposite(name, names)) for name in names])


def _opposite(name: str, names: list[str]) -> str:
    swapped = _SIDE.sub(lambda side: _OPPOSITE[side[0]], name)
    if swapped != name and swapped in names:
        return swapped
    if _SIDE_AS_WORD.search(name):
        raise InputError(
            f'`mirror` turns "{name}" into "{swapped}", which is not among the classes '
            f"({', '.join(names)}). Add that class, {_OR_DROP}."
        )
    if _UNCLEAR.search(name):
        raise InputError(
            f'`mirror` cannot tell whether class "{name}" has a side. Name the classes in words '
            f"such as left_hand, right_hand and feet, {_OR_DROP}."
        )
    return name


def draw_jitter(
    n_trials: int, n_times: int, time_shift: float, sign_flip: bool
) -> tuple[Tensor, Tensor]:
    """Return the sample with which each trial is to start, and its sign, which half may change.

    `time_shift` is the largest roll, as a share of the trial.
    """
    most = round(time_shift * n_times)
    shifts = torch.randint(-most, most + 1, (n_trials,))
    flipped = (torch.rand(n_trials) < 0.5) & sign_flip
    return -shifts % n_times, torch.where(flipped, -1, 1)


def jitter(signals: Tensor, starts: Tensor, signs: Tensor) -> None:
    """Roll each of (trials, channels, times) to its start and give it its sign, in place."""
    if signals.is_cpu:  # where copying whole runs of samples is twice as fast
        for trial, start, sign in zip(signals, starts.tolist(), signs.tolist(), strict=True):
            torch.mul(trial.roll(-start, -1), sign, out=trial)
        return
    samples = _rolls(signals.shape[-1], signals.device).index_select(0, starts)
    rolled = signals.gather(2, samples[:, None].expand_as(signals))
    torch.mul(rolled, signs[:, None, None], out=signals)


@cache
def _rolls(n_times: int, device: torch.device) -> Tensor:
    """Row i numbers the samples of a trial that is rolled to start with sample i."""
    return torch.arange(n_times, device=device).repeat(2).unfold(0, n_times, 1)


class ChannelMixing:
    """Mixes trials' channels at random, alike in every spatial direction of these `signals`.

    With their covariance R², a trial is multiplied by I + s R G R⁻¹ / √C, and regains its size.
    G is standard normal, and C is the rank of R. Without R, the strong signal that neighbouring
    electrodes share would drown their weak differences.
    """

    def __init__(self, signals: Tensor) -> None:
        samples = signals.cpu().double().transpose(0, 1).flatten(1)
        variances, directions = torch.linalg.eigh(torch.atleast_2d(samples.cov()))
        is_filled = variances > _EMPTY * variances.max()
        sizes, directions = variances[is_filled].sqrt(), directions[:, is_filled]
        self._colour = (directions * sizes).to(signals)
        self._whiten = (directions / sizes).T.to(signals)

    def draw(self, n_trials: int, strength: float) -> Tensor:
        """Return s G / √C for each trial, with a new G and s = `strength`."""
        rank = len(self._whiten)
        return strength * torch.randn(n_trials, rank, rank) / rank**0.5

    def __call__(self, signals: Tensor, noise: Tensor) -> None:
        """Mix each of (trials, channels, times) in place, with the `noise` from `draw`."""
        mixed = signals + self._colour @ noise.to(signals) @ self._whiten @ signals
        before, after = (x.norm(dim=(1, 2), keepdim=True) for x in (signals, mixed))
        torch.mul(mixed, before / after.clamp_min(1e-30), out=signals)
