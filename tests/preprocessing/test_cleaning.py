import numpy as np
import pandas as pd
import pytest

from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.run import preview_study
from tests.studies import benchmark_of, fit_only, write_study

TINY = {"n_subjects": 2, "n_sessions": 1, "n_runs": 1, "n_trials": 6}
DATASETS = [{"name": "Simulated", "parameters": TINY}]


def load(subject=1, channels=None, fmax=40, **cleaning):
    paradigm = ImageryTrials(fmax=fmax, channels=channels, cleaning=cleaning)
    return paradigm.get_data(Simulated(**TINY), [subject])[0]


def channel(trials, name):
    return np.asarray(trials)[:, trials.info.ch_names.index(name)]


@pytest.fixture
def spoil(monkeypatch):
    """Make `change(raw)` happen to subject 1's recordings."""
    record = Simulated._record

    def install(change):
        def spoilt(self, brain, key):
            raw = record(self, brain, key)
            if key[0] == 1:
                change(raw)
            return raw

        monkeypatch.setattr(Simulated, "_record", spoilt)

    return install


def fill(name, value):
    return lambda raw: raw.apply_function(lambda x: np.full_like(x, value), picks=[name])


def test_the_average_reference_is_over_all_channels_even_if_few_are_taken():
    plain = load()
    expected = channel(plain, "C3") - np.asarray(plain).mean(1)
    found = channel(load(channels=["C3", "C4"], reference="average"), "C3")
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_a_single_reference_is_subtracted_and_leaves():
    plain, found = load(), load(reference=["Cz"])
    assert "Cz" not in found.info.ch_names
    expected = channel(plain, "C3") - channel(plain, "Cz")
    np.testing.assert_allclose(channel(found, "C3"), expected, atol=1e-8)


def test_the_notch_removes_line_noise(spoil):
    clean = load(fmax=None)
    spoil(lambda raw: raw.apply_function(lambda x: x + 1e-4 * np.sin(100 * np.pi * raw.times)))
    assert (load(fmax=None) - clean).std() > 50
    assert (load(fmax=None, notch=[50]) - clean).std() < 3


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_bad_channel_is_rebuilt_from_its_neighbours_for_its_subject_alone(spoil, value):
    first, second = load(1), load(2)
    spoil(fill("C1", value))
    rebuilt = channel(load(1, bad_channels={1: ["C1"]}), "C1")
    assert np.corrcoef(rebuilt.ravel(), channel(first, "C1").ravel())[0, 1] > 0.9
    np.testing.assert_array_equal(load(2, bad_channels={1: ["C1"]}), second)


def test_nan_is_named_unless_its_channel_is_unused(spoil):
    spoil(fill("C1", np.nan))
    with pytest.raises(InputError, match="subject 1: .*channel C1 has .* NaN"):
        load()
    assert np.isfinite(load(channels=["C3", "C4"])).all()


def test_a_flat_channel_is_named_before_training(spoil, tmp_path):
    spoil(fill("C1", 0))
    (dataset,) = benchmark_of(tmp_path, datasets=DATASETS).datasets.values()
    assert [remark[:29] for remark in dataset.cautions()] == ["Subject 1: channel C1 is flat"]


def test_dropped_trials_are_recorded_and_no_pipeline_sees_them(spoil, tmp_path):
    cues = []

    def spike_and_cut(raw):
        cues[:] = raw.annotations.onset
        raw[raw.ch_names.index("C3"), int((cues[2] + 2) * 250)] = 0.01
        raw.crop(tmax=cues[-1] + 1)

    spoil(spike_and_cut)
    keys = {"datasets": DATASETS, "trials": {"max_amplitude": 500, "sfreq": 125}}
    run = fit_only(tmp_path, **keys)
    run.export()
    dropped = pd.read_csv(tmp_path / "run" / "dropped.csv")
    assert dropped["reason"].tolist() == ["amplitude of C3", "cut off"]
    assert dropped["onset"].tolist() == pytest.approx([cues[2], cues[-1]])
    kept = run.predictions.query("subject == 1")["onset"]
    assert kept.tolist() == pytest.approx(cues[:2] + cues[3:-1])
    shown = preview_study(write_study(tmp_path, **keys), tmp_path / "dry").split("\n")
    assert ["2", "0", "6", "6", "0"] in [line.split() for line in shown]
    assert not (tmp_path / "dry").exists()


def test_a_limit_that_drops_everything_says_so():
    with pytest.raises(InputError, match=r"all 12 were dropped \(amplitude"):
        load(max_amplitude=1e-4)
