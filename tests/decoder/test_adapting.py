"""`adapt` saves what a study's calibration measures."""

import json
import shutil
from datetime import UTC, datetime
from functools import cache

import mne
import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file
from statsmodels.stats.proportion import proportion_confint

from mieeg_bench import adapt_decoder, load_decoder, train_decoder
from mieeg_bench.datasets import Simulated
from mieeg_bench.decoder import adapting, held_out
from mieeg_bench.decoder.folder import _checksums, read_card
from mieeg_bench.decoder.labels import labels_for
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.fitting.calibration import weight_for
from mieeg_bench.models.symmetric import SymmetricTangentClassifier
from mieeg_bench.training.weights import Weights
from tests.decoder.test_decoder_format import RECORDING, STORED
from tests.decoder.test_decoder_physionet import CHANNELS, COLUMNS, runs  # noqa: F401
from tests.quick_runs import command
from tests.studies import SMALL, TINY_NETWORKS, fit_only, write_study

pytestmark = pytest.mark.slow

DATA = SMALL | {"n_subjects": 4, "n_sessions": 1, "n_runs": 3, "n_trials": 10, "sfreq": 128}
TRAINED = [{"name": "Simulated", "parameters": DATA, "subjects": [1, 2, 3]}]
SWAPPED = {"left_hand": "right_hand", "right_hand": "left_hand"}
GRID = """name: Grid
pipeline:
  - {name: Covariances, from: pyriemann.estimation}
  - {name: TangentSpace, from: pyriemann.tangentspace}
  - {name: SVC, from: sklearn.svm}
param_grid: {svc__C: [0.01, 100]}
"""
NEIGHBOURS = """name: Near
pipeline:
  - {name: Covariances, from: pyriemann.estimation}
  - {name: TangentSpace, from: pyriemann.tangentspace}
  - {name: KNeighborsClassifier, from: sklearn.neighbors, parameters: {n_neighbors: 70}}
"""


def runs_of(subject):
    sessions = Simulated(**DATA)._get_single_subject_data(subject)
    return [raw.pick("eeg") for raw in sessions["0"].values()]


NEW = runs_of(4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    @cache
    def trained(name="TangentSpace", align=None):
        folder = tmp_path_factory.mktemp("shared")
        keys = {"trials": {"sfreq": 100, "tmax": 2, "align": align}, "training": {"max_epochs": 1}}
        keys |= {"datasets": TRAINED, "calibration": {"trials": [4], "epochs": 2}}
        study = write_study(folder, pipelines=[name], **keys)
        return train_decoder(study, name, folder / "model", device="cpu", quiet=True)

    return trained


@pytest.mark.parametrize(
    "pipeline",
    [{"base": name} for name in ("TangentSpace", "Best", "BestWithEEGNet", "Grid")] + TINY_NETWORKS,
    ids=lambda entry: entry["base"],
)
def test_it_gives_the_predictions_of_a_studys_calibration(tmp_path, runs, pipeline):  # noqa: F811
    name = pipeline["base"]
    if name == "Grid":
        (tmp_path / "grid.yml").write_text(GRID)
        pipeline = {"base": "grid.yml"}
    keys = {
        "pipelines": [pipeline],
        "trials": {"channels": CHANNELS, "band": [8, 32], "tmax": 2, "sfreq": 128},
        "training": {"max_epochs": 1},
        "augment": "mirror",
        "calibration": {"trials": [30], "epochs": 2},
    }
    datasets = [{"name": "PhysionetLeftRight", "subjects": [11, 12, 13]}]
    evaluation = {"name": "CrossSubject", "test_subjects": [13]}
    curve = fit_only(tmp_path, datasets=datasets, evaluation=evaluation, **keys).calibrated
    study = write_study(tmp_path, datasets=[datasets[0] | {"subjects": [11, 12]}], **keys)
    shared = train_decoder(study, name, tmp_path / "shared", device="cpu", quiet=True)
    adapted = adapt_decoder(shared, runs[:2], tmp_path / "adapted", quiet=True)
    before, expected = (curve[curve["n"] == n][COLUMNS].reset_index(drop=True) for n in (0, 30))
    assert not before.equals(expected)
    found = load_decoder(adapted).predict(runs[2])
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, rtol=0, check_dtype=False)


def accuracy(folder, raw, renamed=None):
    cues = pd.Series(raw.annotations.description).replace(renamed or {})
    return (load_decoder(folder).predict(raw)["predicted"] == cues).mean()


def test_the_command_learns_a_person_whose_markers_mean_the_opposite(model, tmp_path):
    files = [tmp_path / f"{number}_raw.fif" for number in range(2)]
    for raw, file in zip(NEW, files, strict=False):
        raw.save(file)
    events, out = "left_hand=right_hand,right_hand=left_hand", tmp_path / "new"
    said = command("adapt", model(), *files, "--out", out, "--events", events)
    assert "20 left_hand, 20 right_hand" in said and "Adapting helps" in said
    assert accuracy(model(), NEW[2], SWAPPED) < 0.3 < 0.7 < accuracy(out, NEW[2], SWAPPED)
    person = read_card(out).personal
    assert (person.recordings, person.n_trials) == (["0_raw.fif", "1_raw.fif"], 40)
    hits = np.mean([accuracy(model(), raw, SWAPPED) for raw in NEW[:2]])
    before, n = person.check.before, 40 / 2  # the folds train on each other
    expected = hits, *proportion_confint(hits * n, n, method="wilson")
    assert (before.score, before.low, before.high) == pytest.approx(expected)
    assert f"{100 * before.low:.1f} to {100 * before.high:.1f}) before" in said


def test_labels_that_mean_nothing_seldom_seem_to_help(model, tmp_path):
    rng, scores = np.random.default_rng(0), []
    for _ in range(6):
        raw = NEW[0].copy()
        raw.annotations.description = rng.permutation(raw.annotations.description)
        check = read_card(adapt_decoder(model(), raw, tmp_path / "new", quiet=True)).personal.check
        scores.append(check.after.score)
        assert check.p > 0.05
    assert np.mean(scores) < 0.62


def test_few_trials_are_called_too_few_and_fewer_are_refused(model, tmp_path, capsys):
    raw, labels = NEW[0].copy(), NEW[0].annotations.description
    first = [np.flatnonzero(labels == name)[:2] for name in SWAPPED]
    raw.set_annotations(NEW[0].annotations[np.sort(np.concatenate(first))])
    adapt_decoder(model(), raw, tmp_path / "new")
    assert "too few to tell" in capsys.readouterr().err
    with pytest.raises(InputError, match="at least 2 trials of each class.*--events"):
        adapt_decoder(model(), raw.set_annotations(raw.annotations[1:]), tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_days_are_aligned_apart(model, tmp_path):
    def predictions(gain, day):
        other = NEW[1].copy().apply_function(lambda volts: gain * volts, picks="C3")
        days = (datetime(2020, 1, number, tzinfo=UTC) for number in (1, day))
        both = [raw.set_meas_date(at) for raw, at in zip([NEW[0].copy(), other], days, strict=True)]
        out = adapt_decoder(model(align="riemannian"), both, tmp_path / "new", quiet=True)
        assert read_card(out).personal.n_sessions == day
        return load_decoder(out).predict(NEW[2])["p_left_hand"]

    apart, together = (np.abs(predictions(3, day) - predictions(1, day)).max() for day in (2, 1))
    assert apart < together / 3


def test_adapting_again_starts_from_the_shared_model_also_in_its_own_folder(model, tmp_path):
    once = adapt_decoder(model("EEGNet"), NEW[1], tmp_path / "once", quiet=True)
    twice = adapt_decoder(model("EEGNet"), NEW[0], tmp_path / "twice", SWAPPED, quiet=True)
    adapt_decoder(twice, NEW[1], twice, {name: name for name in SWAPPED}, quiet=True)
    pd.testing.assert_frame_equal(*(load_decoder(f).predict(NEW[2]) for f in (once, twice)))
    shared, own = Weights.find(str(model("EEGNet"))), Weights.find(str(once))
    assert own.seen > shared.seen | set(read_card(once).personal.signatures)
    assert any(
        (value != load_file(shared.file)[n]).any() for n, value in load_file(own.file).items()
    )
    own.file.write_bytes(shared.file.read_bytes())
    with pytest.raises(InputError, match="personal-network.safetensors is damaged"):
        load_decoder(once)


def test_a_study_refuses_adapted_weights_for_their_own_person(model, tmp_path):
    own = adapt_decoder(model("EEGNet"), NEW[0], tmp_path / "own", quiet=True)
    with pytest.raises(InputError, match="weights were trained on"):
        fit_only(
            tmp_path,
            datasets=[{"name": "Simulated", "parameters": DATA, "subjects": [4]}],
            evaluation="WithinSession",
            trials={"sfreq": 100, "tmax": 2},
            pipelines=[{"base": "EEGNet", "weights": str(own)}],
        )


def test_a_training_recording_is_named_and_one_that_comes_twice_is_refused(model, tmp_path, capsys):
    adapt_decoder(model(), runs_of(1)[0], tmp_path / "new")
    assert "trained on some of these recordings" in capsys.readouterr().err
    with pytest.raises(InputError, match="same signal"):
        adapt_decoder(model(), [NEW[0], NEW[0].copy()], tmp_path / "new")


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ("left_hand", "needs its class, as in left_hand=left_hand"),
        ("left_hand=lefthand", 'no class "lefthand". Did you mean "left_hand"'),
        ("a=left_hand,a=right_hand", "two classes"),
        ({"left_hand": "left_hand", 3: "right_hand"}, 'no marker "3"'),
    ],
)
def test_bad_events_are_refused(model, tmp_path, events, words):
    with pytest.raises(InputError, match=words):
        adapt_decoder(model(), NEW[0], tmp_path / "new", events)


def test_a_public_datasets_numbers_are_no_labels_in_another_lab(model):
    card = read_card(model())
    assert "1" in card.reading.markers["left_hand"]
    assert labels_for(card, None) == {name: name for name in SWAPPED}


@pytest.mark.parametrize("name", ["1/steps", "2/steps", "3/online", "4/network", "5/adapting"])
def test_an_earlier_format_must_be_trained_again(name, tmp_path):
    with pytest.raises(InputError, match="Train it again"):
        adapt_decoder(STORED.parent / f"format-{name}", RECORDING, tmp_path / "new")


@pytest.mark.parametrize("name", ["network", "steps"])
def test_a_stored_decoder_of_format_6_is_adapted_again_as_it_was(name, tmp_path):
    folder, events = STORED.parent / "format-6" / name, "T1=left_hand,T2=right_hand"
    again = read_card(adapt_decoder(folder, RECORDING, tmp_path / "new", events, quiet=True))
    assert again.personal.weight == pytest.approx(read_card(folder).personal.weight)
    assert again.personal.signatures == read_card(folder).personal.signatures


def test_no_name_on_the_card_is_imported(model, tmp_path):
    folder = shutil.copytree(model(), tmp_path / "model")
    card = json.loads((folder / "decoder.json").read_bytes())
    card["training"]["steps"][0]["from"] = "absent_module"
    del card["sha256"]
    (folder / "decoder.json").write_text(json.dumps(card | {"sha256": _checksums(folder, card)}))
    assert read_card(adapt_decoder(folder, NEW[0], tmp_path / "new", quiet=True)).personal


def test_a_loss_of_ones_own_needs_trust(tmp_path):
    training = {"max_epochs": 1, "loss": "torch.nn.MultiMarginLoss"}
    keys = {"trials": {"sfreq": 100, "tmax": 1}, "calibration": {"trials": [4], "epochs": 1}}
    study = write_study(tmp_path, datasets=TRAINED, pipelines=["EEGNet"], training=training, **keys)
    shared = train_decoder(study, "EEGNet", tmp_path / "shared", quiet=True)
    with pytest.raises(InputError, match="--trust"):
        adapt_decoder(shared, NEW[0], tmp_path / "new")
    assert load_decoder(adapt_decoder(shared, NEW[0], tmp_path / "new", trusted=[training["loss"]]))


@pytest.mark.parametrize("adapt", ["batch_norm", "t_time", {"name": "mcc", "steps": 2}])
def test_a_network_that_adapts_without_labels_is_tuned_too(tmp_path, adapt):
    keys = {"trials": {"sfreq": 100, "tmax": 1}, "calibration": {"trials": [4], "epochs": 1}}
    keys |= {"pipelines": [{"base": "EEGNet", "adapt": adapt}], "training": {"max_epochs": 1}}
    study = write_study(tmp_path, datasets=TRAINED, augment="mirror", **keys)
    shared = train_decoder(study, "EEGNet", tmp_path / "shared", quiet=True)
    decoder = load_decoder(adapt_decoder(shared, NEW[0], tmp_path / "new", quiet=True))
    before, after = (one.predict(NEW[1])["p_left_hand"] for one in (load_decoder(shared), decoder))
    assert after.between(0, 1).all() and not np.allclose(before, after)


def needing_70_trials(folder):
    (folder / "near.yml").write_text(NEIGHBOURS)
    datasets = [TRAINED[0] | {"subjects": [1, 2]}]
    study = write_study(folder, datasets=datasets, pipelines=["near.yml"], trials={"tmax": 1})
    return train_decoder(study, "Near", folder / "shared")


def test_a_failed_rehearsal_does_not_cost_the_model(tmp_path, capsys):
    rule = read_card(needing_70_trials(tmp_path)).calibration.rule
    assert (rule.worth, rule.n_rehearsed) == (40, 0)
    assert "rehearsal for `adapt` failed" in capsys.readouterr().err


def test_a_personal_model_that_cannot_predict_is_not_saved(tmp_path):
    with pytest.raises(RunError, match="more labelled trials"):
        adapt_decoder(needing_70_trials(tmp_path), NEW[0], tmp_path / "new", quiet=True)
    assert not (tmp_path / "new").exists()


def test_the_new_model_keeps_the_persons_markers_and_offset(model, tmp_path):
    def in_another_lab(raw):  # whose 1 is a fixation cross, and the training's left hand
        cues = raw.annotations
        codes = np.where(cues.description == "left_hand", "2", "3")
        marks = mne.Annotations(cues.onset - 1, 0, codes) + mne.Annotations(cues.onset - 2, 0, "1")
        return raw.copy().set_annotations(marks)

    events = "2=left_hand,3=right_hand"
    new = adapt_decoder(model(), in_another_lab(NEW[0]), tmp_path / "new", events, 1, quiet=True)
    onsets = load_decoder(new).predict(in_another_lab(NEW[1]))["onset"]
    np.testing.assert_allclose(onsets, NEW[1].annotations.onset, atol=0.01)
    assert labels_for(read_card(new), None) == {"2": "left_hand", "3": "right_hand"}


def on_day(raw, day, only=None):
    raw = raw.copy().set_meas_date(datetime(2020, 1, day, tzinfo=UTC))
    if only:
        raw.set_annotations(raw.annotations[raw.annotations.description == only])
    return raw


def test_one_run_for_each_class_is_named_and_never_aligned_apart(model, tmp_path, capsys):
    raws = [on_day(NEW[0], 1, "left_hand"), on_day(NEW[1], 2, "right_hand")]
    assert read_card(adapt_decoder(model(), raws, tmp_path / "new")).personal.check is None
    assert "classes come in blocks" in capsys.readouterr().err
    with pytest.raises(InputError, match="session of recording 1.*all its trials are left_hand"):
        adapt_decoder(model(align="riemannian"), raws, tmp_path / "new")


def test_an_aborted_session_neither_stops_nor_sways_the_held_out_score(model, tmp_path):
    raws = [on_day(NEW[0], 1), on_day(NEW[1], 2).crop(0, NEW[1].annotations.onset[1] - 1)]
    check = read_card(adapt_decoder(model(), raws, tmp_path / "new", quiet=True)).personal.check
    hits = np.average([accuracy(model(), raw) for raw in raws], weights=[20, 1])
    assert check.n_trials == 21 and check.before.score == pytest.approx(hits, abs=0.02)


def test_the_shared_model_sees_each_trial_once_and_weighs_as_if_asked_in_each_fold(
    model, tmp_path, monkeypatch
):
    shared, seen = model("Best"), []
    predict_proba = SymmetricTangentClassifier.predict_proba

    def counting(self, X):
        seen.append(len(X))
        return predict_proba(self, X)

    monkeypatch.setattr(SymmetricTangentClassifier, "predict_proba", counting)
    quick = read_card(adapt_decoder(shared, NEW[0], tmp_path / "quick", quiet=True)).personal
    assert sum(seen) == 3 * quick.n_trials  # shared, held out, and the saved personal model

    for module in adapting, held_out:
        monkeypatch.setattr(module, "weight_for", lambda *given: weight_for(*given[:4]))
    assert read_card(adapt_decoder(shared, NEW[0], tmp_path / "slow", quiet=True)).personal == quick
