"""Which channels MFMSRNet looks at together: hemispheres and local windows."""

from collections.abc import Sequence

from mieeg_bench.core.electrodes import electrodes_of
from mieeg_bench.errors import InputError
from mieeg_bench.signal.regions import REGIONS, region_of


def hemisphere_order(ch_names: Sequence[str]) -> list[int]:
    """Return the indices that sort channels left, midline, right, each by region front to back."""
    electrodes = list(electrodes_of(ch_names, "MFMSRNet"))
    ranks = {region: rank for rank, region in enumerate(REGIONS)}

    def key(index: int) -> tuple[int, int, int, float, str]:
        site = electrodes[index]
        return site.side, ranks[region_of(site)], site.place, site.offset, site.name

    return sorted(range(len(ch_names)), key=key)


def hemisphere_blocks(ch_names: Sequence[str]) -> list[list[int]]:
    """Return equally long lists of channel indices: left, right, and the two crossed halves.

    The crossed halves are left front with right back, and right front with left back. Mirror-image
    channels take the same position in their blocks, so that the blocks can share weights. Other
    lateral channels are paired in order. What is left, the midline above all, ends every block.
    Equal blocks are listed once.
    """
    electrodes = list(electrodes_of(ch_names, "MFMSRNet"))
    order = hemisphere_order(ch_names)
    left = [index for index in order if electrodes[index].side < 0]
    right = {electrodes[index]: index for index in order if electrodes[index].side > 0}
    partner = {i: right.pop(electrodes[i].mirror) for i in left if electrodes[i].mirror in right}
    partner |= dict(zip([i for i in left if i not in partner], right.values(), strict=False))

    lefts = sorted((i for i in left if i in partner), key=lambda i: electrodes[i].place)
    rights = [partner[index] for index in lefts]
    common = [index for index in order if index not in lefts + rights]
    half = len(lefts) // 2
    blocks = lefts, rights, lefts[:half] + rights[half:], rights[:half] + lefts[half:]
    return [[*block, *common] for block in dict.fromkeys(map(tuple, blocks))]


def local_windows(n_chans: int, size: int, step: int) -> list[list[int]]:
    """Return windows of consecutive indices. The last one ends at the last channel."""
    if not 2 <= size <= n_chans:
        raise InputError(f"window_size is {size}. Give 2 to {n_chans}, the number of channels.")
    if not 1 <= step <= size:
        raise InputError(f"window_step is {step}. Give 1 to {size}, so that no channel is skipped.")
    starts = [*range(0, n_chans - size, step), n_chans - size]
    return [list(range(start, start + size)) for start in starts]
