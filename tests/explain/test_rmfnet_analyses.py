from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.explain.fractals import components, fractal_measures
from mieeg_bench.explain.rmfnet import (
    analyses,
    draw_sample,
    fractals_by_class,
    mode_spectra,
    region_attention,
)
from mieeg_bench.explain.saved_models import SavedFold, explained_pipelines
from mieeg_bench.report.figures import house_style
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.store import RunFolder
from mieeg_bench.training import NetworkClassifier

CHANNELS = ("Fz", "C3", "Cz", "C4", "Pz")


def gaussian_noise(hurst, n, seed=0):
    """Exact fractional Gaussian noise, by circulant embedding of its covariance."""
    k = np.arange(n + 1.0)
    covariance = ((k + 1) ** (2 * hurst) - 2 * k ** (2 * hurst) + abs(k - 1) ** (2 * hurst)) / 2
    spectrum = np.fft.rfft(np.r_[covariance, covariance[-2:0:-1]]).real
    white = np.random.default_rng(seed).normal(size=2 * n)
    return np.fft.irfft(np.sqrt(spectrum) * np.fft.rfft(white))[:n]


def tones(*hertz):
    return np.sin(2 * np.pi * np.outer(hertz, np.arange(500) / 250))


def untrained(x, names=CHANNELS, **switches):
    """One fold of an untrained network, with four trials of alternating classes to a subject."""
    torch.manual_seed(0)
    info = TrialInfo(names, 250, x.shape[-1])
    network = NetworkClassifier("RMFNet", switches, device="cpu").assemble(info, np.arange(2))
    rows = np.arange(len(x))
    table = pd.DataFrame({"subject": rows // 4, "label": np.array(["a", "b"])[rows % 2]})
    fit = SavedFold([network], Trials(x, info), table, rows % 2)
    return SimpleNamespace(title="Test", fits=lambda: iter([fit]), module=network.module_)


def noise(n_trials=4, n_chans=5, n_times=125):
    return np.random.default_rng(0).normal(size=(n_trials, n_chans, n_times))


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.7, 0.9])
def test_the_hurst_exponent_of_fractional_gaussian_noise_is_recovered(hurst):
    found = [fractal_measures(gaussian_noise(hurst, 1000, seed))["hurst"] for seed in range(30)]
    assert np.mean(found) == pytest.approx(hurst, abs=0.04)


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.8])
def test_fractional_brownian_motion_has_dimension_two_minus_hurst(hurst):
    found = fractal_measures(gaussian_noise(hurst, 8192).cumsum())["fractal_dimension"]
    assert found == pytest.approx(2 - hurst, abs=0.04)


def test_the_dimension_is_antropys():
    # Computed with antropy.higuchi_fd 0.2.3, which takes seconds to import.
    found = [fractal_measures(gaussian_noise(0.7, n).cumsum()) for n in (64, 257)]
    assert [each["fractal_dimension"] for each in found] == pytest.approx(
        [1.204742674, 1.301346232], abs=1e-8
    )


def test_a_line_a_weierstrass_curve_and_white_noise_have_their_known_dimensions():
    t, k = np.linspace(0, 1, 8192), np.arange(40)[:, None]
    weierstrass = (1.5 ** (-0.5 * k) * np.cos(2 * np.pi * 1.5**k * t)).sum(axis=0)
    signals = t, weierstrass, gaussian_noise(0.5, 8192)
    found = [fractal_measures(x)["fractal_dimension"] for x in signals]
    assert found == pytest.approx([1, 1.5, 2], abs=0.04)


def test_a_binomial_cascade_has_its_known_width_and_plain_noise_has_nearly_none():
    ones = np.bitwise_count(np.arange(2**14)).astype(float)
    cascade = 0.75**ones * 0.25 ** (14 - ones)
    assert fractal_measures(cascade)["mfdfa_width"] == pytest.approx(np.log2(3), abs=0.15)
    assert fractal_measures(gaussian_noise(0.5, 2**14))["mfdfa_width"] < 0.15


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 99), st.integers(-7, 7), st.integers(125, 600))
def test_measures_do_not_depend_on_units_or_offset(seed, exponent, n):
    x = gaussian_noise(0.7, n, seed)
    assert fractal_measures((x + 3) * 10.0**exponent) == pytest.approx(fractal_measures(x))


def test_a_flat_signal_has_no_measures():
    assert np.isnan(list(fractal_measures(np.ones(200)).values())).all()


def test_every_decomposition_puts_the_slow_tone_first_even_in_volts():
    slow, fast = 1e-6 * tones(6, 90)
    region = np.array([slow - fast, slow + fast])
    for method, parts in components(region, 1, RegionModes(n_modes=2)).items():
        assert np.corrcoef(parts[0], slow)[0, 1] > 0.9, method
        assert np.corrcoef(parts[1], fast)[0, 1] > 0.9, method


def test_centre_frequencies_and_spectral_peaks_are_the_planted_tones_in_hertz():
    x = tones(10, 40).sum(axis=0) + 0.01 * noise(n_times=500)
    sample = draw_sample(untrained(x, n_modes=2))
    table = mode_spectra(sample, sample.modes).table
    peaks = table.loc[table.groupby(["region", "mode"])["percent_per_hz"].idxmax()]
    assert peaks["hz"].tolist() == [10, 40] * 3
    assert peaks["centre_hz"].tolist() == pytest.approx([10, 40] * 3, abs=0.5)


def test_a_weight_planted_in_one_region_is_reported_for_that_region():
    explained = untrained(noise())
    motor = next(branch for branch in explained.module.branches if branch.name == "motor")
    motor.mode_fusion.adaptive_fusion[2].bias.data = torch.tensor([-20.0, 20.0])
    table = region_attention(draw_sample(explained)).table
    shares = table[table["weight"] == "share of modes"].groupby("region")["value"].mean()
    assert shares[shares > 0.99].index.tolist() == ["motor"]


def test_the_class_test_finds_a_planted_hurst_exponent_at_its_channel_only():
    x = noise(40, n_times=500)
    x[1::2, CHANNELS.index("C4")] = [gaussian_noise(0.9, 500, seed) for seed in range(20)]
    table = fractals_by_class(draw_sample(untrained(x, mvmd=False))).table
    hurst = table[table["measure"] == "hurst"].set_index("channel")
    assert hurst.loc["C4", "p_holm"] < 0.05 < hurst.loc["C3", "p_holm"]
    assert hurst.loc["C4", "difference"] == pytest.approx(-0.4, abs=0.1)
    assert set(hurst["n_subjects"]) == {10}


@pytest.mark.parametrize(
    ("names", "switches", "first"),
    [
        (CHANNELS, {"mvmd": False}, ["region-attention"]),
        (CHANNELS, {"mvmd": False, "cross_region": False}, []),
        (
            ("E1", "E2"),
            {"regions": "single", "n_modes": 1},
            ["mode-spectra", "mode-weights", "mode-tsne", "fractals-by-method"],
        ),
    ],
)
def test_a_variant_gets_only_the_analyses_of_its_parts(names, switches, first):
    found = analyses(untrained(noise(n_chans=len(names)), names, **switches))
    assert [analysis.name for analysis in found] == [*first, "fractals-by-class"]


def test_a_saved_run_gives_all_decompositions_and_mode_weights_that_sum_to_one():
    run = RunFolder(Path(__file__).parents[1] / "store" / "format-1").read()
    explained = next(e for e in explained_pipelines(run) if e.network == "RMFNet")
    with house_style():
        tables = {analysis.name: analysis.table for analysis in analyses(explained)}
    assert len(tables) == 5  # C3, Cz and C4 are one region, so there is no map
    sums = tables["mode-weights"].groupby(["region", "seconds"])["weight"].sum()
    np.testing.assert_allclose(sums, 1, atol=1e-5)
    methods = set(tables["fractals-by-method"]["method"])
    assert methods == {"Whole signal", "DWT", "EMD", "VMD", "MVMD"}
