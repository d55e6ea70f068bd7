"""A damaged file of the trial cache is noticed, named and made again."""

import pytest

from mieeg_bench.core.cache import cached_files
from tests.lab_files import lab_study, noise, write_edf
from tests.studies import TINY_MODELS, assert_same_predictions, fit_only

DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "partly zeroed": lambda content: content[:-9] + bytes(3) + content[-6:],
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_change_no_prediction(tmp_path, monkeypatch, caplog, damage):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "data").mkdir()
    write_edf(tmp_path / "data" / "1.edf", noise())
    study = lab_study(
        "data/{subject}.edf",
        evaluation={"name": "WithinSession", "folds": 2},
        pipelines=["TangentSpace", {"base": "MFMSRNet", "model": TINY_MODELS["MFMSRNet"]}],
        training={"max_epochs": 1},
    )
    first, files = fit_only(tmp_path, **study), cached_files()
    assert sorted(file.suffix for file in files) == [".json", ".npy", ".npy", ".seconds"]
    assert "damaged" not in caplog.text
    for number, file in enumerate(files):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
        assert_same_predictions(fit_only(tmp_path, out=f"run{number}", **study), first)
        assert caplog.text.count(f"{file} is damaged") == 1
