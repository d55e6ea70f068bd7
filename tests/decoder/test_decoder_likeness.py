"""What a decoder says of a recording that is unlike its training data."""

import mne
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.cli import app
from mieeg_bench.errors import InputError
from tests.lab_files import MARKERS, as_raw, lab_study, noise, write_edf
from tests.studies import write_study

pytestmark = pytest.mark.slow


def train(folder, **keys):
    study = write_study(folder, **lab_study(**keys))
    return train_decoder(study, "TangentSpace", folder / "model", quiet=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    write_edf(folder / "1.edf", noise())
    return train(folder)


@pytest.mark.parametrize("scale", [1000, 1e-3, 24, 1 / 24])
def test_another_scale_is_refused_until_its_unit_is_stated(tmp_path, model, scale):
    write_edf(tmp_path / "new.edf", noise(1) * scale)
    with pytest.raises(InputError, match="new.edf: its .* µV.*--unit"):
        load_decoder(model).predict(tmp_path / "new.edf")
    arguments = [model, tmp_path / "new.edf", "--out", tmp_path / "out.csv", "--unit", 1 / scale]
    assert CliRunner().invoke(app, ["predict", *map(str, arguments)]).exit_code == 0
    expected = load_decoder(model).predict(as_raw(noise(1)), tell=pytest.fail)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, atol=1e-3)


def test_a_unit_that_the_study_stated_for_all_files_holds_for_new_ones(tmp_path, model):
    write_edf(tmp_path / "1.edf", noise(), unit="mV")
    found = load_decoder(train(tmp_path, parameters={"unit": "uV"})).predict(tmp_path / "1.edf")
    pd.testing.assert_frame_equal(found, load_decoder(model).predict(as_raw(noise())), atol=1e-3)


def test_lost_trials_are_told_of(tmp_path, model):
    values, remarks = noise(1), []
    values[:, 1000:1200] = 0
    write_edf(tmp_path / "new.edf", values, [*MARKERS, (170, "1")])
    assert len(load_decoder(model).predict(tmp_path / "new.edf", tell=remarks.append)) == 23
    assert remarks[0].endswith(
        "2 of 25 trials were dropped: 9.00 s (no signal), 170.00 s (cut off)."
    )


@pytest.mark.parametrize("reference", [None, "average"])
def test_another_reference_gets_a_remark_unless_the_model_sets_its_own(
    tmp_path, real_data, reference
):
    files = sorted(real_data.rglob("S007R*.edf"))
    for run, file in enumerate(file for file in files if file.stem[-2:] in ("04", "08")):
        (tmp_path / f"7_{run}.edf").write_bytes(file.read_bytes())
    keys = {"parameters": {"events": {"T1": "a", "T2": "b"}}, "trials": {"reference": reference}}
    decoder = load_decoder(train(tmp_path, files="{subject}_{run}.edf", **keys))
    raw = mne.io.read_raw(files[0].with_stem("S007R12"), preload=True, verbose="error")
    expected = decoder.predict(raw, tell=pytest.fail)
    for other in ("average", ["Fz..", "Pz.."]):
        remarks, changed = [], raw.copy().set_eeg_reference(other, verbose="error")
        found = decoder.predict(changed, tell=remarks.append)
        assert sum("covariance lies far outside" in text for text in remarks) == (not reference)
        assert np.allclose(found["p_a"], expected["p_a"]) == bool(reference)
