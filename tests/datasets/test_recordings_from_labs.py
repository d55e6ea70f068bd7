"""Files as amplifiers write them give the clean trials, or a refusal that names the cause."""

import edfio
import mne_bids
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mieeg_bench.datasets import Recordings
from mieeg_bench.datasets.notes import DataWarning
from mieeg_bench.errors import InputError
from tests.lab_files import (
    CODES,
    CUES,
    EVENTS,
    LABELS,
    MARKERS,
    NAMES,
    SECONDS,
    SFREQ,
    as_raw,
    collect,
    lab_study,
    noise,
    split_lab,
    trials_in,
    trigger,
    write_edf,
)
from tests.studies import benchmark_of, fit_only

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::mieeg_bench.datasets.notes.DataWarning"),
]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write_edf(folder / "1.edf", noise())
    trials = trials_in(folder)
    assert trials.std() == pytest.approx(7.2, abs=0.1)
    return trials


def assert_clean(folder, clean, **keys):
    trials, labels, table = collect(folder, **keys).joined
    assert list(trials.info.ch_names) == NAMES
    assert (list(labels), list(table["onset"])) == (LABELS, list(CUES))
    np.testing.assert_allclose(np.asarray(trials), clean, atol=0.01)


def other(label, sfreq=SFREQ, unit="uV"):
    return edfio.EdfSignal(noise(9, 1, sfreq)[0], sfreq, label=label, physical_dimension=unit)


@pytest.mark.parametrize(("sfreq", "samples"), [(128, 1), (128, 9), (16, 1), (1024, 2)])
def test_each_trigger_is_read_at_its_own_rate(tmp_path, clean, sfreq, samples):
    extra = trigger("Marker", sfreq, samples), other("ECG", 512)
    write_edf(tmp_path / "1.edf", noise(), [], extra=extra)
    assert_clean(tmp_path, clean)


@pytest.mark.parametrize(("seconds", "lost"), [(4, []), (1.5, ["no onset"])])
def test_a_code_that_was_on_before_the_file_began_has_no_onset(tmp_path, seconds, lost):
    line = np.roll(trigger("", samples=4 * SFREQ).data, -round((7 - seconds) * SFREQ))
    line[-7 * SFREQ :] = 0
    extra = [edfio.EdfSignal(line, SFREQ, label="Marker")]
    write_edf(tmp_path / "1.edf", noise(), [], extra=extra)
    collected = collect(tmp_path)
    assert [row["reason"] for row in collected.dropped] == lost
    assert collected.labels == LABELS[len(lost) :]


def test_a_paused_bdf_is_refused(tmp_path):
    signals = [edfio.BdfSignal(row, SFREQ, label=n) for row, n in zip(noise(), NAMES, strict=True)]
    annotations = [edfio.EdfAnnotation(onset, None, text) for onset, text in MARKERS]
    content = edfio.Bdf(signals, annotations=annotations).to_bytes().replace(b"BDF+C", b"BDF+D")
    (tmp_path / "1.bdf").write_bytes(content)
    assert len(trials_in(tmp_path)) == 24
    for second in range(149, 99, -1):
        content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 5))
    (tmp_path / "1.bdf").write_bytes(content)
    with pytest.raises(InputError, match=r"1.bdf has gaps \(BDF\+D\)"):
        collect(tmp_path)


def test_a_note_in_latin_1_does_no_harm_to_markers_in_utf_8(tmp_path, clean):
    names = {"1": "Füße", "2": "Hände"}
    markers = [(onset, names[text]) for onset, text in MARKERS]
    write_edf(path := tmp_path / "1.edf", noise(), [*markers, (1, "m#de")])
    path.write_bytes(path.read_bytes().replace(b"m#de", "müde".encode("latin1")))
    assert_clean(tmp_path, clean, events={"Füße": "left", "Hände": "right"})


def test_a_headsets_counters_and_qualities_are_left_out(tmp_path, clean):
    steps = np.arange(SECONDS * SFREQ)
    counters = {"COUNTER": steps % 128, "INTERPOLATED": steps % 900 == 0, "CQ_F7": steps // 999 % 4}
    counters |= {"EQ_OVERALL": steps // 99 % 100, "MarkerIndex": trigger("").data.cumsum()}
    extra = [edfio.EdfSignal(1.0 * row, SFREQ, label=name) for name, row in counters.items()]
    write_edf(tmp_path / "1.edf", noise(), [], extra=[*extra, trigger("MarkerValueInt")])
    assert_clean(tmp_path, clean)


def test_a_muscle_lead_is_left_out_by_name_with_the_way_to_keep_it(tmp_path):
    write_edf(tmp_path / "1.edf", noise(), extra=[other("FDI_L")])
    benchmark = split_lab(tmp_path)
    assert sorted(benchmark.trials.info.ch_names) == sorted(NAMES)
    (remark,) = benchmark.cautions()
    assert "FDI_L" in remark and "`include`" in remark
    with pytest.warns(DataWarning, match="FDI_L"):
        collect(tmp_path)
    with pytest.raises(InputError, match="FDI_L .* was left out.*`include`"):
        split_lab(tmp_path, trials={"channels": ["C3", "FDI_L"]})
    write_edf(tmp_path / "2.edf", noise(2))
    assert split_lab(tmp_path).cautions() == [f"In 1.edf of subject 1: {remark}"]
    (tmp_path / "2.edf").unlink()
    kept = split_lab(tmp_path, parameters={"include": ["FDI_L"]})
    assert "FDI_L" in kept.trials.info.ch_names and kept.cautions() == []


@pytest.mark.parametrize(("unit", "scale"), [("nV", 1e3), ("mV", 1e-3), ("V", 1e-6), ("UV", 1)])
def test_every_stated_unit_gives_microvolts(tmp_path, clean, unit, scale):
    write_edf(tmp_path / "1.edf", noise() * scale, unit=unit)
    # Eight characters for its range leave few digits to a file in volts.
    np.testing.assert_allclose(trials_in(tmp_path), clean, atol=0.5 if unit == "V" else 0.01)


@pytest.mark.parametrize(("scale", "guess"), [(1, "uV"), (1e-3, "mV"), (1e3, "nV")])
@pytest.mark.parametrize("flat_seconds", [0, 98])
def test_a_file_without_a_unit_gets_one_plausible_scale(tmp_path, scale, guess, flat_seconds):
    values = noise() * scale
    values[:, : flat_seconds * SFREQ] = 0
    write_edf(tmp_path / "1.edf", values, unit="")
    with pytest.warns(DataWarning, match=f"taken as {guess}"):
        assert trials_in(tmp_path).std() == pytest.approx(7.2, abs=0.1)


def test_a_file_without_a_unit_or_a_plausible_scale_is_refused_until_it_is_stated(tmp_path, clean):
    write_edf(tmp_path / "1.edf", noise() * 50, unit="")
    with pytest.raises(InputError, match="1.edf: it states no unit.*`unit: uV`"):
        collect(tmp_path)
    assert_clean(tmp_path, clean, unit=0.02)


@pytest.mark.parametrize(("scale", "unit"), [(1, "mV"), (1, "nV"), (24, "uV"), (1 / 24, "uV")])
def test_one_subjects_wrong_unit_is_refused_with_the_way_to_state_it(tmp_path, scale, unit):
    for subject in (1, 3):
        write_edf(tmp_path / f"{subject}.edf", noise(subject))
    write_edf(tmp_path / "2.edf", noise(2) * scale, unit=unit)
    with pytest.raises(InputError, match=r'2\.edf.*unit.*`unit: \{"2.edf": uV\}`'):
        split_lab(tmp_path)
    for key in ("2.edf", 2):
        benchmark = split_lab(tmp_path, parameters={"unit": {key: 1 / scale}})
        assert np.load(benchmark.trials.files[1]).std() == pytest.approx(7.2, abs=0.1)
        assert benchmark.cautions() == []


def test_an_odd_amplitude_in_a_stated_unit_is_named(tmp_path):
    for subject, scale in enumerate([1, 24, 1], start=1):
        write_edf(tmp_path / f"{subject}.edf", noise(subject) * scale)
    remark = split_lab(tmp_path, parameters={"unit": {2: "uV"}}).cautions()[0]
    assert "2.edf" in remark and "far from the typical" in remark


@pytest.mark.parametrize("unit", ["volts?", 0, -1, True, [1], {"7.edf": "uV"}, {1: None}])
def test_a_mistyped_unit_is_refused(tmp_path, unit):
    (tmp_path / "1.edf").touch()
    with pytest.raises(InputError, match="unit"):
        Recordings("{subject}.edf", EVENTS, root=tmp_path, unit=unit)


def test_a_key_that_fits_several_markers_is_refused_unless_one_is_exact(tmp_path, clean):
    cues = [(onset, f"cue/{'LR'[code - 1]}") for onset, code in zip(CUES, CODES, strict=True)]
    responses = [(onset + 4.5, text.replace("cue", "response")) for onset, text in cues]
    events = {"L": "left", "R": "right"}
    write_edf(tmp_path / "1.edf", noise(), cues)
    assert_clean(tmp_path, clean, events=events)
    write_edf(tmp_path / "2.edf", noise(), responses)
    with pytest.raises(InputError, match='"cue/L", "response/L"'):
        collect(tmp_path, events=events)
    (tmp_path / "2.edf").unlink()
    write_edf(tmp_path / "1.edf", noise(), cues + responses)
    with pytest.raises(InputError, match='"cue/L", "response/L"'):
        collect(tmp_path, events=events)
    write_edf(tmp_path / "1.edf", noise(), [(t, text[-1]) for t, text in cues] + responses)
    assert_clean(tmp_path, clean, events=events)


def test_every_lost_trial_has_a_row(tmp_path):
    markers = [(onset, EVENTS[text]) for onset, text in MARKERS]
    markers[5] = markers[5][0], markers[5][1].upper()
    write_edf(
        tmp_path / "1_1.edf", noise(), [(0.5, "left"), *markers, (148, "left"), (160, "right")]
    )
    write_edf(tmp_path / "1_2.edf", noise(1), [(0.2, "right")])
    parameters = {"events": {"left": "left", "right": "right"}, "interval": [-1, 3.5]}
    run = fit_only(tmp_path, **lab_study("{subject}_{run}.edf", parameters))
    (dataset,) = run.manifest.datasets
    assert dataset.n_trials == 23
    assert [(row["run"], row["onset"], row["reason"]) for row in dataset.dropped] == [
        ("1", -0.5, "cut off"),
        ("1", 32, f'marked "{markers[5][1]}"'),
        ("1", 147, "cut off"),
        ("1", 159, "cut off"),
        ("2", -0.8, "cut off"),
    ]
    assert f'The marker "{markers[5][1]}"' in dataset.warnings[0]


def test_bids_events_past_the_end_or_without_an_onset_are_listed(tmp_path):
    path = mne_bids.BIDSPath("1", task="mi", datatype="eeg", root=tmp_path)
    options = {"allow_preload": True, "format": "BrainVision", "verbose": "error"}
    mne_bids.write_raw_bids(as_raw(noise()), path, **options)
    (file,) = tmp_path.rglob("*_events.tsv")
    table = pd.read_csv(file, sep="\t")
    table.loc[22:, "onset"] = [np.nan, 170]
    table.to_csv(file, sep="\t", index=False, na_rep="n/a")
    collected = collect(tmp_path, ".")
    assert len(collected.labels) == 22
    lost = [(row["onset"], row["label"], row["reason"]) for row in collected.dropped]
    assert lost == [(170, LABELS[23], "cut off"), (None, LABELS[22], "no onset")]


def test_files_from_real_amplifiers_open(real_data):
    def first_run(name, events):
        dataset = Recordings(name.replace("i", "{subject}", 1), events, [0, 1], folder)
        return dataset.get_data()["i"]["0"]["0"]

    if not (folder := real_data.parent / "formats").is_dir():
        pytest.skip("no sample files beside the PhysioNet recordings")
    raw = first_run("biosemi.bdf", {254: "a", 255: "b"})
    assert raw.ch_names == [f"A{number}" for number in range(1, 17)]
    assert pd.Series(raw.annotations.description).value_counts().to_dict() == {"a": 40, "b": 40}
    raw = first_run("openvibe.gdf", {33025: "a", 33027: "b"})
    assert (raw.ch_names, len(raw.annotations)) == (["Cz"], 20)


@pytest.mark.parametrize("spelling", ["EEG.{}", "EEG{}", "{}-A1A2", "{}_A1", "5-{}", "{} (uV)"])
def test_a_muscle_lead_is_left_out_however_the_electrodes_are_spelt(tmp_path, spelling):
    names = [spelling.format(name) for name in NAMES]
    write_edf(tmp_path / "1.edf", noise(), names=names, extra=[other("FDI_L")])
    assert list(collect(tmp_path).joined[0].info.ch_names) == names


def test_markers_in_another_case_or_encoding_and_a_run_without_any_event_are_named(tmp_path):
    events = {"Füße": "left", "hand": "right"}
    markers = [(onset, {"1": "Füße", "2": "cue/hand"}[text]) for onset, text in MARKERS]
    write_edf(path := tmp_path / "1_1.edf", noise(), [*markers, (1, "F##e"), (2, "cue/HAND")])
    path.write_bytes(path.read_bytes().replace(b"F##e", "Füße".encode("latin1")))
    write_edf(tmp_path / "1_2.edf", noise(1), [(3, "T1")])
    benchmark = split_lab(tmp_path, "{subject}_{run}.edf", {"events": events})
    assert [(row["onset"], row["label"]) for row in benchmark.trials.notes["dropped"]] == [
        (1, "left"),
        (2, "right"),
    ]
    assert "In 1_2.edf of subject 1: No marker is one of the events" in benchmark.warnings[-1]


def test_a_suffix_in_capitals_changes_nothing(tmp_path):
    write_edf(tmp_path / "1.EDF", noise(), [*MARKERS, (170, "1")])
    assert [row["onset"] for row in collect(tmp_path).dropped] == [170]


def test_a_break_between_a_marker_and_its_window_loses_the_trial(tmp_path):
    write_edf(tmp_path / "1.edf", noise(), [*MARKERS, (10, "boundary"), (15, "boundary")])
    dropped = collect(tmp_path, interval=[2, 5]).dropped
    assert [(row["onset"], row["reason"]) for row in dropped] == [(11, "break in the recording")]


@pytest.mark.parametrize(
    "filling", [np.linspace(-9, 9, 30 * SFREQ), noise()[:, : 30 * SFREQ] / 400]
)
def test_a_gap_that_was_filled_in_or_only_flickers_has_no_signal(tmp_path, filling):
    values = noise()
    values[:, 31 * SFREQ : 61 * SFREQ] = filling
    write_edf(tmp_path / "1.edf", values)
    lost = [(row["onset"], row["reason"]) for row in collect(tmp_path).dropped]
    assert lost == [(onset, "no signal") for onset in range(33, 58, 6)]


@pytest.mark.parametrize(
    ("part", "scale", "words"),
    [
        (np.s_[4], 1000, "other channels: C3"),
        (np.s_[4], 1e-3, "other channels: C3"),
        (np.s_[:, 86 * SFREQ :], 1000, "Some trials are over 30 times larger"),
    ],
)
def test_a_channel_or_a_part_of_a_file_in_another_scale_is_named(tmp_path, part, scale, words):
    values = noise()
    values[part] *= scale
    write_edf(tmp_path / "1.edf", values)
    assert words in split_lab(tmp_path).cautions()[0]


def test_bad_channels_of_a_subject_whom_two_datasets_have_need_the_dataset(tmp_path):
    write_edf(tmp_path / "3.edf", noise())
    (lab,) = lab_study()["datasets"]
    datasets = [lab | {"parameters": lab["parameters"] | {"name": name}} for name in "AB"]

    def keys(bad_channels):
        study = lab_study(datasets=datasets, trials={"bad_channels": bad_channels})
        return [
            own.table.query("subject == 3")["content"].iloc[0]
            for own in benchmark_of(tmp_path, **study).datasets.values()
        ]

    with pytest.raises(InputError, match=r"A-\w+/3 or B"):
        keys({3: ["C3"]})
    plain, mended = keys(None), keys({"B/3": ["C3"]})
    assert (mended[0] == plain[0], mended[1] == plain[1]) == (True, False)


def rhythms(sfreq):
    """The same signal at any rate, in microvolts."""
    hertz, phases = np.random.default_rng(0).uniform([[[[8]]], [[[0]]]], 25, (2, 8, 3, 1))
    return 10 * np.sin(2 * np.pi * hertz * np.arange(60 * sfreq) / sfreq + phases).sum(1)


SCALES = {"uV": 1, "mV": 1e-3, "nV": 1e3}
SPELLINGS = ["{}", "{}.0", "0{}", "Stimulus/S  {}", "S{}", "cue/{}", "Comment/{}", " {} "]


@settings(max_examples=40)
@given(
    unit=st.sampled_from(list(SCALES)),
    stated=st.sampled_from(["rightly", "rightly", "not", *SCALES]),
    sfreq=st.sampled_from([160, 250, 256, 500]),
    order=st.permutations(range(8)),
    extra=st.lists(st.sampled_from(["ECG", "FDI_L", "COUNTER", "VEOG", "Force"]), unique=True),
    extra_rate=st.sampled_from([10, 512]),
    joins=st.dictionaries(st.integers(1, 9), st.sampled_from(["boundary", "New Segment/"])),
    spelling=st.sampled_from(SPELLINGS),
    decoy=st.sampled_from([None, None, "response/{}"]),
)
def test_any_such_file_gives_the_clean_trials_or_names_the_cause(
    tmp_path_factory, unit, stated, sfreq, order, extra, extra_rate, joins, spelling, decoy
):
    folder, values, cues = tmp_path_factory.mktemp("lab"), rhythms(sfreq), MARKERS[:9]
    markers = [(onset, spelling.format(text)) for onset, text in cues]
    markers += [(onset + 1, decoy.format(text)) for onset, text in cues if decoy]
    for piece, text in joins.items():
        values[:, (6 * piece + 1) * sfreq :] += 300 * np.arange(-4, 4)[:, None] * (-1) ** piece
        markers.append((6 * piece + 1, text))  # where a trial ends
    line = np.random.default_rng(0).normal(size=60 * extra_rate)
    header = {"rightly": unit, "not": ""}.get(stated, stated)
    write_edf(
        folder / "1.edf", values[order] * SCALES[unit], markers, header, np.take(NAMES, order),
        [edfio.EdfSignal(line, extra_rate, label=label) for label in extra], sfreq,
    )  # fmt: skip
    if decoy and spelling in ("cue/{}", "S{}"):
        cause = "can stand for several markers"
    elif header not in (unit, ""):
        cause = "its unit must be wrong"
    else:
        trials, labels, _ = collect(folder).joined
        write_edf(folder / "1.edf", rhythms(250), cues, sfreq=250)
        found = np.asarray(trials)[:, [trials.info.ch_names.index(name) for name in NAMES]]
        assert (len(trials.info.ch_names), list(labels)) == (8, LABELS[:9])
        error = found - trials_in(folder)
        # Filters and resampling differ a little between rates, and most at a trial's end.
        assert error.std() < (1e-3 if sfreq == 250 else 0.05) * found.std()
        return
    with pytest.raises(InputError, match=f"1.edf: .*{cause}"):
        collect(folder)
