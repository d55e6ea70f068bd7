"""XDF, text tables and the competition's GDF files."""

import mne
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.datasets.recordings.reading import BREAK
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.errors import InputError
from tests.lab_files import CODES, CUES, LABELS, MARKERS, NAMES, SFREQ, collect, noise, write_edf
from tests.other_formats import signal_table, write_gdf, write_xdf

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::mieeg_bench.datasets.notes.DataWarning"),
]
VALUES = noise().round(3)
TIMES = np.arange(VALUES.shape[1]) / SFREQ
EEG = {"name": "amp", "values": VALUES, "stamps": TIMES, "rate": SFREQ, "labels": NAMES}
CUED = {"name": "cues", "values": list(map(str, CODES)), "stamps": CUES, "offset": -500}
TABLE = signal_table(VALUES, NAMES, SFREQ, MARKERS)
RAW = {"fmin": None, "fmax": None, "resample": SFREQ, "channels": NAMES}
CUT = np.stack([VALUES[:, cue * SFREQ : (cue + 4) * SFREQ] for cue in CUES])


def assert_whole(folder, **settings):
    found = collect(folder, trials=RAW, **settings)
    assert found.labels == LABELS
    np.testing.assert_allclose(found.joined[0], CUT, atol=2e-3)


def test_xdf_markers_follow_a_jittery_clock_and_another_computers(tmp_path):
    jitter = np.random.default_rng(1).uniform(-0.01, 0.01, len(TIMES))
    write_xdf(tmp_path / "1.xdf", EEG | {"stamps": TIMES + jitter}, CUED)
    assert_whole(tmp_path)


def test_a_gap_in_xdf_drops_its_trial_and_moves_no_other(tmp_path):
    kept = (TIMES < 10) | (TIMES >= 11)
    write_xdf(tmp_path / "1.xdf", EEG | {"values": VALUES[:, kept], "stamps": TIMES[kept]}, CUED)
    found = collect(tmp_path, trials=RAW)
    assert [row["reason"] for row in found.dropped] == ["break in the recording"]
    np.testing.assert_allclose(found.joined[0], np.delete(CUT, 1, 0), atol=2e-3)


def test_xdf_with_another_rate_than_it_states_is_refused_until_one_is_chosen(tmp_path):
    write_xdf(tmp_path / "1.xdf", EEG | {"rate": 160}, CUED)
    with pytest.raises(InputError, match="states 160 Hz, but .* has 128 samples a second"):
        collect(tmp_path)
    assert_whole(tmp_path, sfreq=128)


def test_one_of_two_eeg_streams_must_be_named(tmp_path):
    write_xdf(tmp_path / "1.xdf", EEG | {"name": "other", "values": -VALUES}, EEG, CUED)
    with pytest.raises(InputError, match='several EEG streams.*"other".*"amp"'):
        collect(tmp_path)
    assert_whole(tmp_path, stream="amp")


SAVED = {
    "semicolons and decimal commas": {"sep": ";", "decimal": ","},
    "quoted decimal commas": {"decimal": ","},
    "as on Windows": {"sep": "\t", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
    "a title": {"title": 'Session of 3 May, "left, right"\n\n'},
    "upper case": {"case": str.upper},
}  # fmt: skip


def save(table, path, title="", case=str, encoding="utf-8", **options):
    text = title + table.rename(columns=case).to_csv(index=False, **options)
    path.write_bytes(text.encode(encoding))


@pytest.mark.parametrize("way", SAVED)
def test_tables_read_alike_however_they_were_saved(tmp_path, way):
    save(TABLE, tmp_path / "1.csv", **SAVED[way])
    assert_whole(tmp_path)
    write_edf(tmp_path / "1.edf", VALUES, [(0, "start")])
    events = pd.DataFrame({"onset": CUES + 0.001, "label": pd.Series(LABELS).str.title()})
    save(events, tmp_path / "1-events.txt", **SAVED[way])
    told = {"events": {"left": "left", "right": "right"}, "events_file": "{subject}-events.txt"}
    assert_whole(tmp_path, files="{subject}.edf", **told)


def test_a_unicorn_table_needs_names_and_a_rate(tmp_path):
    table = pd.DataFrame(VALUES.T, columns=[f"EEG {number}" for number in range(1, 9)])
    others = {"Accelerometer X": 0.1 * VALUES[0], "Battery Level": 80, "Counter": range(len(table))}
    table.assign(**others, Trigger=TABLE["Marker"].fillna(0)).to_csv(
        tmp_path / "1.csv", index=False
    )
    with pytest.raises(InputError, match="Give it in Hz as `sfreq`"):
        collect(tmp_path)
    assert_whole(tmp_path, sfreq=SFREQ, channel_names=NAMES)


def test_a_word_among_the_samples_is_named_with_its_line(tmp_path):
    table = TABLE.astype({"C3": object})
    table.loc[400, "C3"] = "error"
    table.to_csv(tmp_path / "1.csv", index=False)
    with pytest.raises(InputError, match='line 402, column 6: "error" is no number'):
        collect(tmp_path)


def test_the_competitions_gdf_gets_its_electrodes_and_its_true_labels(tmp_path):
    named = {0: "EEG-Fz", 7: "EEG-C3", 9: "EEG-Cz", 11: "EEG-C4", 19: "EEG-Pz"}
    labels = [named.get(row, "EEG") for row in range(22)] + ["EOG-left"]
    write_gdf(tmp_path / "A01E.gdf", values := noise(n_chans=23), labels, SFREQ,
              [(cue * SFREQ, 783) for cue in CUES])  # fmt: skip
    savemat(tmp_path / "A01E.mat", {"classlabel": CODES[:, None]})
    told = {"events": {769: "left", 770: "right"}, "events_file": "{stem}.mat"}
    found = collect(tmp_path, "A{subject}E.gdf", trials=RAW | {"channels": CHANNELS_2A}, **told)
    assert found.labels == LABELS
    np.testing.assert_allclose(found.joined[0][0], values[:22, 3 * SFREQ : 7 * SFREQ], atol=0.1)


def test_2bs_gdf_gets_its_electrodes(tmp_path):
    labels, cues = ["EEG:C3", "EEG:Cz", "EEG:C4", "EOG:ch01"], np.c_[CUES * SFREQ, CODES]
    write_gdf(tmp_path / "1.gdf", VALUES[:4], labels, SFREQ, cues)
    assert collect(tmp_path).joined[0].info.ch_names == ("C3", "Cz", "C4")


def test_a_further_format_of_mnes_opens(tmp_path):
    """Nicolet's is a text header beside 16-bit samples, and has no markers."""
    header = {
        "start_ts": "2020-01-01 10:00:00.000", "num_samples": VALUES.shape[1], "sample_freq": SFREQ,
        "conversion_factor": 0.01, "num_channels": 8, "elec_names": f"[{','.join(NAMES)}]",
    }  # fmt: skip
    (tmp_path / "1.head").write_text("".join(f"{key}={value}\n" for key, value in header.items()))
    (100 * VALUES.T).round().astype("<i2").tofile(tmp_path / "1.data")
    pd.DataFrame({"sample": CUES * SFREQ, "code": CODES}).to_csv(tmp_path / "1.csv", index=False)
    found = collect(tmp_path, "{subject}.data", trials=RAW, events_file="{stem}.csv")
    np.testing.assert_allclose(found.joined[0], CUT, atol=0.01)


@pytest.fixture
def sample(real_data):
    def opened(name):
        with mne.use_log_level("error"):
            return open_recording(real_data.parent / "formats" / name, ReadOptions())

    if not (real_data.parent / "formats").is_dir():
        pytest.skip("no folder `formats` beside the test data")
    return opened


def test_labrecorders_own_files(sample):
    imagery = sample("openbci-imagery.xdf")
    assert (imagery.raw.get_data().shape, imagery.raw.info["sfreq"]) == ((16, 53_600), 125)
    cues = imagery.annotations[imagery.annotations["text"].isin(["1", "2", "3"])]
    assert cues["text"].value_counts().tolist() == [20, 20, 20]
    assert (125 * cues["onset"].iloc[[0, -1]]).tolist() == pytest.approx([3412, 52_061], abs=2)
    assert BREAK not in set(imagery.annotations["text"])
    resets = sample("clock-resets.xdf")
    assert resets.raw.get_data().shape == (8, 27_815)
    assert (resets.annotations["text"] == BREAK).value_counts().tolist() == [175, 1]
    with pytest.raises(InputError, match="holds no EEG stream. Its streams are"):
        sample("empty-streams.xdf")


def test_other_programs_own_files(sample):
    gui = sample("openbci-gui.txt")
    assert (gui.raw.get_channel_types().count("eeg"), gui.raw.info["sfreq"]) == (4, 200)
    assert gui.scales("Ch1") == (1, 1e-6)
    assert sample("biosemi.bdf").raw.get_data().shape == (17, 60 * 256)
    assert len(sample("openvibe.gdf").annotations) == 92


def cues_in(path, **told):
    with mne.use_log_level("error"):
        table = open_recording(path, ReadOptions(**told)).annotations
    return table[table["text"] != BREAK]


def test_markers_stay_with_their_samples_when_packets_are_lost_unevenly(tmp_path):
    kept = (TIMES < 75) | (np.random.default_rng(0).random(len(TIMES)) > 0.03)
    write_xdf(tmp_path / "1.xdf", EEG | {"values": VALUES[:, kept], "stamps": TIMES[kept]}, CUED)
    samples = (cues_in(tmp_path / "1.xdf")["onset"] * SFREQ).round().astype(int)
    np.testing.assert_allclose(TIMES[kept][samples], CUES, atol=0.06)


def test_a_cue_in_two_streams_or_in_many_samples_is_one_cue(tmp_path):
    line = np.zeros((1, len(TIMES)))
    line[0, CUES[:, None] * SFREQ + np.arange(12)] = CODES[:, None]
    held = {"name": "held", "values": line, "stamps": TIMES, "rate": SFREQ}
    write_xdf(tmp_path / "1.xdf", EEG, CUED, CUED | {"name": "echo", "stamps": CUES + 0.012}, held)
    assert_whole(tmp_path, stream="amp")
    assert_whole(tmp_path, stream="amp", marker_stream="held")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"latency (seconds)": CUES}, None),
        ({"onset (min)": CUES / 60}, None),
        ({"timestamp": CUES + 10}, None),
        ({"onset": CUES + 10}, "`onset from start` or `timestamp`"),
        ({"fixation_onset": CUES - 2, "cue_onset": CUES}, "`event_columns: {onset: cue_onset}`"),
        ({"onset (ms)": CUES}, "lie in the first 0.14 s"),
    ],
)
def test_onsets_are_right_or_asked_for(tmp_path, columns, message):
    is_late = message == "`onset from start` or `timestamp`" or "timestamp" in columns
    TABLE.drop(columns="Marker").assign(Time=TIMES + 10 * is_late).to_csv(
        tmp_path / "1.csv", index=False
    )
    pd.DataFrame(columns | {"label": CODES}).to_csv(events := tmp_path / "e.csv", index=False)
    if message:
        with pytest.raises(InputError, match=message):
            cues_in(tmp_path / "1.csv", events_file=str(events))
    else:
        np.testing.assert_allclose(
            cues_in(tmp_path / "1.csv", events_file=str(events))["onset"], CUES
        )


@pytest.mark.parametrize("labels", ["LLRRRL", (0, 0, 1, 1, 1, 0)])
def test_a_label_in_every_row_keeps_consecutive_trials_of_one_class(tmp_path, labels):
    table = TABLE[:600].drop(columns="Marker")
    table = table.assign(trial=np.arange(600) // 100, label=np.repeat(list(labels), 100))
    table.to_csv(tmp_path / "1.csv", index=False)
    assert cues_in(tmp_path / "1.csv")["text"].tolist() == list(map(str, labels))


@pytest.mark.parametrize("clock", ["Zeit", "Timestamp", "Counter"])
def test_a_clock_by_any_name_is_no_channel_and_shows_a_gap(tmp_path, clock):
    seconds = TIMES + 30 * (TIMES >= 10)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")
    stamps = {"Zeit": seconds, "Timestamp": dates, "Counter": seconds * SFREQ}[clock]
    table = TABLE.assign(Time=stamps).set_axis(
        [clock, *(f"Ch{n}" for n in range(8)), "Marker"], axis=1
    )
    table.to_csv(tmp_path / "1.csv", index=False)
    found = collect(tmp_path, trials=RAW, channel_names=NAMES, sfreq=SFREQ)
    np.testing.assert_allclose(found.joined[0], np.delete(CUT, 1, 0), atol=2e-3)
