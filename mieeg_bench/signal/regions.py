"""Group channels into brain regions, by their names."""

from collections.abc import Mapping, Sequence

from mieeg_bench.core.electrodes import Electrode, canonical_order, parse_electrode
from mieeg_bench.errors import InputError, did_you_mean

# None for the rule in `region_of`, the name of a preset, or region name -> channel names.
Regions = str | Mapping[str, Sequence[str]] | None

REGIONS = ("frontal", "adjacent", "motor", "temporal", "parietal", "occipital")
PRESETS = ("single", "physionet-paper")

_ROWS_BY_REGION = {
    "frontal": "N NFp Fp AFp AF AFF F FFC",
    "adjacent": "FC",
    "motor": "FCC C CCP",
    "temporal": "FFT FT FTT T TTP TP TPP A M",
    "parietal": "CP CPP P PPO PO",
    "occipital": "POO O OI I CB",
}
_REGION_BY_ROW = {row: name for name, rows in _ROWS_BY_REGION.items() for row in rows.split()}
_HAND_AREA_OFFSET = 2  # C3 and C4

# Section 2.2.1 of the RMF-Net paper. The lists overlap and leave some electrodes out.
_PHYSIONET_PAPER = {
    "frontal": "Fp1 Fpz Fp2 AF3 AF4 F7 F3 Fz F4 F8 FCz",
    "adjacent": "FC3 C3 CP3 FC4 C4 CP4",
    "motor": "Cz CPz",
    "temporal": "FT7 T7 TP7 P7 FT8 T8 TP8 P8 T9 TP9 T10 TP10",
    "parietal": "CP1 CP2 P7 P3 Pz P4 P8 PO3 POz PO4 CP5 CP6 P5 P6 PO7 PO8",
    "occipital": "PO9 O1 Oz O2 PO10 Iz",
    "peripheral": "TP9 TP10 T9 T10 FT9 FT10",
}
_BY_HAND = 'Give regions by hand, as in regions={"left": ["C3", "C1"], "right": ["C2", "C4"]}'


def region_of(electrode: Electrode) -> str:
    """Return the one of `REGIONS` that an electrode lies over."""
    region = _REGION_BY_ROW[electrode.row]
    if region == "adjacent" and electrode.side == 0:
        return "frontal"
    if region == "motor" and electrode.offset > _HAND_AREA_OFFSET:
        return "adjacent"
    return region


def assign_regions(ch_names: Sequence[str], regions: Regions = None) -> dict[str, list[int]]:
    """Return each region's indices into `ch_names`, with no empty region.

    Neither the order of regions nor that of a region's channels depends on the order of `ch_names`.
    Regions given as a mapping may overlap or leave channels out, and come back sorted by name.

    By default each 10-20, 10-10 or 10-05 name falls in exactly one region:

        frontal     rows N to FFC, and FCz
        adjacent    the rest of row FC; rows FCC, C and CCP beyond C3 and C4
        motor       rows FCC, C and CCP, out to C3 and C4
        temporal    rows FFT to TPP, ears and mastoids
        parietal    rows CP to PO
        occipital   rows POO to I, and CB

    "single" is one region of all channels, whatever their names. "physionet-paper" is the RMF-Net
    paper's seven lists for PhysioNet, without the electrodes that the trials lack.
    """
    names = list(ch_names)
    if not names or len(set(names)) < len(names):
        raise InputError(f"Regions need one or more channels with distinct names, got {names}.")
    members = _members(names, regions)
    order = canonical_order(names)
    assigned = {
        region: [index for index in order if names[index] in channels]
        for region, channels in members.items()
        if channels
    }
    if not assigned:
        raise InputError(f"regions={regions!r} holds none of the channels {names}. {_BY_HAND}.")
    return assigned


def _members(names: list[str], regions: Regions) -> dict[str, set[str]]:
    """Return the names of each region's channels. A region may be empty."""
    if regions is None:
        return _by_rule(names)
    if isinstance(regions, Mapping):
        return {region: _by_hand(names, region, regions[region]) for region in sorted(regions)}
    if regions == "single":
        return {"all": set(names)}
    if regions == "physionet-paper":
        return {
            region: {name for name in names if _standard(name) in channels.split()}
            for region, channels in _PHYSIONET_PAPER.items()
        }
    raise InputError(f"regions={regions!r} is no preset. {did_you_mean(regions, PRESETS)}")


def _by_rule(names: list[str]) -> dict[str, set[str]]:
    members: dict[str, set[str]] = {region: set() for region in REGIONS}
    for name in names:
        electrode = parse_electrode(name)
        if electrode is None:
            raise InputError(
                f'Channel "{name}" has no 10-20, 10-10 or 10-05 name, so its region is unknown. '
                f"Name it in the dataset's entry, as in `rename: {{{name!r}: C3}}`. "
                f'{_BY_HAND}, or use regions="single".'
            )
        members[region_of(electrode)].add(name)
    return members


def _by_hand(names: list[str], region: str, channels: Sequence[str]) -> set[str]:
    if isinstance(channels, str) or not channels:
        raise InputError(f'Region "{region}" needs a list of channel names, got {channels!r}.')
    present = {_standard(name) for name in names}
    for channel in channels:
        if _standard(channel) not in present:
            raise InputError(
                f'Region "{region}" names channel "{channel}", which the trials lack. '
                + did_you_mean(channel, names)
            )
    wanted = {_standard(channel) for channel in channels}
    return {name for name in names if _standard(name) in wanted}


def _standard(name: str) -> str:
    """Spell "CZ" as "Cz" and "T3" as "T7", and leave other names as they are."""
    electrode = parse_electrode(str(name))
    return str(name) if electrode is None else electrode.name
