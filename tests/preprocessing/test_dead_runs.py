"""A run in which most channels are dead is dropped on every way to trials, as in a study."""

import mne
import pytest

from mieeg_bench import load_decoder, train_decoder
from tests.lab_files import as_raw, collect, lab_study, noise
from tests.studies import write_study


@pytest.fixture
def folder(tmp_path):
    """Subject 1's second run has six of eight channels dead."""
    for run, n_dead in ((1, 0), (2, 6)):
        values = noise(run)
        values[:n_dead] = 0
        with mne.use_log_level("error"):
            as_raw(values).save(tmp_path / f"1_{run}.fif")
    return tmp_path


def test_the_paradigm_gives_moabb_no_trial_of_a_dead_run(folder):
    found = collect(folder, "{subject}_{run}.fif")
    assert found.joined[2]["run"].tolist() == ["1"] * 24
    assert [(row["run"], row["reason"]) for row in found.dropped] == [("2", "no signal")] * 24


def test_predict_lists_a_dead_run_and_gives_it_no_row(folder):
    study = write_study(folder, **lab_study("{subject}_1.fif"))
    decoder = load_decoder(train_decoder(study, "TangentSpace", folder / "model", quiet=True))
    files, notes = [folder / "1_1.fif", folder / "1_2.fif"], []
    table = decoder.predict(files, tell=notes.append)
    assert table["recording"].tolist() == [str(files[0])] * 24
    (note,) = notes
    assert note.startswith(f"{files[1]}: 24 of 24 trials were dropped") and "no signal" in note
