import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.errors import InputError
from mieeg_bench.signal.regions import REGIONS, assign_regions, region_of

MONTAGE = mne.channels.make_standard_montage("colin27_1005")
TABLE_2A = {
    "frontal": "Fz FCz",
    "adjacent": "FC3 FC1 FC2 FC4 C5 C6",
    "motor": "C3 C1 Cz C2 C4",
    "parietal": "CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz",
}


def named(ch_names, regions=None):
    assigned = assign_regions(ch_names, regions)
    return [(region, " ".join(ch_names[i] for i in rows)) for region, rows in assigned.items()]


def test_the_rule_gives_the_papers_regions_on_2a():
    assert named(sorted(" ".join(TABLE_2A.values()).split())) == list(TABLE_2A.items())


def test_every_10_05_electrode_is_in_exactly_one_region():
    assigned = assign_regions(MONTAGE.ch_names)
    assert tuple(assigned) == REGIONS
    assert sorted(np.concatenate(list(assigned.values()))) == list(range(len(MONTAGE.ch_names)))


def test_regions_lie_where_their_names_say():
    xyz = np.array(list(MONTAGE.get_positions()["ch_pos"].values()))
    assigned = assign_regions(MONTAGE.ch_names)
    temporal = xyz[assigned.pop("temporal")]
    assert np.all(np.diff([xyz[rows, 1].mean() for rows in assigned.values()]) < 0)
    assert np.abs(temporal[:, 0]).min() > np.abs(xyz[assigned["motor"], 0]).max() - 0.005


def test_mirrored_electrodes_share_a_region():
    electrodes = [parse_electrode(name) for name in MONTAGE.ch_names]
    assert [region_of(e) for e in electrodes] == [region_of(e.mirror) for e in electrodes]


@given(
    st.lists(st.sampled_from(MONTAGE.ch_names), unique=True, max_size=40).map(
        lambda names: sorted({*names, "C3", "C4", "Cz"})
    ),
    st.sampled_from([None, "single", "physionet-paper", {"b": ["Cz", "C3"], "a": ["C4", "Cz"]}]),
    st.randoms(),
)
def test_regions_do_not_depend_on_channel_order(ch_names, regions, random):
    assert named(random.sample(ch_names, len(ch_names)), regions) == named(ch_names, regions)


def test_the_physionet_preset_overlaps_and_skips_absent_electrodes():
    assert named(["CZ", "C1", "P7", "T9"], "physionet-paper") == [
        ("motor", "CZ"),
        ("temporal", "T9 P7"),
        ("parietal", "P7"),
        ("peripheral", "T9"),
    ]


def test_own_regions_take_any_names_in_any_order():
    regions = {"right": ["E2", "c4"], "left": ["E1"]}
    assert named(["E1", "E2", "C4", "E3"], regions) == [("left", "E1"), ("right", "C4 E2")]


@pytest.mark.parametrize(
    ("ch_names", "regions", "message"),
    [
        (["C3", "E7"], None, '"E7".*by hand'),
        (["C3"], "singel", 'Did you mean "single"'),
        (["C3"], {"left": ["C33"]}, 'Did you mean "C3"'),
        (["C3"], {"left": "C3"}, "list of channel names"),
        (["C3"], {"left": []}, "list of channel names"),
        (["C1"], "physionet-paper", "none of the channels"),
        (["C3", "C3"], None, "distinct"),
    ],
)
def test_bad_regions_are_refused_with_the_cause(ch_names, regions, message):
    with pytest.raises(InputError, match=message):
        assign_regions(ch_names, regions)
