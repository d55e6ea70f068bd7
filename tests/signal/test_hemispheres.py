import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.errors import InputError
from mieeg_bench.signal.hemispheres import hemisphere_blocks, hemisphere_order, local_windows

SITES = [f"{row}{end}" for row in ("F", "FC", "C", "CP", "P") for end in "z123456"] + ["T7", "T8"]


def named_blocks(text):
    names = text.split()
    return [" ".join(names[index] for index in block) for block in hemisphere_blocks(names)]


def test_order_is_left_midline_right_and_front_to_back():
    names = ["O2", "Pz", "C3", "F4", "Fz", "O1", "C4", "F3"]
    assert " ".join(names[index] for index in hemisphere_order(names)) == "F3 C3 O1 Fz Pz F4 C4 O2"


def test_blocks_are_the_hemispheres_and_the_crossed_halves():
    assert named_blocks("P4 F3 Cz F4 P3") == ["F3 P3 Cz", "F4 P4 Cz", "F3 P4 Cz", "F4 P3 Cz"]


def test_equal_blocks_are_listed_once():
    assert named_blocks("C3 Cz C4") == ["C3 Cz", "C4 Cz"]
    assert named_blocks("C3 F3 Cz") == ["F3 C3 Cz"]


def test_mirror_images_are_paired_first_and_the_rest_in_order():
    assert named_blocks("F3 C3 P3 C4 FC4")[:2] == ["F3 C3 P3", "FC4 C4 P3"]


@given(st.lists(st.sampled_from(SITES), min_size=2, unique=True))
def test_blocks_cover_any_montage_in_one_size_whatever_its_order(names):
    blocks = hemisphere_blocks(names)
    assert {index for block in blocks for index in block} == set(range(len(names)))
    assert all(len(set(block)) == len(block) == len(blocks[0]) for block in blocks)
    assert named_blocks(" ".join(names)) == named_blocks(" ".join(sorted(names)))


def test_the_last_window_ends_at_the_last_channel():
    assert local_windows(6, 3, 2) == [[0, 1, 2], [2, 3, 4], [3, 4, 5]]
    assert local_windows(5, 3, 2) == [[0, 1, 2], [2, 3, 4]]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["C3", "EEG 7"], 'cannot place channel "EEG 7"'), (["T3", "T7"], "same position")],
)
def test_unknown_and_repeated_positions_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        hemisphere_order(names)
