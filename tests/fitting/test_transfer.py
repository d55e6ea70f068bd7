"""Training on other datasets: who and what is on each side."""

import numpy as np
import pandas as pd
import pytest
import yaml
from pyriemann.transfer import MDWM, encode_domains
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.datasets import PhysionetLeftRight
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.pipelines import Covariances
from mieeg_bench.store import RunFolder
from mieeg_bench.training.domains import fit_with_domains, takes_domains
from mieeg_bench.training.prediction import predict
from tests.lab_files import EVENTS, MARKERS, NAMES, noise, write_edf
from tests.studies import (
    SMALL,
    assert_same_predictions,
    benchmark_of,
    controls_of,
    fit_only,
    write_study,
)

pytestmark = pytest.mark.slow

PUBLIC = {"name": "Simulated", "parameters": SMALL | {"sfreq": 100, "n_sessions": 1}}
TRIALS = {"sfreq": 100, "band": [8, 30]}
HANDS = {"left": "left_hand", "right": "right_hand"}
LAB = {
    "name": "Recordings",
    "parameters": {"name": "Lab", "files": "{subject}.edf", "events": EVENTS, "interval": [0, 3]},
    "classes": HANDS,
}
TO_LAB = {
    "datasets": [PUBLIC, LAB],
    "evaluation": {"name": "CrossDataset", "test_datasets": ["Lab"]},
    "trials": TRIALS,
}


@pytest.fixture
def lab(tmp_path):
    for subject in (1, 2):
        write_edf(tmp_path / f"{subject}.edf", noise(subject))
    return tmp_path


def only(benchmark):
    (dataset,) = benchmark.datasets.values()
    return dataset


def test_datasets_meet_in_their_classes_channels_and_window_and_both_subjects_1_stay_apart(lab):
    dataset = only(benchmark := benchmark_of(lab, **TO_LAB))
    assert set(dataset.trials.info.ch_names) == set(NAMES) & set(SMALL["channels"])
    assert (dataset.trials.info.n_times, dataset.source.classes) == (300, list(HANDS.values()))
    ((train, test),) = dataset.folds
    sides = [dataset.table.iloc[rows] for rows in (train, test)]
    assert [side["person"].nunique() for side in sides] == [3, 2]
    assert set(sides[0]["dataset"]) == set(dataset.trained_on) != set(sides[1]["dataset"])
    assert [own.control for own in controls_of(benchmark) if own.p is not None] == [
        "eyes", "before_cue", "shuffled"
    ]  # fmt: skip


def test_swapping_the_tested_datasets_labels_changes_no_prediction(lab):
    keys = TO_LAB | {"trials": TRIALS | {"align": "riemannian"}, "pipelines": ["CSP", "EEGNet"]}
    run = fit_only(lab, **keys, training={"max_epochs": 1})
    swapped = LAB | {"classes": {"left": "right_hand", "right": "left_hand"}}
    other = fit_only(lab, **keys | {"datasets": [PUBLIC, swapped]}, training={"max_epochs": 1})
    assert_same_predictions(run, other, ignore=["label"])
    assert (run.predictions["label"] != other.predictions["label"]).all()
    assert run.results["trained_on"].str.startswith("Simulated").all()


def test_each_dataset_is_left_out_in_turn_and_the_report_says_what_trained_it(lab, quick):
    quick(**TO_LAB | {"evaluation": "CrossDataset", "pipelines": ["CSP", "TangentSpace"]})
    table = pd.read_csv(lab / "run" / "report" / "tables" / "summary.csv")
    assert list(table["dataset"]) == list(table["trained_on"])[::-1]
    assert len(pd.read_csv(lab / "run" / "report" / "tables" / "people.csv")) == 2 * (3 + 2)
    assert "All fits" not in quick(**yaml.safe_load((lab / "run" / "study.yml").read_bytes()))


def test_a_lacking_channel_is_interpolated_as_mne_does(lab):
    fewer = PUBLIC["parameters"] | {"channels": ["FC3", "FC4", "C3", "C4", "CP3", "CP4"]}
    keys = TO_LAB | {"datasets": [PUBLIC | {"parameters": fewer}, LAB]}
    made = only(benchmark_of(lab, **keys, match_channels="interpolate"))
    assert set(made.trials.info.ch_names) == set(NAMES)
    public = made.trials.take(made.folds[0][0]).load()
    whole = PUBLIC | {
        "parameters": fewer | {"channels": [*fewer["channels"], "Cz", "Pz", "F7", "F8"]}
    }
    trials = TRIALS | {
        "tmax": 3,
        "bad_channels": ["Cz", "Pz", "F7", "F8", "CP3", "CP4"],
        "channels": NAMES,
    }
    expected = only(benchmark_of(lab, datasets=[whole], trials=trials)).trials.load()
    np.testing.assert_allclose(public, expected, atol=1e-6)


@pytest.mark.parametrize(
    "evaluation", ["WithinSession", {"name": "CrossSubject", "folds": 2}, "CrossDataset"]
)
def test_a_person_in_two_datasets_is_never_trained_on_and_tested(
    real_data, tmp_path, monkeypatch, evaluation
):
    monkeypatch.setenv("MNE_DATASETS_EEGBCI_PATH", str(real_data))
    imagined = {"name": "PhysionetLeftRight", "subjects": [1, 2]}
    executed = imagined | {
        "subjects": [1, 2, 3],
        "parameters": {"executed": True},
        "train_only": True,
    }
    keys = {"evaluation": evaluation, "trials": TRIALS | {"channels": ["C3", "Cz", "C4"]}}
    dataset = only(benchmark_of(tmp_path, datasets=[imagined, executed], **keys))
    for train, test in dataset.folds:
        (tested,) = set(dataset.table["subject"].iloc[test])
        added = {own for own in dataset.table["subject"].iloc[train] if isinstance(own, str)}
        assert added == {f"PhysionetLeftRight-executed/{n}" for n in {1, 2, 3} - {tested}}


def test_pooled_sessions_are_one_fold(tmp_path):
    evaluation = {"name": "CrossSession", "train_sessions": [0], "pooled": True}
    dataset = only(benchmark_of(tmp_path, evaluation=evaluation))
    (sides,) = ([dataset.table.iloc[rows] for rows in fold] for fold in dataset.folds)
    assert [(set(own["session"]), own["subject"].nunique()) for own in sides] == [
        ({"0"}, 3),
        ({"1"}, 3),
    ]


def test_the_same_recordings_under_two_names_are_refused(lab):
    (lab / "copy").mkdir()
    write_edf(lab / "copy" / "7.edf", 2 * noise(2))
    for files in ("{subject}.edf", "copy/{subject}.edf"):
        twin = LAB | {"parameters": LAB["parameters"] | {"name": "Twin", "files": files}}
        with pytest.raises(InputError, match="Lab-.* and Twin-.* hold the same signal"):
            benchmark_of(lab, **TO_LAB | {"datasets": [LAB, twin]})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"datasets": [PUBLIC, LAB | {"classes": {}}]}, "`classes: {left_hand: left}`"),
        ({"datasets": [PUBLIC, LAB | {"classes": {"lft": "a"}}]}, 'Did you mean "left"'),
        ({"datasets": [PUBLIC, LAB | {"train_only": True}]}, '"Lab" cannot be tested'),
        ({"datasets": [LAB]}, "needs two datasets"),
    ],
)
def test_mistakes_are_named(lab, keys, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(lab, **TO_LAB | keys)


class Curious(DummyClassifier):
    def fit(self, X, y, person, dataset):
        self.seen_ = set(zip(dataset, person, strict=True))
        return super().fit(X, y)


def fitted_fold(folder, step, **keys):
    steps = [{"name": "Covariances", "from": "mieeg_bench.pipelines"}, step]
    (folder / "own.yml").write_text(yaml.safe_dump({"name": "Own", "pipeline": steps}))
    benchmark = benchmark_of(folder, **keys, pipelines=["own.yml"])
    task = benchmark.task(benchmark.entries[0], RunFolder(folder / "run"))
    return task, fit_pipeline(task.spec, task.train, 0, "cpu")


def test_a_step_that_asks_gets_each_trials_person_and_dataset(lab):
    task, pipeline = fitted_fold(lab, {"name": "Curious", "from": __name__}, **TO_LAB)
    code = task.train.table["dataset"][0]
    assert pipeline[-1].seen_ == {(code, f"{code}/{number}") for number in (1, 2, 3)}


class CentredByPerson(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X, person=None):
        return X if person is None else X - pd.DataFrame(X).groupby(person).transform("mean")


def test_a_step_that_asks_only_in_transform_gets_the_person_in_training_too():
    pipeline, y = make_pipeline(CentredByPerson(), NearestCentroid()), np.array([0, 1, 0, 1] * 2)
    assert takes_domains(pipeline)
    values, table = (
        np.array([[0.0], [2], [10], [14]] * 2),
        pd.DataFrame({"person": list("aabb" * 2)}),
    )
    fit_with_domains(pipeline, values, y, table)
    assert pipeline[-1].centroids_.ravel().tolist() == [-1.5, 1.5]


def test_pyriemanns_transfer_method_gets_the_tested_person_as_its_target(lab):
    told = {"domain_tradeoff": 0.5, "target_domain": "any"}
    step = {"name": "MDWM", "from": "pyriemann.transfer", "parameters": told}
    keys = TO_LAB | {"datasets": [LAB, PUBLIC | {"train_only": True}]}
    task, pipeline = fitted_fold(lab, step, **keys | {"evaluation": "WithinSession"})
    domains = np.where(task.train.table["subject"] == 1, "any", "source")
    train, test = (Covariances().transform(own.load()) for own in (task.train, task.test))
    expected = MDWM(**told).fit(*encode_domains(train, task.train.y, domains)).predict_proba(test)
    np.testing.assert_allclose(predict(pipeline, task.test).filter(like="p_"), expected, atol=1e-6)
    task, pipeline = fitted_fold(lab, step, **TO_LAB)  # with no trial of the tested people
    assert len(predict(pipeline, task.test)) == 48


def test_two_commands_give_a_decoder_for_a_recording_that_names_no_channel(lab):
    write_edf(file := lab / "mine.edf", noise(5), names=[f"Ch{number}" for number in range(8)])
    study = write_study(lab, datasets=[PUBLIC], trials=TRIALS | {"reference": "average"})
    with pytest.raises(InputError, match="--channel-names"):
        train_decoder(study, "TangentSpace", lab / "model", for_recording=file)
    train_decoder(study, "TangentSpace", lab / "model", for_recording=file, channel_names=NAMES)
    decoder = load_decoder(lab / "model")
    assert set(decoder.card.preprocessing.channels) == set(NAMES) & set(SMALL["channels"])
    assert len(decoder.predict(file, events=["1", "2"], tell=print)) == len(MARKERS)


@pytest.mark.parametrize("spare", [[], ["FC1", "CP1", "FC2", "CP2"]])
def test_interpolated_channels_do_not_cost_the_score(real_data, tmp_path, monkeypatch, spare):
    monkeypatch.setenv("MNE_DATASETS_EEGBCI_PATH", str(real_data))
    shared = ["FC3", "FCz", "FC4", "C3", "Cz", "C4", "CP3", "CPz", "CP4"]
    datasets = []
    for subjects, names in (([1, 2, 4, 10], shared + spare), ([7, 15], [*shared, "C1", "C2"])):
        for subject in subjects:
            for run, raw in PhysionetLeftRight()._get_single_subject_data(subject)["0"].items():
                raw.pick(names).save(tmp_path / f"{len(datasets)}-{subject}-{run}_raw.fif")
        files = f"{len(datasets)}-{{subject}}-{{run}}_raw.fif"
        told = {
            "name": f"Lab{len(datasets)}",
            "files": files,
            "events": {name: name for name in HANDS.values()},
        }
        datasets.append({"name": "Recordings", "parameters": told, "train_only": not datasets})
    keys = {"datasets": datasets, "evaluation": "CrossDataset", "pipelines": ["Best"]}
    keys["trials"] = TRIALS | {"align": "riemannian"}
    run = fit_only(tmp_path, **keys, match_channels="interpolate")
    assert len(run.manifest.datasets[0].channels) == 11
    assert (
        run.results["accuracy"].mean()
        > fit_only(tmp_path, **keys).results["accuracy"].mean() - 0.06
        > 0.65
    )


def test_what_matching_leaves_out_is_named_and_an_untrained_class_is_refused(lab):
    write_edf(lab / "2.edf", noise(2), names=[name.replace("FC4", "FC6") for name in NAMES])
    one = LAB | {"subjects": [2]}
    dataset = only(benchmark_of(lab, **TO_LAB | {"datasets": [PUBLIC, one]}, augment="mirror"))
    assert dataset.trials.info.ch_names == ("C3", "Cz", "C4")
    assert "left out: F7, F8, FC3, FC6, Pz" in dataset.warnings[0]
    feet = PUBLIC | {"parameters": PUBLIC["parameters"] | {"classes": [*HANDS.values(), "feet"]}}
    keys = {"datasets": [feet, LAB | {"train_only": True}], "evaluation": "CrossDataset"}
    with pytest.raises(InputError, match='no dataset to train on has "feet"'):
        benchmark_of(lab, **keys, trials={"classes": [*HANDS.values(), "feet"]})
