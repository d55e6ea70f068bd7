"""Only what was written here, and is unedited, is replaced or deleted."""

import itertools
import json
import os
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest

from mieeg_bench.core import watching
from mieeg_bench.core.cache import cache_folder
from mieeg_bench.core.ledger import LEDGER, Ledger
from tests.quick_runs import command, contents


def write(folder, files, kind="report"):
    said = []
    with Ledger(folder, kind, said.append).writing() as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
    return said


def texts(folder):
    return {name: text.decode() for name, text in contents(folder).items() if name != LEDGER}


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_edited_files_stay_and_the_others_follow_wherever_the_folder_goes(tmp_path, relocate):
    write(tmp_path / "a", dict.fromkeys(["kept.tex", "t/edited.tex", "gone", "gone-edited"], "1"))
    folder = Path(relocate(tmp_path / "a", tmp_path / "b"))
    mine = {"t/edited.tex": "x", "gone-edited": "y", "foreign.bib": "z", "foreign.new.bib": "w"}
    for name, text in mine.items():
        (folder / name).write_text(text)
    for new in "23":
        said = write(folder, dict.fromkeys(["kept.tex", "t/edited.tex", "foreign.bib"], new))
        written = dict.fromkeys(["kept.tex", "t/edited.new.tex", "foreign.new2.bib"], new)
        assert texts(folder) == mine | written
    assert "foreign.bib was not written by mieeg-bench" in said[0]
    assert said[1].endswith("edited.tex was edited, so it stays. The new one is edited.new.tex.")

    (folder / "t/edited.tex").unlink()
    assert write(folder, {"t/edited.tex": "4"}) == []
    assert texts(folder) == mine | {"t/edited.tex": "4"}


def test_kinds_that_share_a_folder_leave_each_other_alone(tmp_path):
    write(tmp_path, {"p.csv": "1", "q.csv": "1"}, "predictions")
    write(tmp_path, {"p.csv": "2"})
    assert texts(tmp_path) == {"p.csv": "1", "q.csv": "1", "p.new.csv": "2"}


def test_a_name_that_only_looks_like_a_side_copy_stays(tmp_path):
    for name in ("p.csv", "p.new.csv", "p.csv"):
        with (ledger := Ledger(tmp_path, "predictions")).writing(replace_all=False) as draft:
            (draft / name).write_text(name)
    assert texts(tmp_path) == {"p.csv": "p.csv", "p.new.csv": "p.new.csv"}
    assert ledger.latest("p.csv") == tmp_path / "p.csv"


def test_a_link_and_a_folder_under_one_of_our_names_stay(tmp_path):
    write(tmp_path, {"a.csv": "1"})
    (tmp_path / "a.csv").rename(tmp_path / "paper.csv")
    (tmp_path / "a.csv").symlink_to("paper.csv")
    (tmp_path / "b.csv").mkdir()
    write(tmp_path, {"a.csv": "2", "b.csv": "2"})
    assert texts(tmp_path) == {"a.csv": "1", "paper.csv": "1", "a.new.csv": "2", "b.new.csv": "2"}


def test_an_end_at_any_step_makes_no_file_look_edited(tmp_path, monkeypatch):
    for last in itertools.count():
        write(folder := tmp_path / str(last), dict.fromkeys("abc", "1"))
        steps = itertools.count()

        def ending(call, steps=steps, last=last):
            def step(*arguments, **named):
                if next(steps) >= last:
                    raise KeyboardInterrupt
                return call(*arguments, **named)

            return step

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(os, "fsync", ending(os.fsync))
            patch.setattr(Path, "replace", ending(Path.replace))
            write(folder, dict.fromkeys("bcd", "2"))
            break
        with (folder / LEDGER).open("a") as ledger:
            ledger.write('\n["report", "d", "0a')  # a line that was cut short
        assert write(folder, dict.fromkeys("ab", "3")) == []
        assert texts(folder) == {"a": "3", "b": "3"}
    assert last > 5


def test_a_ledger_that_names_files_elsewhere_deletes_none(tmp_path):
    (mine := tmp_path / "mine").write_text("1")
    (folder := tmp_path / "report").mkdir()
    lines = [["report", name, sha256(b"1").hexdigest(), name] for name in ("../mine", str(mine))]
    (folder / LEDGER).write_text("\n".join(map(json.dumps, lines)))
    write(folder, {"a": "1"})
    assert mine.exists()


def test_without_change_times_a_file_that_keeps_its_size_and_time_is_told_by_content(
    tmp_path, monkeypatch
):
    (file := tmp_path / "1.edf").write_text("one")
    status = file.stat()
    monkeypatch.setattr(Path, "stat", lambda *_, **__: status)  # as Windows shows such a copy
    monkeypatch.setattr(watching, "_HAS_CHANGE_TIME", False)
    with watching.watching() as inputs:
        file.read_text()
    assert inputs.unchanged()
    file.write_text("two")
    assert not inputs.unchanged()


def test_clearing_the_cache_leaves_what_a_user_put_there(tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path))
    (cache_folder() / "mine").mkdir(parents=True)
    for name in ("notes.npy", f"{'a' * 24}.npy"):
        (cache_folder() / name).touch()
    command("cache", "--clear")
    assert {path.name for path in cache_folder().iterdir()} - {"gate"} == {"mine", "notes.npy"}
