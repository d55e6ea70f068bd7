import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mieeg_bench import run_study
from mieeg_bench.controls import features
from mieeg_bench.controls.decoding import hits_under
from mieeg_bench.datasets import Simulated
from mieeg_bench.datasets.physionet import PHYSIONET_CHANNELS
from mieeg_bench.datasets.simulated import CHANNELS_2A
from tests import studies
from tests.lab_files import CODES, CUES, SFREQ, lab_study, noise, write_edf
from tests.splits.test_leaks import record
from tests.studies import benchmark_of, write_study

pytestmark = pytest.mark.slow

SMALL = {"n_subjects": 2, "n_sessions": 1, "n_runs": 2, "n_trials": 10, "sfreq": 100}
SMALL |= {"channels": ["Fz", "F7", "F8", "C3", "C4"]}


def study(evaluation="CrossSubject", band=(0.5, 40), **parameters):
    return {
        "datasets": [{"name": "Simulated", "parameters": SMALL | parameters}],
        "evaluation": evaluation,
        "trials": {"band": list(band), "sfreq": 100},
    }


def tripped(folder, *arguments, **keys):
    controls = studies.controls_of(benchmark_of(folder, **study(*arguments, **keys)))
    return [control.control for control in controls if control.beats_chance]


@pytest.mark.parametrize(
    ("names", "pair", "front"),
    [
        (PHYSIONET_CHANNELS, ["F7", "F8"], ["Fp1", "Fpz", "Fp2"]),
        (CHANNELS_2A, ["FC3", "FC4"], ["Fz"]),
        (["C3", "Cz", "C4", "E17"], [], []),
    ],
)
def test_the_eyes_are_watched_at_the_outermost_and_the_foremost_channels(names, pair, front):
    assert features.frontal_channels(names) == (pair, front)


def test_many_labellings_at_once_equal_a_ridge_classifier_for_each():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(60, 5)), rng.integers(3, size=(60, 4))
    train, test = np.arange(40), np.arange(40, 60)
    hits = hits_under(values, [(train, test)], labels, labels)
    assert np.isnan(hits[train]).all()
    for column, y in enumerate(labels.T):
        peer = make_pipeline(StandardScaler(), RidgeClassifier(9)).fit(values[train], y[train])
        np.testing.assert_array_equal(hits[test, column], peer.predict(values[test]) == y[test])


def test_planted_eye_movement_opens_the_report(tmp_path):
    path = write_study(tmp_path, **study(eye_movement=50))
    run_study(path, out := tmp_path / "run", jobs=0, quiet=True)
    table = pd.read_csv(out / "controls.csv")
    assert list(table) == ["control", "dataset", "subject", "accuracy", "n_trials", "evaluation"]
    means = table.groupby("control")["accuracy"].mean()
    assert means["eyes"] > 0.9 > 0.65 > max(means["before_cue"], means["shuffled"])
    opening, _, rest = (out / "report/index.html").read_text("utf-8").partition('id="contents"')
    assert "failed control (eyes)" in opening
    caution = rest.partition('id="caution-1"')[2].partition("</p>")[0]
    assert caution.count("beats chance") == 1
    assert "F7 − F8" in caution
    assert "band: [8, 32]" in caution


def test_planted_drift_is_found_before_the_cue_unless_the_folds_keep_blocks_whole(tmp_path):
    shuffled = {"name": "WithinSession", "split": "shuffled"}
    assert tripped(tmp_path, shuffled, drift=0.3, n_subjects=4) == ["before_cue"]
    assert tripped(tmp_path, "WithinSession", drift=0.3, n_subjects=4) == []


def test_drift_rarely_trips_a_control_when_blocks_stay_whole(tmp_path):
    alarms = [tripped(tmp_path, "WithinSession", drift=0.3, n_runs=3, seed=s) for s in range(12)]
    assert sum(map(bool, alarms)) <= 1


def test_the_window_ends_at_the_marker_when_a_users_trials_start_later(tmp_path):
    def seen(interval):
        parameters = {
            "files": "{subject}.fif",
            "events": {"a": "a", "b": "b"},
            "interval": interval,
        }
        datasets = [{"name": "Recordings", "parameters": parameters}]
        (dataset,) = benchmark_of(
            tmp_path, datasets=datasets, evaluation="WithinSession"
        ).datasets.values()
        return features.before_cue(dataset).values

    record(tmp_path / "1.fif")
    late = seen([1, 4])
    assert np.isfinite(late).all()
    np.testing.assert_array_equal(late, seen([0, 4]))


def before_cue_in(folder, raw, classes=None):
    raw.save(folder / "1_raw.fif", verbose="error")
    parameters = {"files": "{subject}_raw.fif", "events": {name: name for name in "abc"}}
    benchmark = benchmark_of(
        folder,
        datasets=[{"name": "Recordings", "parameters": parameters}],
        evaluation={"name": "WithinSession", "split": "shuffled"},
        trials={"classes": classes, "sfreq": 100},
    )
    (dataset,) = benchmark.datasets.values()
    return dataset.table, features.before_cue(dataset), studies.controls_of(benchmark)[1]


def cued(seconds, cues, labels, seed=0):
    """Return noise whose power follows the class from each cue on."""
    signal = np.random.default_rng(seed).normal(0, 1e-5, (2, round(100 * seconds)))
    for cue, label in zip(cues, labels, strict=True):
        signal[0, round(100 * cue) : round(100 * cue) + 400] *= 1 + "abc".index(label)
    raw = mne.io.RawArray(signal, mne.create_info(["C3", "C4"], 100, "eeg"), verbose="error")
    return raw.set_annotations(mne.Annotations(cues, 0, list(labels)))


@pytest.mark.parametrize(
    ("seconds", "cue", "marked", "runs"),
    [
        (4, 0, True, False),
        (4, 0, False, False),
        (4.5, 0.5, False, False),
        (6, 0, True, False),  # only the mark shows that the second belongs to another epoch
        (6, 0.5, True, False),
        (6, 1.5, True, True),
        (5, 1, False, True),
    ],
)
def test_before_cue_runs_on_joined_epochs_only_if_each_holds_its_own_rest(
    tmp_path, seconds, cue, marked, runs
):
    labels = "abc" * 10
    if marked:
        raw = mne.concatenate_raws([cued(seconds, [cue], c, n) for n, c in enumerate(labels)])
    else:
        raw = cued(30 * seconds, cue + seconds * np.arange(30), labels)
    *_, control = before_cue_in(tmp_path, raw)
    assert not control.beats_chance
    assert (control.p is not None, "joined end to end" not in control.sees) == (runs, runs)


def test_a_second_inside_any_previous_trial_never_feeds_before_cue(tmp_path):
    # Each `a` follows a `c` too closely, and that class is not in the study.
    cues = 2 + np.cumsum(np.tile([6, 4.2, 6, 6], 8))
    raw = cued(200, cues, "cabb" * 8)
    table, seen, _ = before_cue_in(tmp_path, raw, ["a", "b"])
    assert list(np.isnan(seen.values).all(1)) == list(table["label"] == "a")
    assert seen.words.endswith("(16 of 24 trials)")


@pytest.mark.parametrize(
    ("names", "seen"),
    [
        (PHYSIONET_CHANNELS, "Iz O1 O2 Oz P7 P8 PO3 PO4 PO7 PO8 POz"),
        (CHANNELS_2A, "P1 P2 POz Pz"),
        (["C3", "C4", "Pz", "O1"], ""),
    ],
)
def test_the_cue_is_watched_over_the_visual_cortex_or_as_near_as_the_cap_goes(names, seen):
    assert sorted(features.posterior_channels(names)) == seen.split()


@pytest.mark.parametrize(
    ("burst", "keys", "fires"),
    [
        (0.1, {}, True),
        (0.1, {"trials": {"tmin": -1}}, True),
        (1.0, {}, False),
        (0.1, {"trials": {"tmin": 1}}, None),
        (0.1, {"parameters": {"interval": [1, 4]}}, None),
    ],
)
def test_a_posterior_response_is_found_in_the_half_second_after_the_cue(
    tmp_path, burst, keys, fires
):
    values = noise(1, n_chans=4)
    for cue, code in zip(CUES, CODES, strict=True):
        values[1 + code, round((cue + burst) * SFREQ) :][: SFREQ // 3] *= 3
    write_edf(tmp_path / "1.edf", values, names=["C3", "C4", "O1", "O2"])
    *_, control = studies.controls_of(benchmark_of(tmp_path, **lab_study(**keys)))
    assert (control.control, control.p and control.beats_chance) == ("cue_response", fires)
    assert control.p is None or control.p_corrected == min(1, 4 * control.p)


def test_clean_data_rarely_trips_a_control(tmp_path):
    assert sum(bool(tripped(tmp_path, seed=seed)) for seed in range(20)) <= 2


def test_nothing_after_the_cue_reaches_the_window_before_it(tmp_path, monkeypatch):
    def seen():
        keys = study() | {"trials": {"band": [0.5, 40], "sfreq": 250, "notch": 45}}
        (dataset,) = benchmark_of(tmp_path, **keys).datasets.values()
        return features.before_cue(dataset).values

    clean, original = seen(), Simulated._record

    def with_steps(self, *arguments):
        raw = original(self, *arguments)
        for cue in np.round(raw.annotations.onset * 100).astype(int):
            raw[:, cue : cue + 100] = raw[:, cue : cue + 100][0] + 1e-3
        return raw

    monkeypatch.setattr(Simulated, "_record", with_steps)
    assert np.isfinite(clean).all()
    np.testing.assert_array_equal(seen(), clean)


def test_a_control_that_cannot_run_says_why(tmp_path):
    eyes, *_ = studies.controls_of(benchmark_of(tmp_path, **study(channels=["C3", "C4"])))
    assert (eyes.p, eyes.sees) == (None, "the trials have no frontal channel")
