import shutil

import mne
import numpy as np
import pytest

from mieeg_bench.errors import InputError
from tests.studies import benchmark_of


def record(path, cues=range(2, 102, 5), repeats=1):
    rng = np.random.default_rng(list(path.name.encode()))
    info = mne.create_info(["C3", "C4"], 100, "eeg")
    raw = mne.io.RawArray(rng.normal(0, 1e-5, (2, 11_000)), info, verbose="error")
    onsets = np.add.outer(cues, 0.03 * np.arange(repeats)).ravel()
    raw.set_annotations(mne.Annotations(onsets, 0, np.repeat(["a", "b"] * 10, repeats)))
    raw.save(path, verbose="error")


def benchmark(folder, evaluation, subjects=None):
    parameters = {"files": "{subject}_{run}.fif", "events": {"a": "a", "b": "b"}}
    dataset = {"name": "Recordings", "subjects": subjects, "parameters": parameters}
    return benchmark_of(folder, datasets=[dataset], evaluation=evaluation)


def test_a_stray_copy_of_a_file_is_refused(tmp_path):
    record(tmp_path / "1_1.fif")
    shutil.copy(tmp_path / "1_1.fif", tmp_path / "1_2.fif")
    with pytest.raises(InputError, match="run 1 at .* run 2 at .* are the same signal"):
        benchmark(tmp_path, "WithinSession")


def test_overlapping_trials_are_refused_only_where_a_fold_parts_them(tmp_path):
    for name in ("1_1.fif", "1_2.fif"):
        record(tmp_path / name, repeats=2)
    with pytest.raises(InputError, match="overlap, as a trial lasts 4 s"):
        benchmark(tmp_path, {"name": "WithinSession", "split": "shuffled"})
    assert len(benchmark(tmp_path, {"name": "WithinSession", "split": "runs"}).entries) == 2


def test_a_numbered_subject_can_be_chosen_beside_a_named_one(tmp_path):
    for name in ("01_1.fif", "02_1.fif", "pilot_1.fif"):
        record(tmp_path / name)
    chosen = benchmark(tmp_path, {"name": "CrossSubject", "test_subjects": ["01"]}, ["01", "pilot"])
    (dataset,) = chosen.datasets.values()
    assert [set(dataset.table["subject"][rows]) for rows in dataset.folds[0]] == [{"pilot"}, {"01"}]
