"""Recordings on small files with the faults of real ones."""

import pickle
import shutil
from pathlib import Path

import edfio
import mne
import mne_bids
import numpy as np
import pybv
import pytest
from hypothesis import given
from hypothesis import strategies as st
from moabb.datasets.base import check_run_names, check_session_names
from moabb.paradigms import LeftRightImagery
from scipy.io import loadmat, savemat

from mieeg_bench.datasets import Recordings, find_dataset
from mieeg_bench.datasets.recordings.channels import clean_label
from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.layout import arrange
from mieeg_bench.datasets.recordings.markers import matches
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials

EVENTS = {1: "left_hand", 2: "right_hand"}
CUES, CODES = np.array([2, 8, 14, 20]), [1, 2, 2, 1]
LABELS = [EVENTS[code] for code in CODES]


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def signals(n_channels=3, sfreq=100):
    """Each channel is a tone of its own, in microvolts."""
    times = np.arange(30 * sfreq) / sfreq
    return 20 * np.sin(2 * np.pi * (7.13 + np.arange(n_channels))[:, None] * times)


def recording(labels=("C3", "Cz", "C4"), sfreq=100, first_samp=0, texts=CODES):
    info = mne.create_info(list(labels), sfreq, "eeg")
    raw = mne.io.RawArray(signals(len(labels), sfreq) * 1e-6, info, first_samp)
    return raw.set_annotations(mne.Annotations(CUES, 0, list(map(str, texts))))


def pulses(cues=CUES):
    line = np.zeros(3000)
    for cue, code in zip(cues, CODES, strict=True):
        line[cue * 100 : cue * 100 + 5] = code
    return line


def write(raw, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    raw.save(path) if path.suffix == ".fif" else raw.export(path)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def load(root, files="{subject}.*", events=EVENTS, **settings):
    dataset = Recordings(files, events, root=root, **settings)
    return ImageryTrials(fmin=None, fmax=None, resample=100).get_data(dataset)


def first_raw(root, **settings):
    return Recordings("{subject}.*", EVENTS, root=root, **settings).get_data([1])[1]["0"]["0"]


def assert_clean(result, kept=(0, 1, 2, 3)):
    trials, labels, metadata = result
    expected = [signals()[:, CUES[i] * 100 : CUES[i] * 100 + 400] for i in kept]
    assert trials.info.ch_names == ("C3", "Cz", "C4")
    np.testing.assert_allclose(np.asarray(trials), expected, atol=0.01)
    assert list(labels) == [LABELS[i] for i in kept]
    np.testing.assert_allclose(metadata["onset"], CUES[list(kept)])


def layout(*paths, sessions=None):
    found = [Found(Path("_".join(labels)), *labels) for labels in paths]
    return arrange(found, sessions, None)


def test_catalogue_finds_recordings():
    assert find_dataset("Recordings") is Recordings


def test_moabbs_own_paradigm_reads_a_pickled_dataset(tmp_path):
    write(recording(), tmp_path / "anna.edf")
    dataset = pickle.loads(pickle.dumps(Recordings("{subject}.edf", EVENTS, root=tmp_path)))
    trials, labels, metadata = LeftRightImagery().get_data(dataset)
    assert (trials.shape, list(labels)) == ((4, 3, 401), LABELS)
    assert set(metadata["subject"]) == {"anna"}


@pytest.mark.parametrize("files", ["d[1]\\s{subject}\\{subject}_*.edf", "**/{subject}_x.edf"])
def test_root_is_taken_literally(tmp_path, files):
    root = tmp_path / "{subject} [ä] 脑"
    touch(root, "d[1]/s10/10_x.edf", "d[1]/s02/02_x.edf", "d[1]/s02/._02_x.edf")
    assert Recordings(files, EVENTS, root=root).subject_list == [2, 10]


def test_subjects_are_strings_unless_all_are_numbers():
    assert list(layout(("p10",), ("p2",), ("01",))) == ["01", "p2", "p10"]


@pytest.mark.parametrize(
    ("labels", "order", "names"),
    [
        (["10", "02"], None, ["02", "10"]),
        (["1test", "0train"], None, ["0train", "1test"]),
        (["day10", "day2"], None, ["2day2", "10day10"]),
        (["2024-03-01", "2024-01-15"], None, ["20240115", "20240301"]),
        (["1b", "1a"], None, ["0n1a", "1n1b"]),
        (["post", "pre"], ["pre", "post"], ["0pre", "1post"]),
        ([""], None, ["0"]),
    ],
)
def test_sessions_keep_their_names_in_time_order(labels, order, names):
    assert list(layout(*[("1", label) for label in labels], sessions=order)[1]) == names


def test_listed_sessions_have_one_name_for_subjects_who_lack_some():
    found = layout(("1", "pre"), ("1", "post"), ("2", "post"), sessions=["pre", "post"])
    assert list(found[2]) == ["1post"]


labels = st.lists(st.from_regex(r"[abä_-]{0,2}([1-9]\d?)?[ab]?", fullmatch=True), unique=True)


@pytest.mark.slow
@given(labels.filter(len), labels)
def test_names_suit_moabb_and_ignore_other_subjects(own, others):
    files = [("1", session, run) for session in own[:4] for run in own]
    alone = layout(*files)
    check_session_names(alone)
    check_run_names(alone)
    assert sum(map(len, alone[1].values())) == len(files)
    assert layout(*files, *[("2", label, label) for label in others])[1] == alone[1]


def test_code_follows_the_settings_and_not_the_location(tmp_path):
    touch(tmp_path, "a/x/1.edf", "a/y/1.edf", "b/x/1.edf", "b/x/2.edf")

    def code(root="a", files="x/{subject}.edf", events=EVENTS, **settings):
        return Recordings(files, events, root=tmp_path / root, **settings).code

    assert code() == code("b") == code(events={"2": "right_hand", "1": "left_hand"})
    assert code() == code(files=f"{tmp_path}/b/x/{{subject}}.edf", interval=[0.0, 4.0])
    swapped = {2: "left_hand", 1: "right_hand"}
    changes = [{"files": "y/{subject}.edf"}, {"events": swapped}, {"interval": (0, 3)}]
    changes += [{"rename": {"1": "C3"}}, {"exclude": ["C3"]}, {}]
    assert len({code(**change) for change in changes}) == len(changes)
    assert code(name="Our-lab").startswith("Our-lab-")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"files": "{subject}.bdf"}, "no file matches .* It holds 01_2.edf"),
        ({"files": "gone/{subject}.edf"}, "does not exist"),
        ({"files": "{subjet}.edf"}, 'Did you mean "subject"'),
        ({"files": "*{subject}.edf"}, "touches another wildcard"),
        ({"files": "{subject}.pdf"}, "notes.pdf is of no known format"),
        ({"files": "."}, "no BIDS folder"),
        ({"files": "{subject}_{run}.edf"}, 'one subject as "01" and "1"'),
        ({"files": "{subject}_1.*"}, "1_1.edf and .*1_1.vhdr are the same run"),
        ({"files": {"subject": None}}, "in quotes"),
        ({"events": {1: "left", 2: "left"}}, "two classes"),
        ({"events": {True: "left", 2: "right"}}, "in quotes"),
        ({"events": ["T1", "T2"]}, "must be a mapping"),
        ({"events": {1: "good", 2: "bad"}}, "bad span"),
        ({"interval": (4, 0)}, "later end"),
        ({"interval": 4}, "later end"),
        ({"name": "our lab"}, "letters, digits and dashes"),
        ({"task": "mi"}, "BIDS folder"),
        ({"runs": [3]}, 'no file has the run "3"'),
    ],
)
def test_bad_settings_are_refused_before_any_file_is_read(tmp_path, settings, message):
    touch(tmp_path, "1_1.edf", "1_1.vhdr", "01_2.edf", "notes.pdf")
    with pytest.raises(InputError, match=message):
        Recordings(**{"files": "{subject}_1.edf", "events": EVENTS, "root": tmp_path} | settings)


def test_files_under_a_star_are_runs_in_natural_order(tmp_path):
    for name in ("1_10.vhdr", "1_2.vhdr"):
        write(recording(), tmp_path / name)
    runs = Recordings("{subject}_*", EVENTS, root=tmp_path).get_data()[1]["0"]
    files = {run: raw.filenames[0].name for run, raw in runs.items()}
    assert files == {"0": "1_2.vhdr", "1": "1_10.vhdr"}


def test_labels_clean_to_standard_names():
    cleaned = {"Fc5.": "FC5", "EEG C3-REF": "C3", "FP1": "Fp1", "T3": "T7", "EEG T6-LE": "P8"}
    cleaned |= {"Cz..": "Cz", "EEG:cpz": "CPz", "EEG Fp1-F7": "Fp1-F7", "E17": "E17"}
    assert {label: clean_label(label) for label in cleaned} == cleaned


def test_other_signals_are_dropped_and_every_standard_electrode_is_kept(tmp_path):
    electrodes = mne.channels.make_standard_montage("colin27_1005").ch_names
    electrodes = [name for name in electrodes if name not in ("T3", "T4", "T5", "T6")]
    others = ["HEOR", "VEOU", "EOG-left", "EEG EKG1-REF", "lEMG", "EXG1", "TRIG", "ACC_X", "LOC"]
    write(recording([*others, *electrodes]), tmp_path / "1.fif")
    assert first_raw(tmp_path).ch_names == electrodes


def test_labels_can_be_included_renamed_and_excluded(tmp_path):
    write(recording(["Ch1", "Cz", "EXG1", "Fp1-F7"]), tmp_path / "1.edf")
    assert first_raw(tmp_path).ch_names == ["Cz", "Fp1-F7"]
    assert first_raw(tmp_path, include=["Ch1"]).ch_names == ["Ch1", "Cz", "Fp1-F7"]
    settings = {"rename": {"Ch1": "C3", "EXG1": "C4"}, "exclude": ["Fp1-F7"]}
    assert_clean(load(tmp_path, **settings))
    left, middle, right = (ch["loc"][0] for ch in first_raw(tmp_path, **settings).info["chs"])
    assert left < -0.05 < middle < 0.05 < right
    with pytest.raises(InputError, match='exclude: no file has .*"Ch11". Did you mean "Ch1"'):
        load(tmp_path, exclude=["Ch11"])


def test_a_numbered_cap_gets_no_standard_positions_but_keeps_its_own(tmp_path):
    raw = recording(["A1", "A3", "C3"])
    write(raw, tmp_path / "bare" / "1.fif")
    assert first_raw(tmp_path / "bare").get_montage() is None
    write(raw.set_montage("biosemi128"), tmp_path / "1.fif")
    position = first_raw(tmp_path).info["chs"][2]["loc"][:3]
    np.testing.assert_allclose(position, raw.info["chs"][2]["loc"][:3], atol=1e-6)


@pytest.mark.parametrize("twins", [("T3", "T7"), ("C3", "C3"), ("EEG C3-REF", "EEG C3-REF")])
def test_two_labels_for_one_electrode_are_refused(tmp_path, twins):
    channels = [edfio.EdfSignal(signals()[0], 100, label=label) for label in twins]
    edfio.Edf(channels).write(tmp_path / "1.edf")
    with pytest.raises(InputError, match="1.edf: the channels .* both stand for"):
        load(tmp_path)


def test_keys_match_their_markers_and_no_others():
    assert all(matches(key, "Stimulus/S  1") for key in ("Stimulus/S  1", "S  1", "S1", "1"))
    assert matches("1", "1.0")
    assert not any(matches("1", other) for other in ("Response/R  1", "Stimulus/S 11", "T1"))


def test_brainvision_markers_match_in_any_spelling(tmp_path):
    pybv.write_brainvision(
        data=signals() * 1e-6, sfreq=100, ch_names=["C3", "Cz", "C4"], fname_base="1",
        folder_out=tmp_path, events=np.c_[CUES * 100, [1, 2, 3, 1]],
    )  # fmt: skip
    assert_clean(load(tmp_path, events={1: "left_hand", "S2": "right_hand", "S  3": "right_hand"}))
    files = Recordings("{subject}.vhdr", EVENTS, root=tmp_path).data_path(1)
    assert sorted(file.name for file in files) == ["1.eeg", "1.vhdr", "1.vmrk"]


@pytest.mark.parametrize("suffix", ["edf", "vhdr", "fif"])
def test_a_trigger_channel_typed_as_eeg_gives_the_cues(tmp_path, suffix):
    info = mne.create_info(["C3", "Cz", "C4", "TRIG"], 100, "eeg")
    write(mne.io.RawArray(np.vstack([signals(), pulses()]) * 1e-6, info), tmp_path / f"1.{suffix}")
    assert_clean(load(tmp_path))


@pytest.mark.parametrize("idle", [0, 0xFF00])
def test_biosemi_status_bits_are_ignored(tmp_path, idle):
    status = pulses() + idle + 2**20 + 2**16 * (np.arange(3000) < 802)
    whole = (-(2**23), 2**23 - 1)
    channels = [
        edfio.BdfSignal(values, 100, label=label, physical_dimension="uV")
        for label, values in zip(["C3", "Cz", "C4"], signals(), strict=True)
    ]
    channels.append(edfio.BdfSignal(status, 100, label="Status", physical_range=whole))
    edfio.Bdf(channels).write(tmp_path / "1.bdf")
    assert_clean(load(tmp_path))


def test_cues_come_from_one_source(tmp_path):
    info = mne.create_info(["STI 1", "STI 2"], 100, "stim")
    raw = recording().add_channels([mne.io.RawArray([pulses(), pulses(CUES + 1)], info)])
    write(raw, tmp_path / "annotated" / "1.fif")
    assert_clean(load(tmp_path / "annotated", exclude=["STI 2"]))
    with pytest.raises(InputError, match="several sources.*: annotations`.*: STI 1`.*: STI 2`"):
        load(tmp_path / "annotated")
    write(raw.set_annotations(None), tmp_path / "1.fif")
    with pytest.raises(InputError, match="1.fif: several sources.*: STI 1`.*: STI 2`"):
        load(tmp_path)
    assert_clean(load(tmp_path, exclude=["STI 2"]))


def test_a_marker_must_occur_in_some_file_and_a_class_in_every_subject(tmp_path):
    write(recording(), tmp_path / "1.fif")
    write(recording(texts=[3, 2, 2, 3]), tmp_path / "2.fif")
    events = EVENTS | {3: "left_hand"}
    assert list(load(tmp_path, events=events)[1]) == 2 * LABELS
    with pytest.raises(InputError, match='no file has the marker "4". .* "1", "2", "3"'):
        load(tmp_path, events=events | {4: "left_hand"})
    with pytest.raises(InputError, match='no marker 1 for "left_hand" in .*2.fif. .* "2", "3"'):
        load(tmp_path)
    with pytest.raises(InputError, match="1.fif: sample .* is marked as both"):
        load(tmp_path, events=EVENTS | {"01": "feet"})


def test_a_run_without_cues_adds_no_trials(tmp_path):
    write(recording(texts=["rest"] * 4), tmp_path / "1_1.fif")
    write(recording().set_annotations(None), tmp_path / "1_2.fif")
    write(recording(), tmp_path / "1_3.fif")
    assert_clean(load(tmp_path, "{subject}_{run}.fif"))


@pytest.mark.parametrize("date", [None, 1e9])
def test_a_late_first_sample_moves_neither_cues_nor_bad_spans(tmp_path, date):
    raw = recording(first_samp=600).set_meas_date(date)
    raw.annotations.append(raw.first_time + 9, 1, "BAD_blink")
    write(raw, tmp_path / "1.fif")
    assert_clean(load(tmp_path), kept=(0, 2, 3))


@pytest.mark.parametrize(("suffix", "text"), [("set", "boundary"), ("vhdr", "BAD_move")])
def test_trials_across_a_break_or_bad_span_are_left_out(tmp_path, suffix, text):
    raw = recording()
    raw.annotations.append(15, 0.5, text)
    write(raw, tmp_path / f"1.{suffix}")
    assert_clean(load(tmp_path), kept=(0, 1, 3))


def test_a_trial_that_starts_before_the_recording_is_left_out(tmp_path):
    write(recording(), tmp_path / "1.fif")
    assert list(load(tmp_path, interval=(-3, 1))[2]["onset"]) == [5, 11, 17]


def test_rates_may_differ(tmp_path):
    write(recording(), tmp_path / "1.edf")
    write(recording(sfreq=256), tmp_path / "2.edf")
    trials = np.asarray(load(tmp_path)[0])
    np.testing.assert_allclose(trials[4:], trials[:4], atol=0.5)


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("suffix", ["edf", "bdf", "vhdr", "set", "fif"])
def test_a_truncated_file_is_named(tmp_path, suffix, share):
    write(recording(), tmp_path / f"1.{suffix}")
    file = tmp_path / f"1.{suffix.replace('vhdr', 'eeg')}"
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=rf"(?s)1\.{suffix}.*export it again"):
        load(tmp_path)


def test_an_edf_may_lack_its_length_but_not_have_gaps(tmp_path):
    file = tmp_path / "1.edf"
    write(recording(), file)
    content = file.read_bytes()
    for readable in (content[:236] + b"-1      " + content[244:], content.replace(b"+C", b"+D", 1)):
        file.write_bytes(readable)
        assert_clean(load(tmp_path))
    file.write_bytes(readable.replace(b"+29\x14\x14", b"+39\x14\x14"))
    with pytest.raises(InputError, match="1.edf has gaps"):
        load(tmp_path)


def test_a_split_fif_is_one_run_with_all_its_parts(tmp_path):
    raw = recording([f"E{number}" for number in range(40)])
    parts = raw.save(tmp_path / "1_raw.fif", split_size=2**20 + 300_000)
    dataset = Recordings("{subject}_*.fif", EVENTS, root=tmp_path)
    assert len(parts) > 1
    assert dataset.data_path(1) == list(parts)
    assert [run.n_times for run in dataset.get_data()[1]["0"].values()] == [3000]


def test_an_eeglab_data_file_is_read_and_listed(tmp_path):
    write(recording(), tmp_path / "1.set")
    fields = {key: value for key, value in loadmat(tmp_path / "1.set").items() if key[0] != "_"}
    fields["data"].T.astype("<f4").tofile(tmp_path / "1.fdt")
    savemat(tmp_path / "1.set", fields | {"data": "1.fdt"})
    assert_clean(load(tmp_path))
    files = Recordings("{subject}.set", EVENTS, root=tmp_path).data_path(1)
    assert [file.name for file in files] == ["1.set", "1.fdt"]


def test_a_bids_folder_gives_one_task_and_its_sidecars(tmp_path):
    for task in ("mi", "rest"):
        path = mne_bids.BIDSPath("01", "pre", task, root=tmp_path / "plain")
        raw = recording(texts=["left", "right", "right", "left"])
        mne_bids.write_raw_bids(raw, path, format="EDF", allow_preload=True)
    root = shutil.move(tmp_path / "plain", tmp_path / "{x} [ä]")
    (root / "task-mi_eeg.json").write_text("{}")
    table = root / "sub-01/ses-pre/eeg/sub-01_ses-pre_task-mi_events.tsv"
    table.write_text(table.read_text("utf-8").replace("left", "links"), "utf-8")
    events = {"links": "left_hand", "right": "right_hand"}
    with pytest.raises(InputError, match="tasks mi, rest"):
        load(root, ".", events)
    assert_clean(load(root, ".", events, task="mi"))
    files = Recordings(root, events, task="mi").data_path(1)
    assert {file.name.removeprefix("sub-01_ses-pre_task-mi_") for file in files} == {
        "eeg.edf", "eeg.json", "events.tsv", "events.json", "channels.tsv",
    }  # fmt: skip
    table.write_text(table.read_text("utf-8").replace("onset", "Onset"), "utf-8")
    with pytest.raises(InputError, match="sidecars of .*onset.*task-mi_events.tsv"):
        load(root, ".", events, task="mi")


def with_line(label, line):
    raw = recording(("C3", "Cz", label), texts=["other"] * 4)
    raw[2] = line
    return raw


@pytest.mark.parametrize("label", ["StimulusCode", "MarkerValueInt", "TriggerIn", "TTL", "DIN1"])
def test_a_trigger_under_a_vendors_name_gives_the_cues_and_is_no_eeg(tmp_path, label):
    write(with_line(label, pulses()), tmp_path / "1.fif")
    trials, labels, _ = load(tmp_path)
    assert (trials.info.ch_names, list(labels)) == (("C3", "Cz"), LABELS)


def test_an_unknown_channel_that_looks_like_a_trigger_is_refused(tmp_path):
    write(with_line("Ch9", pulses()), tmp_path / "1.fif")
    with pytest.raises(InputError, match="If Ch9 holds them, name it as `marker_column`"):
        load(tmp_path)
    assert list(load(tmp_path, marker_column="Ch9")[1]) == LABELS
    with pytest.raises(InputError, match='"Ch9" takes only a few values'):
        load(tmp_path, rename={"C3": "Ch1", "Cz": "Ch2", "C4": "Ch3"})


def test_a_code_shown_while_the_bits_rise_is_no_cue(tmp_path):
    line = pulses()
    line[CUES[1] * 100 - 1] = 1
    write(with_line("Trigger", line), tmp_path / "1.fif")
    assert list(load(tmp_path)[1]) == LABELS


def test_microvolts_without_a_unit_read_like_a_clean_file(tmp_path):
    write(recording(), tmp_path / "1.fif")
    write(recording().apply_function(lambda x: x * 1e6), tmp_path / "2.fif")
    trials = load(tmp_path)[0]
    np.testing.assert_allclose(trials[4:], trials[:4], atol=1e-4)


def test_a_channel_that_the_file_marks_bad_is_never_used_as_it_is(tmp_path):
    raw = recording()
    raw.info["bads"] = ["Cz"]
    write(raw, tmp_path / "1.fif")
    with pytest.raises(InputError, match="1.fif marks Cz as bad"):
        ImageryTrials(channels=["Cz"]).get_data(Recordings("{subject}.fif", EVENTS, root=tmp_path))
