"""What becomes of channels and classes when left and right change places."""

import re
from collections.abc import Sequence

import numpy as np

from mieeg_bench.core.electrodes import electrodes_of
from mieeg_bench.errors import InputError

_OPPOSITE = {
    "left": "right", "Left": "Right", "LEFT": "RIGHT",
    "right": "left", "Right": "Left", "RIGHT": "LEFT",
}  # fmt: skip
_SIDE = re.compile("|".join(_OPPOSITE))
_SIDE_AS_WORD = re.compile("(?<![a-z])(left|right)|Left|Right|(?<![A-Z])(LEFT|RIGHT)")  # no upright
# A number or an initial may stand for a side, and a wrong guess would mislabel half the trials.
_UNCLEAR = re.compile(r"\d|(?<![a-z])[lr][hf]?(?![a-z])", re.IGNORECASE)
_OR_DROP = "or remove `mirror`"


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
