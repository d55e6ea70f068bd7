"""A search sees training trials alone, finds what is better, and survives interruption."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.errors import InputError
from mieeg_bench.fitting import search
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.fitting.search import draw_candidate
from mieeg_bench.jobs.dry_run import dry_run_text
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.study.spaces import current_settings
from mieeg_bench.tracking.content import tracked_runs
from tests.fake_runs import fake_run
from tests.studies import (
    SMALL,
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    fit_only,
    swap_labels_of_subject_3,
)

pytestmark = pytest.mark.slow

STUDY = {
    "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
    "trials": {"tmax": 2, "sfreq": 125},
    "training": {"max_epochs": 1},
    "search": {"candidates": 3},
}
BOTH = STUDY | {"pipelines": ["TangentSpace", "MFMSRNet"]}
RELEASED_IDENTITIES = ["890d9797528170d3aa79381829c7cfee", "3898f267942180f2ee9a77356fe87d6b"]


def task_of(folder, **keys):
    benchmark = benchmark_of(folder, **STUDY | keys)
    return benchmark.task(benchmark.entries[0], RunFolder(folder))


def choose(task, journal=None):
    with one_quiet_thread():
        return search.choose_settings(task.spec, task.train, task.seed, "cpu", journal)


def timeless(candidates):
    return [candidate.model_dump(exclude={"seconds"}) for candidate in candidates]


def watch_fits(monkeypatch, before=lambda recipe, count: None):
    """Return the list that gets each inner fit's trials and pipeline."""
    fits = []

    def watched(recipe, train, *arguments):
        before(recipe, len(fits))
        fits.append((train, pipeline := fit_pipeline(recipe, train, *arguments)))
        return pipeline

    monkeypatch.setattr(search, "fit_pipeline", watched)
    return fits


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fit_only(tmp_path_factory.mktemp("search"), **BOTH)


def test_swapping_the_test_labels_changes_no_candidate_or_prediction(run, tmp_path, monkeypatch):
    edit_recordings(monkeypatch, swap_labels_of_subject_3)
    other = fit_only(tmp_path, **BOTH)
    assert (other.predictions["label"] != run.predictions["label"]).all()
    assert_same_predictions(run, other, ignore=["label"])
    for ours, theirs in zip(run.finished, other.finished, strict=True):
        candidates = timeless(run.records[ours.key].candidates)
        assert len(candidates) == 3
        assert candidates == timeless(other.records[theirs.key].candidates)
    assert not list(other.folder.path.glob("store/checkpoints/*"))


def test_all_pipelines_and_seeds_share_inner_folds_without_the_test_subject(tmp_path, monkeypatch):
    keys = STUDY | {"pipelines": ["TangentSpace", "CSP"], "seeds": [1, 2]}
    fits = watch_fits(monkeypatch)
    preview = dry_run_text(benchmark_of(tmp_path, **keys), RunFolder(tmp_path / "run"))
    fit_only(tmp_path, **keys)
    assert [set(train.table["subject"]) for train, _ in fits] in ([{1}, {2}] * 12, [{2}, {1}] * 12)
    assert "2 by subjects" in preview
    assert f"adds {len(fits)} inner fits to the 4 fits to do" in preview


def test_a_score_is_that_of_scikit_learns_cross_validation(tmp_path):
    task = task_of(tmp_path)
    table, trials = task.train.table, np.asarray(task.train.load())
    for candidate in choose(task)[1]:
        predicted = cross_val_predict(
            task.spec.build().set_params(**candidate.settings), trials, table["label"].tolist(),
            groups=table["subject"], cv=LeaveOneGroupOut(),
        )  # fmt: skip
        assert candidate.score == (predicted == table["label"]).mean()


def test_a_planted_better_setting_is_found_and_used(tmp_path):
    (tmp_path / "stifled.yml").write_text(
        """name: Stifled
pipeline:
  - {name: Covariances, from: pyriemann.estimation, parameters: {estimator: oas}}
  - {name: TangentSpace, from: pyriemann.tangentspace}
  - {name: RandomForestClassifier, from: sklearn.ensemble,
     parameters: {n_estimators: 15, min_samples_leaf: 1000}}
"""
    )
    key = "randomforestclassifier__min_samples_leaf"  # with 1000, no tree can branch
    keys = STUDY | {
        "datasets": [{"name": "Simulated", "parameters": SMALL | {"n_trials": 15}}],
        "pipelines": [{"base": "stifled.yml", "space": {key: [500, 3, 1000]}}],
        "search": {"candidates": 20},
    }
    run = fit_only(tmp_path, **keys)
    ((fold, record),) = run.records.items()
    assert record.candidates[0].settings == {key: 1000}
    found = {each.settings[key]: (each.score, each.chosen) for each in record.candidates}
    assert len(record.candidates) == 3
    assert found[500] == found[1000] == (0.5, False)
    assert found[3][1]
    model = load_model(run.folder.fold_path(fold), trusted=["sklearn.tree._tree.Tree"])
    assert model[-1].min_samples_leaf == 3
    assert run.results["accuracy"].mean() > 0.6


def test_the_sampler_closes_in_on_a_peak():
    space, tried = {"x": {"low": 1e-4, "high": 1e4, "log": True}}, []
    for _ in range(40):
        settings = draw_candidate(space, tried, 0)
        score = 1 - abs(np.log10(settings["x"]) - 2) / 10
        tried.append(CandidateRecord(settings=settings, score=score, seconds=0))
    # By chance 5 of 20 lie within a decade of the peak, and 10 or more once in 70 tries.
    assert sum(10 < each.settings["x"] < 1000 for each in tried[20:]) >= 10


@pytest.mark.parametrize(
    ("base", "kind", "settings"),
    [
        ("RMFNet", RegionModes, {"n_modes": 2, "alpha": 300.0}),
        ("MFMSRNet", PhaseKernels, {"sigma": 0.3}),
    ],
)
def test_a_candidates_features_are_computed_once_with_its_settings(
    tmp_path, monkeypatch, base, kind, settings
):
    space = {f"model.{name}": [value] for name, value in settings.items()}
    task = task_of(tmp_path, pipelines=[{"base": base, "space": space}])
    computed, compute, fits = [], kind.__call__, watch_fits(monkeypatch)

    def counted(self, x, *arguments):
        computed.extend([self] * len(x))
        return compute(self, x, *arguments)

    monkeypatch.setattr(kind, "__call__", counted)
    recipe, candidates = choose(task)
    n_trials = len(task.train.table)
    assert computed == [kind()] * n_trials + [kind(**settings)] * n_trials
    assert recipe.search is None
    assert (
        next(c.settings for c in candidates if c.chosen).items() <= current_settings(recipe).items()
    )

    train, inner = fits[-1]
    rows = np.flatnonzero(task.train.table["checksum"].isin(train.table["checksum"]))
    fixed = task_of(tmp_path, pipelines=[{"base": base, "model": settings}], search=None).spec
    plain = fit_pipeline(fixed, task.train.take(rows), task.seed, "cpu")
    trials = task.plain_test.load()
    np.testing.assert_array_equal(inner.predict_proba(trials), plain.predict_proba(trials))


def test_an_interrupted_search_ends_as_an_undisturbed_one(tmp_path, monkeypatch):
    task, journal = task_of(tmp_path, search={"candidates": 9}), tmp_path / "new" / "fold.search"
    recipe, undisturbed = choose(task)
    assert timeless(choose(replace(task, seed=1))[1]) != timeless(undisturbed)
    for stop in (KeyboardInterrupt, MemoryError):

        def interrupt(recipe, count, stop=stop):
            if count == 7:  # in the middle of the fourth candidate
                raise stop

        watch_fits(monkeypatch, interrupt)
        with pytest.raises(stop):
            choose(task, journal)
    fits = watch_fits(monkeypatch)
    resumed, candidates = choose(task, journal)
    assert len(fits) == 3 * 2
    assert (resumed, timeless(candidates)) == (recipe, timeless(undisturbed))


def test_a_failed_candidate_is_recorded_and_only_all_failing_fails_the_fit(tmp_path, monkeypatch):
    task, journal = task_of(tmp_path), tmp_path / "fold.search"

    def fail(recipe, count):
        if everything or recipe.build()[-1].C == 1:
            raise FloatingPointError("diverged")

    watch_fits(monkeypatch, fail)
    everything = True
    with pytest.raises(InputError, match="All 3 candidates.*FloatingPointError: diverged"):
        choose(task, journal)
    everything = False
    first, *others = choose(task, journal)[1]
    assert (first.score, first.chosen, first.error) == (None, False, "FloatingPointError: diverged")
    assert [each.error for each in others] == [None, None]
    assert sum(each.chosen for each in others) == 1


def test_mlflow_gets_the_budget_the_space_and_every_candidate(run):
    (tangent, network), _ = tracked_runs(run)
    assert (tangent.tags["search.candidates"], tangent.tags["search.folds"]) == ("3", "3")
    assert tangent.tags["space.logisticregression__C.high"] == "1000.0"
    searched = (tangent, "logisticregression__C"), (network, "model.sigma")
    for entry, (tracked, key) in zip(run.finished, searched, strict=True):
        (fold,), candidates = tracked.children, run.records[entry.key].candidates
        (chosen,) = (each for each in candidates if each.chosen)
        assert float(fold.params[f"chosen.{key}"]) == chosen.settings[key]
        told = [json.loads(fold.tags[f"candidate.{number}"]) for number in (1, 2, 3)]
        assert [CandidateRecord(**each) for each in told] == candidates
        assert fold.metrics["search.score"] == [each.score for each in candidates]
        assert fold.metrics[f"search.{key}"] == [each.settings[key] for each in candidates]


def test_a_run_without_the_options_keeps_its_identity_in_mlflow(tmp_path):
    run = fake_run(tmp_path)
    stored = json.loads(run.study.manifest_path.read_bytes())
    stored["study"] |= {"search": None, "calibration": None, "augment": None}
    stored["study"]["trials"] |= {"tmin": 0, "tmax": 4, "band": [4, 40], "sfreq": 250}
    run.study.manifest_path.write_text(json.dumps(stored))
    net = tracked_runs(run)[0][0]
    assert [net.identity, net.children[0].identity] == RELEASED_IDENTITIES
    run.manifest.pipelines[0].augment = ["segments"]
    assert tracked_runs(run)[0][0].tags["augment"] == '["segments"]'
