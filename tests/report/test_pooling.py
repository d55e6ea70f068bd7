import pytest

from mieeg_bench.errors import InputError
from mieeg_bench.report.runs import from_runs
from tests.fake_runs import fake_run


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"band": (8, 30)}, "band"),
        ({"sessions": (1, 1)}, "subjects"),
        ({"lr": 0.1}, "Net has other"),
    ],
)
def test_runs_of_different_protocols_are_not_pooled(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"cannot be pooled.*{cause}"):
        from_runs([fake_run(tmp_path / "a"), fake_run(tmp_path / "b", **change)])


def test_pooled_runs_count_each_seed_once(tmp_path):
    def run(name, **study):
        return fake_run(tmp_path / name, hits=lambda entry, _: 10 + entry.seed, **study)

    runs = [run("a", seeds=(1, 2)), run("b", seeds=(2, 6), pipelines=("Net", "Other"))]
    means = from_runs(runs).datasets[0].by_subject("accuracy").mean().to_dict()
    assert means == pytest.approx({"Net": 13 / 20, "CSP": 11.5 / 20, "Other": 14 / 20})


def test_a_subject_needs_the_seeds_of_every_pooled_run(tmp_path):
    gap = fake_run(tmp_path / "b", seeds=(2,), skip=lambda e: (e.pipeline, e.fold) == ("Net", 0))
    values = from_runs([fake_run(tmp_path / "a"), gap]).datasets[0].by_subject("accuracy")
    assert values.count().to_dict() == {"Net": 2, "CSP": 3}


def test_a_metric_that_no_fold_has_cannot_be_the_tested_one(tmp_path):
    run = fake_run(tmp_path)
    run.results["roc_auc"] = float("nan")
    with pytest.raises(InputError, match="no finished fold has a roc_auc"):
        from_runs([run], "roc_auc")
