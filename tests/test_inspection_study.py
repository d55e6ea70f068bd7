"""The study that `inspect` writes: its guesses, its mends, and that it runs."""

import warnings

import numpy as np
import pandas as pd
import pytest
import yaml

from mieeg_bench import inspect_data
from mieeg_bench.inspection import survey
from mieeg_bench.inspection.cues import guess_classes
from mieeg_bench.inspection.draft import Draft
from mieeg_bench.inspection.folders import read_folder
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.signal.quality import Quality
from mieeg_bench.study import load_study
from tests import browser
from tests.lab_files import CODES, CUES, EVENTS, NAMES, SFREQ, lab_study, noise, write_edf
from tests.other_formats import signal_table, write_xdf
from tests.studies import QUIET, write_study

pytestmark = pytest.mark.slow

SECONDS = 75
MARKERS = [(cue, str(code)) for cue, code in zip(CUES[:12], [1, 2, 2, 1, 1, 2] * 2, strict=True)]
TIMES = np.arange(SECONDS * SFREQ) / SFREQ


@pytest.fixture(autouse=True)
def no_figures(request, monkeypatch):
    def save(path, *_):
        path.parent.mkdir(exist_ok=True)
        path.touch()

    if "enlarge" not in request.node.name:
        monkeypatch.setattr(survey, "save_subject_figure", save)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def eeg(seed, n_chans=8, loud=()):
    values = noise(seed, n_chans)[:, : len(TIMES)]
    values[list(loud)] *= 30
    return values


def write_table(path, values, **columns):
    table = pd.DataFrame({"Time": TIMES} | dict(zip(NAMES, values.round(2), strict=False)))
    for heading, markers in columns.items():
        table[heading] = pd.Series({round(onset * SFREQ): text for onset, text in markers})
    table.to_csv(path, index=False)


class Inspected:
    def __init__(self, source, out):
        self.page = inspect_data(source, out, quiet=True).read_text("utf-8")
        self.path = out / "study.yml"
        self.text = self.path.read_text("utf-8")
        self.study = yaml.safe_load(self.text)
        self.parameters = self.study["datasets"][0].get("parameters")
        self.problems = pd.read_csv(out / "problems.csv", dtype=str, keep_default_na=False)

    def trials(self):
        datasets = prepare_benchmark(self.path, None, QUIET).datasets.values()
        return pd.concat([dataset.table for dataset in datasets])

    def comment_on(self, key):
        above = self.text.partition(f" {key}:")[0].splitlines()[:-1]
        start = max(n for n, line in enumerate(above) if not line.strip().startswith("#")) + 1
        return " ".join(line.strip("# ") for line in above[start:])


@pytest.mark.parametrize("names", [NAMES, ["C3", "Cz", "C4"]])
def test_one_persons_noisy_channel_is_mended_for_that_person_alone(data, tmp_path, names):
    for subject in (1, 2, 3):
        values = eeg(subject, len(names), loud=[names.index("C3")] if subject == 2 else [])
        write_edf(data / f"sub-{subject}.edf", values, MARKERS, names=names)
    first = Inspected(data, tmp_path / "first")
    assert first.study["trials"]["bad_channels"] == {2: ["C3"]}
    assert "exclude" not in first.parameters
    assert first.study["evaluation"] == "CrossSubject"
    assert first.problems["status"].tolist() == ["mended"]
    assert len(first.trials()) == 36

    again = Inspected(first.path, tmp_path / "again")
    assert again.problems["status"].tolist() == ["already mended"]
    assert "Open problems: none" in again.page
    assert Inspected(first.path, tmp_path / "first").text == first.text


def test_unnamed_channels_ask_for_names_and_only_unused_inputs_are_left_out(data, tmp_path):
    for subject in (1, 2, 3):
        values = eeg(subject, loud=[2] if subject == 2 else [])
        values[7] = np.random.default_rng(subject).normal(0, 0.01, len(TIMES))
        names = [f"Ch{number}" for number in range(1, 9)]
        write_edf(data / f"sub-{subject}.edf", values, MARKERS, names=names)
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["exclude"] == ["Ch8"]
    (left,) = found.problems.query("status == 'open'").itertuples()
    assert (left.subject, left.channel) == ("2", "Ch3")
    assert all("channel_names" in text for text in (left.advice, found.text, found.page))

    del found.parameters["exclude"]
    found.parameters["channel_names"] = NAMES
    named = Inspected(write_study(tmp_path, **found.study), tmp_path / "named")
    assert named.study["trials"]["bad_channels"] == {1: ["Pz"], 2: ["FC3", "Pz"], 3: ["Pz"]}


@pytest.mark.parametrize("n_chans", [4, 12])
def test_no_line_is_offered_for_a_wholly_bridged_cap(data, tmp_path, n_chans):
    names = [*NAMES, "CP3", "CP4", "P3", "P4"][:n_chans]
    write_edf(data / "sub-1.edf", eeg(0, 1) + eeg(1, n_chans) / 100, MARKERS, names=names)
    found = Inspected(data, tmp_path / "seen")
    assert set(found.problems[["problem", "status", "mend"]].itertuples(False, None)) == {
        ("bridged", "open", "")
    }
    assert "no line mends" in found.page
    assert "Mend" not in found.text


def test_hum_is_mended_only_by_a_notch_at_its_own_frequency(data, tmp_path):
    write_edf(data / "1.edf", eeg(0) + 60 * np.sin(2 * np.pi * 60 * TIMES), MARKERS)
    study = write_study(data, **lab_study(trials={"notch": 50}))
    before = study.read_bytes()
    found = Inspected(study, tmp_path / "seen")
    assert (found.problems["status"].item(), found.study["trials"]["notch"]) == ("mended", [50, 60])
    assert Inspected(found.path, tmp_path / "again").problems["status"].item() == "already mended"
    assert study.read_bytes() == before


def test_mends_that_leave_out_files_and_people_do_not_clash(data, tmp_path):
    for subject in (1, 2, 4, 5, 6):
        values = eeg(subject, loud=[0]) * (5 if subject == 1 else 1)
        markers = [(onset, "1") for onset, _ in MARKERS] if subject == 6 else MARKERS
        write_edf(data / f"sub-{subject}.edf", values, markers)
    (data / "sub-3.edf").write_text("not a recording")
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["skip"] == ["sub-3.edf"]
    assert set(found.study["trials"]["bad_channels"]) == set(found.trials()["subject"]) == {2, 4, 5}
    assert "open" not in set(Inspected(found.path, tmp_path / "again").problems["status"])


def test_a_broken_run_goes_and_its_person_stays(data, tmp_path):
    for subject, run in [(1, 1), (1, 2), (2, 1), (3, 1)]:
        values = eeg(10 * subject + run, loud=range(6) if run == 2 else [])
        write_edf(data / f"sub-{subject}_run-{run}.edf", values, MARKERS)
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["skip"] == ["sub-1_run-2.edf"]
    assert set(found.trials()["subject"]) == {1, 2, 3}


def test_a_person_stays_if_the_study_cannot_run_without_them(data, tmp_path):
    for subject in (1, 2, 3):
        write_edf(data / f"{subject}.edf", eeg(subject) * (4 if subject == 1 else 1), MARKERS)
    evaluation = {"name": "CrossSubject", "test_subjects": [1]}
    found = Inspected(write_study(data, **lab_study(evaluation=evaluation)), tmp_path / "seen")
    assert "would not run" in found.problems["advice"].item()
    assert set(found.trials()["subject"]) == {1, 2, 3}


def test_a_mended_study_finds_its_files_and_tells_datasets_apart(data, tmp_path):
    datasets = []
    for number, lab in enumerate("ab"):
        write_edf(data / f"{lab}1_1.edf", eeg(number, loud=[number]), MARKERS)
        (data / f"{lab}1_2.edf").write_text("not a recording")
        parameters = {"files": lab + "{subject}_{run}.edf", "events": EVENTS}
        parameters["reader"] = "labs_own_step.read"
        datasets.append({"name": "Recordings", "parameters": parameters, "people": lab})
    (data / "labs_own_step.py").write_text(
        "import mne\nfrom sklearn.dummy import DummyClassifier as Step\n"
        "def read(path): return mne.io.read_raw(path)"
    )
    (data / "mine.yml").write_text("name: Mine\npipeline: [{name: Step, from: labs_own_step}]")
    study = write_study(data, datasets=datasets, evaluation="WithinSession", pipelines=["mine.yml"])
    found = Inspected(study, tmp_path / "seen")
    assert len(found.trials()) == 24
    again = Inspected(found.path, tmp_path / "again").problems
    assert again[["channel", "status"]].to_numpy().tolist() == [
        ["F7", "already mended"], ["F8", "already mended"],
    ]  # fmt: skip


def test_a_column_and_a_unit_are_guessed_in_commented_lines(data, tmp_path):
    answers = [(onset + 2, text) for onset, text in MARKERS]
    write_table(data / "run.csv", eeg(0), response=answers, shown=MARKERS)
    found = Inspected(data, tmp_path / "seen")
    assert (found.parameters["marker_column"], found.parameters["unit"]) == ("shown", "uV")
    for key in ("marker_column", "unit", "events", "interval", "files"):
        assert found.comment_on(key).startswith("Guessed")
    assert "response" in found.comment_on("marker_column")
    assert found.trials()["onset"].tolist() == [onset for onset, _ in MARKERS]


def test_a_study_gets_the_line_that_its_files_leave_open(data, tmp_path):
    write_table(data / "1.csv", eeg(0), shown=MARKERS)
    found = Inspected(write_study(data, **lab_study("{subject}.csv")), tmp_path / "seen")
    assert found.comment_on("marker_column").startswith("Guessed")
    assert set(found.trials()["label"]) == {"left", "right"}


def test_a_table_of_events_and_its_columns_are_guessed(data, tmp_path):
    for folder in ("eeg", "cues"):
        (data / folder).mkdir()
    write_table(data / "eeg" / "run.csv", eeg(0))
    onsets, labels = zip(*MARKERS, strict=True)
    columns = {"cue_time": onsets, "predicted_label": labels[::-1], "true_class": labels}
    pd.DataFrame(columns).to_csv(data / "cues" / "run.csv", index=False)
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["events_file"] == "cues/{stem}.csv"
    assert found.trials()["label"].tolist() == [f"class {label}" for label in labels]


def test_classes_in_the_names_of_single_trials_are_guessed(data, tmp_path):
    labels = [("grasp", "pinch")[code - 1] for code in CODES[:14]]
    for number, label in enumerate(labels):
        table = signal_table(eeg(number)[:, : 2 * SFREQ], NAMES, SFREQ, []).drop(columns="Marker")
        table.to_csv(data / f"{label}_{number}.csv", index=False)
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["files"] == "{label}_{run}.csv"
    assert found.trials()["label"].tolist() == labels


def test_trials_numbered_within_each_class_are_not_guessed_to_have_been_mixed(data, tmp_path):
    for number in range(20):
        table = signal_table(eeg(number)[:, : 2 * SFREQ], NAMES, SFREQ, []).drop(columns="Marker")
        table.to_csv(data / f"{('left', 'right')[number % 2]}_{number // 2 + 1}.csv", index=False)
    found = Inspected(data, tmp_path / "seen")
    assert "facts" not in found.study["datasets"][0]  # drift would score if they were blocks
    assert "facts: {order: by_class}" in found.text.replace("\n#", "")


def test_a_file_of_epochs_for_each_class_is_guessed(data, tmp_path):
    for seed, name in enumerate(["S1_left", "S1_right", "S2_left", "S2_right"]):
        trials = eeg(seed).reshape(8, 25, -1).swapaxes(0, 1)
        np.savez(data / f"{name}.npz", X=trials, sfreq=SFREQ, ch_names=NAMES)
    found = Inspected(data, tmp_path / "seen")
    assert found.trials()["label"].value_counts().to_dict() == {"left": 50, "right": 50}


def test_the_stream_of_cues_is_guessed_before_one_of_feedback(data, tmp_path):
    onsets, texts = np.array([onset for onset, _ in MARKERS]), [text for _, text in MARKERS]
    write_xdf(
        data / "run.xdf",
        {"name": "Amp", "rate": SFREQ, "labels": NAMES, "values": eeg(0), "stamps": 100 + TIMES},
        {"name": "OnlineFeedback", "values": texts[::-1], "stamps": 102.0 + onsets},
        {"name": "Screen", "values": texts, "stamps": 100.0 + onsets},
    )
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["marker_stream"] == "Screen"
    assert found.trials()["label"].tolist() == [f"class {text}" for text in texts]


def test_one_late_file_in_another_unit_gets_its_own(data, tmp_path):
    for run in range(1, 9):
        write_edf(
            data / f"run{run}.edf", eeg(run, 3), MARKERS, "mV" if run == 8 else "uV", NAMES[4:7]
        )
    found = Inspected(data, tmp_path / "seen")
    assert found.parameters["unit"] == {"run8.edf": "uV"}
    assert found.problems.empty


def test_what_cannot_be_guessed_is_asked_for_and_the_rest_is_guessed_then(data, tmp_path):
    (data / "s1.npz").write_text("damaged")
    np.savez(data / "s2.npz", X=noise().reshape(8, 50, -1).swapaxes(0, 1), y=[*CODES, *CODES, 1, 2])
    found = Inspected(data, tmp_path / "seen")
    assert found.comment_on("sfreq").startswith("FILL IN")
    assert "does not run yet" in found.page
    found.parameters["sfreq"] = SFREQ
    assert len(Inspected(write_study(data, **found.study), tmp_path / "again").trials()) == 50


@pytest.mark.parametrize(
    ("names", "subjects"),
    [
        ("S01_run1 S01_run2 S02_run1 S02_run2_redo", "1 2"),
        ("S01_run1 S01_run2 S02_run1_redo", "1 2"),
        ("sub-p1 sub-p2", "1 2"),
        ("sub-1_run-1 sub-1_run-2 sub-2_run-1 test", "1 2"),
        ("P1/first P1/deeper/down P2/one_more", "P1 P2"),
        ("run1 run2 run3_again", None),
        ("monday tuesday", None),
        ("1 2 3", None),
        ("ann_s1 ann_s2", None),
        ("ann/s1 ann/s2 bob/s1", None),
        ("ann_marie_1 ann_marie_2 bob_1", None),
        ("rec_2024-01-15_10-30-00 rec_2024-01-15_10-42-10", None),
        ("sub-01_hands sub-01_grasp", None),
    ],
)
def test_only_names_that_say_who_is_who_make_people(data, names, subjects):
    for name in names.split():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / f"{name}.edf").touch()
    folder = read_folder(data, data / "seen")
    assert folder.names_people == bool(subjects)
    source = Draft.for_folder().source(folder.datasets[0].buildable)
    if subjects:
        assert list(map(str, source.subjects)) == subjects.split()
    n_files = sum(len(source.dataset.runs_of(subject)) for subject in source.subjects)
    is_told = "leaves out test.edf" in folder.datasets[0].reasons["files"]
    assert n_files + is_told == len(names.split())


def test_files_that_may_be_one_persons_are_not_tested_across_subjects(data, tmp_path):
    for seed, name in enumerate(["monday", "tuesday"]):
        write_edf(data / f"{name}.edf", eeg(seed), MARKERS)
    found = Inspected(data, tmp_path / "seen")
    assert found.study["evaluation"] == "WithinSession"
    assert "different people?" in found.text


@pytest.mark.parametrize("seed", range(10))
def test_classes_are_told_from_the_markers_around_them(seed):
    rng = np.random.default_rng(seed)
    codes = [str(code) for code in rng.permutation(np.arange(100, 200))[:14]]
    classes, files = codes[: rng.integers(2, 5)], []
    for _ in range(rng.integers(1, 7)):
        labels = rng.permutation(classes * 12)
        cues = 10 + np.cumsum(rng.uniform(7, 9, len(labels)))
        onsets = {name: cues[labels == name] for name in classes}
        onsets |= {codes[4]: cues[:1] - 9, codes[5]: cues[-1:] + 9}  # the run's start and end
        onsets |= {codes[6]: cues - 2, codes[7]: cues + 4}  # the trial's
        onsets |= {codes[8]: cues[::6] - 3, codes[9]: cues[5::6] + 4.5}  # a block's
        is_hit = rng.random(len(cues)) < 0.6
        onsets |= {codes[10]: cues[is_hit] + 4.2, codes[11]: cues[~is_hit] + 4.2}  # feedback
        files.append(onsets)
    assert guess_classes(files) == sorted(classes)
    assert guess_classes([{code: run[code] for code in codes[4:6]} for run in files]) == []


def test_users_text_survives_in_lines_and_comments(tmp_path):
    draft, events = Draft.for_folder(), {"08": "1e3", "no": "a: b # c", "x\ny": "{ü}"}
    draft.content["datasets"] = [{"name": "Recordings"}]
    draft.state(("datasets", 0, "parameters", "events"), events, "a\nseeds: [1]\u2028seeds: [2]")
    (tmp_path / "study.yml").write_text(draft.text(), "utf-8")
    study, _ = load_study(tmp_path / "study.yml")
    assert (study.datasets[0].parameters["events"], study.seeds) == (events, [2024])


@pytest.mark.parametrize("n_times", [1, 2, 16, 40, 300, 3000])
@pytest.mark.parametrize("fill", [0, np.nan, np.inf])
def test_dead_channels_and_short_runs_raise_no_warning(n_times, fill):
    for n_dead in (1, 3, 4):
        values = noise(0, 4, 250)[:, :n_times] + 50 * np.sin(0.4 * np.pi * np.arange(n_times))
        values[:n_dead] = fill
        with warnings.catch_warnings(action="error"):
            quality = Quality(values, 250, NAMES[:4])
            quality.typical_spectrum()
            assert {found.channel for found in quality.findings()} >= set(NAMES[:n_dead])


def test_a_click_enlarges_a_figure(data, tmp_path):
    write_edf(data / "run.edf", eeg(0), MARKERS)
    with browser.page() as page:
        page.goto(inspect_data(data, tmp_path / "seen", quiet=True).as_uri())
        image = page.locator("figure img")
        before = image.bounding_box()["width"]
        image.click()
        assert image.bounding_box()["width"] > 1.5 * before
