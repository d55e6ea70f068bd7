"""Each disturbance does to the signal what the manual says."""

import numpy as np
import pytest
from scipy.signal import periodogram

from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.preprocessing.disturbances import Disturbance, shift_matrix

NAMES = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz".split()  # noqa: SIM905
INFO = TrialInfo(tuple(NAMES), 100.0, 200)
X = np.random.default_rng(0).normal(0, 7, (30, 22, 200)).astype(np.float32)


def disturbed(kind, amount, draw=0, subject=1, band=(8, 30)):
    return Disturbance(kind, amount, draw, band)(X, INFO, subject)


def lost(n, **keys):
    changed = disturbed("lost_channels", n, **keys)
    is_flat = ~changed.any(axis=(0, 2))
    np.testing.assert_array_equal(changed[:, ~is_flat], X[:, ~is_flat])
    return set(np.flatnonzero(is_flat))


def test_lost_electrodes_are_nested_and_differ_by_draw_and_person():
    assert len(lost(2)) == 2 and len(lost(5)) == 5 and lost(2) < lost(5)
    assert lost(5, draw=1) != lost(5) != lost(5, subject=2)
    is_changed = (disturbed("interpolated_channels", 5) != X).any(axis=(0, 2))
    assert set(np.flatnonzero(is_changed)) == lost(5)


@pytest.mark.parametrize("band", [(8, 30), (None, 30), (8, None), (None, None)])
def test_noise_has_its_size_and_lies_within_the_band(band):
    noise = disturbed("noise", 0.5, band=band) - X
    assert noise.std() == pytest.approx(3.5, rel=0.02)
    hertz, power = periodogram(noise, 100)
    is_outside = (hertz < (band[0] or 0)) | (hertz > (band[1] or 50))
    assert power[..., is_outside].sum() < 1e-6 * power.sum()
    assert np.abs(np.corrcoef(np.hstack(noise)) - np.eye(22)).max() < 0.1


@pytest.mark.parametrize(("direction", "neighbour"), [(0, "C2"), (np.pi / 2, "FCz")])
def test_a_shift_by_one_place_gives_cz_the_signal_of_its_neighbour(direction, neighbour):
    places = np.array([channel["loc"][:3] for channel in standard_info(NAMES)["chs"]])
    rng, (cz, other) = np.random.default_rng(0), map(NAMES.index, ["Cz", neighbour])
    rays = places[:, None] - rng.normal([0, 0.01, 0.07], 0.01, (50, 3))
    dipoles = (rays * rng.normal(size=(50, 3))).sum(-1) / np.linalg.norm(rays, axis=-1) ** 3
    centimetres = 100 * np.linalg.norm(places[cz] - places[other])
    shifted = shift_matrix(NAMES, centimetres, direction) @ dipoles
    error, without = (np.linalg.norm(x[cz] - dipoles[other]) for x in (shifted, dipoles))
    assert error < 0.25 * without


def test_no_shift_changes_nothing():
    np.testing.assert_allclose(shift_matrix(NAMES, 0, 1), np.eye(22), atol=1e-9)
