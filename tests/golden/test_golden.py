"""No component's numbers move unless its revision is raised, which redoes users' fits."""

import json

import pytest

from mieeg_bench import models
from mieeg_bench.core.revisions import REVISIONS
from mieeg_bench.signal.filter_bank import FilterBank
from tests.golden.cases import CASES, numbers_of
from tests.golden.write import FILE, moved, revisions_of, write

STORED = json.loads(FILE.read_bytes())


def test_each_network_has_a_revision_and_each_revision_its_numbers():
    networks = {name for name, kind in models.models_dict.items() if "mieeg_bench" in str(kind)}
    assert networks <= REVISIONS.keys() == CASES.keys() == STORED.keys()


@pytest.mark.slow
@pytest.mark.parametrize("component", CASES)
def test_a_component_gives_the_numbers_of_its_revision(component, tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    stored, found = STORED[component], numbers_of(component, tmp_path)
    command = "run `python -m tests.golden.write`"
    assert stored["revisions"] == revisions_of(component), f"A revision has changed: {command}."
    assert found.keys() <= stored["numbers"].keys(), f"The case has grown: {command}."
    assert not moved(component, stored["numbers"], found), (
        f"If this is meant, raise the revision in mieeg_bench/core/revisions.py and {command}."
    )


def test_moved_numbers_are_written_only_with_a_higher_revision(tmp_path, monkeypatch):
    (file := tmp_path / "numbers.json").write_text("{}")
    write(["FilterBank"], file)
    before, call = file.read_text(), FilterBank.__call__
    monkeypatch.setattr(FilterBank, "__call__", lambda *arguments: 1.01 * call(*arguments))
    revision = REVISIONS["FilterBank"]
    for number, words in (revision, "raise the revision of FilterBank"), (revision - 1, "lowered"):
        monkeypatch.setitem(REVISIONS, "FilterBank", number)
        with pytest.raises(SystemExit, match=words):
            write(["FilterBank"], file)
        assert file.read_text() == before
    monkeypatch.setitem(REVISIONS, "FilterBank", revision + 1)
    write(["FilterBank"], file)
    old, new = (json.loads(text)["FilterBank"] for text in (before, file.read_text()))
    assert new["revisions"] == {"FilterBank": revision + 1}
    assert moved("FilterBank", old["numbers"], new["numbers"]) == ["features"]
