"""The cache drops what was used longest ago, and nothing that any work still needs."""

import errno
import os
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml
from filelock import FileLock

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.core.cache import cache_folder, cached_files, load_json, save
from mieeg_bench.core.cache_limit import LIMIT, using_cache
from mieeg_bench.errors import InputError
from tests.lab_files import lab_study, noise, split_lab, write_edf
from tests.quick_runs import command


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


def fill(letters):
    """Save files of about 1000 bytes, the first longest ago."""
    paths = [cache_folder() / f"{letter * 24}.json" for letter in letters]
    for seconds, path in enumerate(paths):
        save(path, "x" * 960)
        os.utime(path, (seconds, seconds))
    return paths


def test_what_was_used_longest_ago_goes_first_and_a_users_files_stay(monkeypatch):
    monkeypatch.setenv(LIMIT, "2.5e-6")
    a, _, _, d = fill("abcd")
    own = [cache_folder() / "notes.json", cache_folder() / f"{'e' * 24}.folder" / a.name]
    for path in own:
        save(path, "x" * 9000)
        os.utime(path, (0, 0))
    with using_cache():
        load_json(a)
    assert cached_files() == [a, d]
    assert all(path.exists() for path in own)


def test_nothing_is_dropped_until_the_last_run_ends_and_a_killed_one_is_not_waited_for(monkeypatch):
    monkeypatch.setenv(LIMIT, "0")
    files = fill("ab")
    with using_cache():
        (held,) = cache_folder().glob("*.user")
        held.with_stem("killed").touch()
        with using_cache():
            pass
        with pytest.raises(InputError, match="A run is using the cache"):
            command("cache", "--clear")
        assert cached_files() == files
    assert cached_files() == list(cache_folder().glob("*.user")) == []


def test_loading_cached_trials_counts_as_using_them(tmp_path):
    write_edf(tmp_path / "1.edf", noise())
    (tmp_path / "small.yml").touch()
    split_lab(tmp_path)
    for file in cached_files():
        os.utime(file, (0, 0))
    split_lab(tmp_path)
    assert [file.stat().st_mtime > 0 for file in cached_files()] == [True, True]


@pytest.mark.slow
def test_a_study_beyond_the_limit_is_right_and_stays_finished(quick, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    write_edf(tmp_path / "data" / "1.edf", noise())
    study = lab_study(
        "data/{subject}.edf",
        evaluation={"name": "WithinSession", "folds": 2},
        trials={"sfreq": 128, "align": "euclidean"},
    )
    quick(**study)
    expected = pd.read_parquet("run/predictions.parquet").filter(regex="^p_")
    assert len(cached_files()) == 3
    shutil.rmtree("run")
    command("cache", "--clear")
    monkeypatch.setenv(LIMIT, "0")
    quick(**study)
    np.testing.assert_array_equal(pd.read_parquet("run/predictions.parquet")[[*expected]], expected)
    assert not cached_files()

    monkeypatch.delenv(LIMIT)
    command("run", "small.yml", "--out", "run", "--dry-run")  # makes the files anew, and uses them
    assert "nothing has changed" in command("run", "small.yml", "--out", "run")


@pytest.mark.parametrize("value", ["5 GB", "-1", "nan"])
def test_a_bad_limit_is_refused_before_any_work(monkeypatch, tmp_path, value):
    monkeypatch.setenv(LIMIT, value)
    for arguments in ["cache"], ["run", "demo", "--out", tmp_path / "run"]:
        with pytest.raises(InputError, match=f'{LIMIT} is "{value}". Give'):
            command(*arguments)
    assert not (tmp_path / "run").exists()


def test_the_command_shows_the_limit(monkeypatch):
    assert "limit is 20.0 GB" in command("cache")
    monkeypatch.setenv(LIMIT, "0.5")
    assert "limit is 500 MB" in command("cache")


def test_everyone_who_shares_the_cache_can_open_its_locks():
    with using_cache():
        (held,) = cache_folder().glob("*.user")
        assert held.stat().st_mode & 0o666 == 0o666


def test_without_locks_a_run_drops_nothing_and_the_cache_can_be_cleared(monkeypatch):
    monkeypatch.setenv(LIMIT, "0")
    files = fill("ab")
    with patch.object(FileLock, "acquire", side_effect=OSError(errno.ENOLCK, "No locks")):
        with using_cache():
            pass
        assert cached_files() == files
        command("cache", "--clear")
    assert not cached_files()


def test_a_lock_that_is_held_for_long_does_not_pass_for_no_locks(monkeypatch):
    monkeypatch.setattr("mieeg_bench.core.cache_limit._MOST_WAITED", 0)
    files = fill("ab")
    with FileLock(cache_folder() / "gate"), pytest.raises(InputError, match="A run is using"):
        command("cache", "--clear")
    assert cached_files() == files


def test_a_decoder_that_keeps_its_training_trials_is_saved_beyond_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv(LIMIT, "0")
    sizes = {"n_subjects": 2, "n_sessions": 1, "n_runs": 1, "n_trials": 4}
    study = {
        "datasets": [{"name": "Simulated", "parameters": sizes | {"channels": ["C3", "Cz", "C4"]}}],
        "evaluation": "CrossSubject",
        "pipelines": [{"name": "net", "base": "EEGNet", "adapt": {"name": "mcc", "steps": None}}],
        "training": {"max_epochs": 1},
    }
    (tmp_path / "study.yml").write_text(yaml.safe_dump(study))
    folder = train_decoder(tmp_path / "study.yml", "net", tmp_path / "model", quiet=True)
    assert not cached_files()
    assert len(load_decoder(folder).pipeline[-1].source_.y) == 16
