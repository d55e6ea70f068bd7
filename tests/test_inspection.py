import mne
import numpy as np
import pandas as pd
import pytest
import yaml

from mieeg_bench import inspect_data
from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.inspection import survey
from mieeg_bench.inspection.patterns import patterns_for
from mieeg_bench.signal.quality import Quality
from tests.lab_files import noise, write_edf
from tests.quick_runs import command
from tests.studies import benchmark_of, write_study

pytestmark = pytest.mark.slow


def runs_of(subject, real_data):
    with data_folder(real_data), mne.use_log_level("error"):
        return list(PhysionetLeftRight()._get_single_subject_data(subject)["0"].values())


def problems_in(folder):
    return pd.read_csv(folder / "problems.csv", dtype=str, keep_default_na=False)


@pytest.fixture
def no_figures(monkeypatch):
    def save(path, *_):
        path.parent.mkdir(exist_ok=True)
        path.touch()

    monkeypatch.setattr(survey, "save_subject_figure", save)


@pytest.fixture(scope="module")
def planted(real_data, tmp_path_factory):
    """Four real subjects with faults, and a study of them."""
    folder, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    for subject in (1, 2, 3, 4):
        for run, raw in enumerate(runs_of(subject, real_data), start=1):
            x, row, t = raw.get_data(units="uV"), raw.ch_names.index, raw.times
            if subject == 1:
                x[row("C3")] = rng.normal(0, 2000, len(t))
                x[row("P4")] = x[row("P6")] + rng.normal(0, 0.1, len(t))
                x[row("O1")], x[row("F3")] = 7, x[row("F3")].clip(-30, 30)
            if (subject, run) == (2, 2):
                x[:] = 100 * np.sign(np.sin(2 * np.pi * t)) + rng.normal(0, 1, x.shape)
            x += (subject == 3) * 80 * np.sin(2 * np.pi * 50 * t)
            x = x[:, : 160 * 13] if (subject, run) == (4, 3) else x
            new = mne.io.RawArray(x * 1e-6, raw.info, verbose="error")
            new.set_annotations(raw.annotations, verbose="error")
            new.save(folder / f"s{subject}_run{run}_raw.fif", verbose="error")
    events = {"left_hand": "left_hand", "right_hand": "right_hand"}
    files = {"files": "s{subject}_run{run}_raw.fif", "events": events}
    return folder, {"datasets": [{"name": "Recordings", "parameters": files}]}


def test_planted_faults_are_found_and_their_lines_mend_them(planted, tmp_path, no_figures):
    folder, study = planted
    inspect_data(write_study(folder, **study), tmp_path, quiet=True)
    problems = problems_in(tmp_path)
    assert set(problems[["subject", "run", "channel", "problem"]].itertuples(False, None)) >= {
        ("1", "1", "C3", "noisy"), ("1", "2", "P4", "bridged"), ("1", "2", "P6", "bridged"),
        ("1", "3", "O1", "flat"), ("1", "1", "F3", "saturated"), ("2", "2", "", "test signal"),
        ("3", "1", "", "line noise"), ("4", "3", "", "few trials"),
    }  # fmt: skip
    mended = yaml.safe_load((tmp_path / "study.yml").read_bytes())
    assert mended["datasets"][0]["parameters"]["skip"] == ["s2_run2_raw.fif", "s4_run3_raw.fif"]
    (dataset,) = benchmark_of(folder, **mended).datasets.values()
    assert not any(word in str(dataset.warnings) for word in ("C3", "Test signal", "Line noise"))


def test_a_run_names_the_faults_and_excludes_nothing(planted):
    (dataset,) = benchmark_of(planted[0], **planted[1]).datasets.values()
    for part in ("Noisy: subject 1 (C3", "Test signal: subject 2 (s2_run2_raw.fif)", "Line noise"):
        assert part in " ".join(dataset.warnings)
    assert len(dataset.trials.info.ch_names) == 64
    assert (dataset.table["subject"] == 2).sum() == 45


def test_few_untouched_channels_are_marked_and_the_bridges_are_mnes_too(real_data):
    marked = []
    for subject in range(1, 17):
        raw = runs_of(subject, real_data)[0]
        found = Quality(raw.get_data(units="uV"), 160, raw.ch_names).findings()
        marked += [(subject, f.channel, f.problem) for f in found if f.channel]
    assert len(marked) < 0.05 * 16 * 64
    subject = next(subject for subject, _, problem in marked if problem == "bridged")
    raw = runs_of(subject, real_data)[0]
    distances = np.median(mne.preprocessing.compute_bridged_electrodes(raw, verbose="error")[1], 0)
    pairs = np.argwhere(distances < 16)  # µV², MNE's own limit
    ours = {name for who, name, problem in marked if (who, problem) == (subject, "bridged")}
    assert ours <= {raw.ch_names[row] for pair in pairs for row in pair}


def test_power_drops_opposite_the_imagined_hand(real_data, tmp_path):
    study = write_study(tmp_path, datasets=[{"name": "PhysionetLeftRight", "subjects": [2, 7, 15]}])
    page = inspect_data(study, tmp_path / "out", real_data, quiet=True)
    table = pd.read_csv(tmp_path / "out" / "subjects.csv")
    for site, opposite, same in (("C3", "right", "left"), ("C4", "left", "right")):
        assert (table[f"{opposite}_hand at {site}"] < table[f"{same}_hand at {site}"]).all()
        assert (table[f"{opposite}_hand at {site}"] < 0).all()
    assert page.read_text("utf-8").count("data:image/png") == 3


def test_from_a_folder_to_a_report_takes_no_edit(quick, tmp_path, no_figures):
    for subject in (1, 2):
        (folder := tmp_path / "data" / f"P{subject:02}").mkdir(parents=True)
        for run in (1, 2):
            write_edf(folder / f"P{subject:02}_run{run}.edf", noise(10 * subject + run))
    assert "study.yml" in command("inspect", "data", "--out", "data/seen")
    draft = tmp_path / "data" / "seen" / "study.yml"
    text = draft.read_text("utf-8")
    assert "P{subject}/P{subject}_run{run}.edf" in text
    assert "Report:" in command("run", draft, "--jobs", 1)
    draft.write_text(edited := text.replace("class 1", "left"), "utf-8")
    assert "study.new.yml" in command("inspect", "data", "--out", "data/seen")
    assert draft.read_text("utf-8") == edited


def test_a_file_that_cannot_be_read_is_shown_with_its_cure(tmp_path):
    np.savez(tmp_path / "<b>.npz", X=noise().reshape(10, 8, -1), y=[1, 2] * 5)
    page = inspect_data(tmp_path / "<b>.npz", tmp_path / "out", quiet=True)
    assert "`sfreq`" in problems_in(tmp_path / "out")["detail"].item()
    assert "<h1>&lt;b&gt;.npz</h1>" in page.read_text("utf-8")
    draft = yaml.safe_load((tmp_path / "out" / "study.yml").read_bytes())["datasets"][0]
    assert (draft["name"], draft["parameters"]["sfreq"]) == ("Epoched", None)


def test_the_saturated_channels_of_a_real_headset_are_found(real_data, tmp_path):
    if not (file := real_data.parent / "formats" / "openbci-imagery.xdf").exists():
        pytest.skip("no folder `formats` beside the test data")
    inspect_data(file, tmp_path, quiet=True)
    assert set(problems_in(tmp_path)["channel"]) - {""} == {f"Ch{n}" for n in range(2, 17)}


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("S001/S001R04 S001/S001R08 S002/S002R04", "S{subject}/S{subject}R{run}"),
        ("day1/ann day2/ann day1/bob", "day{session}/{subject}"),
        ("ann_pre_1 ann_post_2 bob_pre_2", "{subject}_{session}_{run}"),
        ("A01T A01E A02T", "A{subject}{session}"),
        ("B0101T B0104E B0201T", "B0{subject}0{session}"),
        ("ann1 ann2 bob1", "{subject}{run}"),
        ("pre/ann post/ann post/bob", "{session}/{subject}"),
        ("2024-01-15_ann 2024-02-03_ann 2024-01-15_bob", "{session}_{subject}"),
        ("ann/one bob/the_other", "{subject}/{run}"),
        ("1_ann 2_ann 1_bob", "{run}_{subject}"),
        ("left_ann right_ann left_bob", "*_{subject}"),
        ("rec_2024-01-15_10-30-00 rec_2024-01-16_11-30-00", "rec_{session}_{run}"),
        ("sub-01_a sub-01_b", "sub-01_{run}"),
    ],
)
def test_patterns_follow_the_paths(names, pattern):
    first = next(patterns_for([f"{name}.edf" for name in names.split()], ".edf"))
    assert first.text == f"{pattern}.edf"
