import json
import os
from pathlib import Path

import pytest
from moabb.datasets import BNCI2014_001
from moabb.datasets.download import get_dataset_path
from moabb.utils import get_download_provider

from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.errors import InputError


def configure(home, **settings):
    file = home / ".mne" / "mne-python.json"
    file.parent.mkdir()
    file.write_text(json.dumps(settings, default=str))
    return file


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def test_loading_writes_nothing_in_the_data_folder_or_the_home(real_data, home):
    before = snapshot(real_data)
    with data_folder(real_data):
        runs = PhysionetLeftRight().get_data([1])[1]["0"]
    assert len(runs) == 3
    assert snapshot(real_data) == before
    assert not list(home.iterdir())


def test_moabb_finds_files_in_their_original_layout_without_a_mirror(tmp_path, home):
    files = [tmp_path / f"MNE-bnci-data/~bci/database/001-2014/A01{s}.mat" for s in "TE"]
    files[0].parent.mkdir(parents=True)
    for file in files:
        file.write_text("recording")
    with data_folder(tmp_path):
        assert get_download_provider() == "upstream"
        assert list(map(Path, BNCI2014_001().data_path(1))) == files
    assert not list(home.iterdir())


def test_the_folder_wins_over_the_users_settings_and_leaves_them_alone(tmp_path, home, monkeypatch):
    file = configure(home, MNE_DATA=home, MNE_DATASETS_EEGBCI_PATH=home)
    monkeypatch.setenv("MNE_DATASETS_BNCI_PATH", str(home))
    text = file.read_text()
    with data_folder(tmp_path):
        assert {get_dataset_path(sign, None) for sign in ("EEGBCI", "BNCI", "NEW")} == {tmp_path}
    assert file.read_text() == text


def test_none_keeps_the_users_own_folders_and_provider(tmp_path, home):
    configure(home, MNE_DATA=home, MNE_DATASETS_BNCI_PATH=tmp_path, MOABB_DOWNLOAD_PROVIDER="nemar")
    with data_folder(None):
        assert get_dataset_path("EEGBCI", None) == home
        assert get_dataset_path("BNCI", None) == tmp_path
        assert get_download_provider() == "nemar"


def test_none_uses_mnes_default_without_writing_a_configuration(home):
    with data_folder(None):
        assert get_dataset_path("BNCI", None) == home / "mne_data"
    assert not (home / ".mne").exists()


def test_the_environment_is_restored_after_nesting_and_an_error(tmp_path, home):
    before = dict(os.environ)
    with data_folder(tmp_path):
        with pytest.raises(KeyError), data_folder(home):
            raise KeyError
        assert get_dataset_path("BNCI", None) == tmp_path
    assert dict(os.environ) == before


def test_a_mistyped_folder_is_refused_before_any_download(tmp_path):
    with pytest.raises(InputError, match="create the folder"), data_folder(tmp_path / "dtaa"):
        pass
