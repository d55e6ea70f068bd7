import pytest

from tests.studies import benchmark_of


@pytest.mark.slow
def test_naming_one_tasks_people_keeps_them_linked(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("MNE_DATA", str(real_data))
    imagined = {"name": "PhysionetLeftRight", "subjects": [1, 2], "people": "ours"}
    executed = imagined | {"parameters": {"executed": True}, "train_only": True, "people": None}
    keys = {"datasets": [imagined, executed], "trials": {"channels": ["C3", "C4"]}}
    (dataset,) = benchmark_of(tmp_path, **keys).datasets.values()
    assert [(len(train), len(test)) for train, test in dataset.folds] == [(90, 45)] * 2
