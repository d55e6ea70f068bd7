"""Tables of signal: each program's own layout, the choice of columns, and the clock."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from mieeg_bench.datasets import Recordings
from mieeg_bench.datasets.notes import notes
from mieeg_bench.datasets.recordings.signal_tables import marker_candidates
from mieeg_bench.datasets.recordings.table_clocks import count_samples
from mieeg_bench.errors import InputError, UnsettledError
from tests.lab_files import collect

pytestmark = pytest.mark.filterwarnings("ignore::mieeg_bench.datasets.notes.DataWarning")
SFREQ, N = 128, 30 * 128
NAMES = ["C3", "Cz", "C4", "Pz"]
VALUES = np.random.default_rng(0).normal(0, 10, (N, 4)).round(2)
ROWS = np.arange(N)
TIMES = ROWS / SFREQ
CUES = np.arange(200, N - 300, 290)
CODES = np.random.default_rng(1).permutation([1, 2] * 6)
CLASSES = {1: "left", 2: "right"}
EEG = pd.DataFrame(VALUES, columns=NAMES)
SPARSE = pd.Series(CODES, CUES).reindex(ROWS)
DENSE = SPARSE.fillna(0).astype(int)
DATES = pd.Series(pd.Timestamp("2024-03-05 23:59:50") + pd.to_timedelta(TIMES, "s"))


def write(folder, table, title="", name="a.csv", **options):
    (folder / name).write_text(title + table.to_csv(**{"index": False} | options))


def load(folder, events=CLASSES, **parameters):
    dataset = Recordings("a.csv", events, (0, 1), folder, **parameters)
    (runs,) = dataset._get_single_subject_data(dataset.subject_list[0]).values()
    return next(iter(runs.values()))


def cues_of(raw):
    found = raw.annotations[np.isin(raw.annotations.description, ["left", "right"])]
    return np.round(found.onset * raw.info["sfreq"]).astype(int), list(found.description)


def assert_whole(raw, names=NAMES):
    samples, classes = cues_of(raw)
    assert (raw.ch_names, raw.info["sfreq"]) == (names, SFREQ)
    assert (samples.tolist(), classes) == (CUES.tolist(), [CLASSES[code] for code in CODES])
    assert len(raw.annotations) == len(CUES)  # so there is no break
    np.testing.assert_allclose(1e6 * raw.get_data()[:4].T, VALUES, atol=1e-6)


def advice(folder, **parameters):
    """Return each line that the refusal gives, as parameters."""
    with pytest.raises(UnsettledError) as refusal:
        load(folder, **parameters)
    return [yaml.safe_load(line) for line in re.findall(r"`(\w+: [^`]+)`", str(refusal.value))]


def write_events(folder):
    write(folder, pd.DataFrame({"onset": CUES / SFREQ, "label": CODES}), name="e.csv")


OPENBCI = "%OpenBCI Raw EEG Data\n%Sample Rate = 128.0 Hz\n"


def old_openbci():
    table = pd.concat([pd.Series(ROWS % 256), EEG, 0.001 * EEG[NAMES[:3]]], axis=1)
    return table.assign(clock=DATES.dt.strftime("%H:%M:%S.%f").str[:-3])


@pytest.mark.parametrize("has_unix_time", [False, True])
def test_the_old_openbci_gui_is_read_across_midnight(tmp_path, has_unix_time):
    table = old_openbci()
    if has_unix_time:
        table["unix"] = (1.7e12 + 1000 * TIMES).astype(int)
    write(tmp_path, table, OPENBCI, header=False)
    write_events(tmp_path)
    assert_whole(load(tmp_path, channel_names=NAMES, events_file="e.csv"))


@pytest.mark.parametrize("heading", ["Marker Channel", "Other"])
def test_the_new_openbci_gui_is_read(tmp_path, heading):
    after = [EEG["C3"], 0 * DENSE, pd.Series(1.7e9 + TIMES), DENSE, DATES]
    table = pd.concat([pd.Series(ROWS % 256), EEG, *after], axis=1)
    channels = [f" EXG Channel {number}" for number in range(4)]
    others = [" Accel Channel 0", " Other", " Timestamp", f" {heading}", " Timestamp (Formatted)"]
    write(tmp_path, table, OPENBCI, header=["Sample Index", *channels, *others])
    lines = advice(tmp_path) if heading == "Other" else [{}]
    assert lines in ([{}], [{"marker_column": 9}])
    assert_whole(load(tmp_path, **lines[0]), ["Ch1", "Ch2", "Ch3", "Ch4"])


@pytest.mark.parametrize(
    ("n_channels", "width", "step", "options"),
    [
        (4, 15, 1, {"header": False, "sep": "\t"}),
        (8, 24, 1, {"header": False}),
        (16, 32, 2, {}),  # through pandas, which heads the columns 0, 1, 2, …
    ],
)
def test_brainflow_is_known_by_its_columns(tmp_path, n_channels, width, step, options):
    table = np.random.default_rng(2).normal(0, 10, (N, width)).round(2)
    table[:, 0], table[:, 1:5] = step * ROWS % 256, VALUES
    table[:, -2], table[:, -1] = 1.7e9 + TIMES, DENSE
    table[CUES - 1, -1] = 3  # another marker in the sample before hides no cue
    write(tmp_path, pd.DataFrame(table), **options)
    assert_whole(load(tmp_path), [f"Ch{number + 1}" for number in range(n_channels)])


def test_emotivs_headings_come_from_its_title(tmp_path):
    table = EEG.assign(RAW_CQ=400 + VALUES[:, 0], CQ_C3=4, MARKER=DENSE, SYNC=DENSE[::-1].values)
    table = table.assign(
        TIME_STAMP_s=ROWS // SFREQ, TIME_STAMP_ms=(1000 * TIMES % 1000).astype(int)
    )
    table.insert(0, "INTERPOLATED", 0)
    table.insert(0, "COUNTER", ROWS % 129)
    title = "title:a, recorded:05.03.24 10.00.00, sampling:128, labels:{}, chan:12, units:emotiv\n"
    write(tmp_path, table, title.format(" ".join(table)), header=False)
    assert_whole(load(tmp_path))
    write(tmp_path, table, title.format(" ".join(table.columns[1:])), header=False)
    with pytest.raises(InputError, match="title lists 11 labels, and it has 12 columns"):
        load(tmp_path)


def test_emotivpro_takes_the_markers_value_and_not_its_index(tmp_path):
    table = EEG.add_prefix("EEG.").assign(**{"EEG.Counter": ROWS % 128, "EEG.Interpolated": 0})
    table = table.assign(Timestamp=1.7e9 + TIMES, OriginalTimestamp=1.7e9 + TIMES)
    table = table.assign(MarkerIndex=pd.Series(range(1, 13), CUES), MarkerType=SPARSE * 0 + 1)
    table = table.assign(MarkerValueInt=SPARSE, **{"CQ.C3": 4, "POW.C3.Alpha": EEG["C3"][::16]})
    write(tmp_path, table, "title:a, start timestamp:1700000000.0, sampling rate:eeg_128;mot_64\n")
    assert_whole(load(tmp_path), [f"EEG.{name}" for name in NAMES])


@pytest.mark.parametrize(
    ("prefix", "time", "heading"), [("RAW_", "TimeStamp", "Elements"), ("", "time", "marker")]
)
def test_rows_that_hold_only_a_marker_are_no_samples(tmp_path, prefix, time, heading):
    """Mind Monitor writes them, also for each blink."""
    rows = np.r_[CUES, CUES + 50, CUES + 50]
    texts = [f"/Marker/{code}" for code in CODES] + ["/muse/elements/blink"] * 24
    marked = pd.DataFrame({time: DATES[rows], heading: texts})
    table = pd.concat([marked, EEG.add_prefix(prefix).assign(**{time: DATES})])
    if prefix:
        table["Alpha_C3"] = table["RAW_C3"] / 10
    write(tmp_path, table.sort_index(kind="stable"))
    events = {"/Marker/1": "left", "/Marker/2": "right"}
    assert_whole(load(tmp_path, events), [prefix + name for name in NAMES])


def test_a_label_held_through_lost_samples_leaves_a_break(tmp_path):
    table = EEG.assign(label=SPARSE.ffill(limit=199).map(CLASSES))
    table.loc[CUES[1] + 20 : CUES[1] + 60, NAMES] = np.nan
    write(tmp_path, table)
    raw = load(tmp_path, {"left": "left", "right": "right"}, sfreq=SFREQ)
    assert cues_of(raw)[0].tolist() == CUES.tolist()
    assert list(raw.annotations.description).count("BAD_ACQ_SKIP") == 1


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_openvibes_joined_codes_each_have_their_own_date(tmp_path, options):
    first = CUES - CUES % 32  # each buffer's events stand in its first row
    table = pd.DataFrame({"Time:128Hz": TIMES, "Epoch": ROWS // 32}).join(EEG)
    table["Event Id"] = pd.Series([f"32779:{768 + code}:781" for code in CODES], first)
    dates = [f"{a / SFREQ}:{b / SFREQ}:{b / SFREQ}" for a, b in zip(first, CUES, strict=True)]
    table["Event Date"] = pd.Series(dates, first).str.replace(".", options.get("decimal", "."))
    table["Event Duration"] = pd.Series("0:0:0", first)
    write(tmp_path, table, **options)
    assert_whole(load(tmp_path, {769: "left", 770: "right"}))


@pytest.mark.slow
@pytest.mark.parametrize(
    "codes", [SPARSE, DENSE, SPARSE.ffill(limit=99)], ids=["sparse", "dense", "held"]
)
@pytest.mark.parametrize("other", ["Response", "predicted_label", "marker_count"])
def test_a_column_of_unknown_name_gives_cues_only_if_it_is_named(tmp_path, codes, other):
    table = EEG.assign(Time=TIMES, Marker=codes, **{other: np.roll(codes, 150)})
    write(tmp_path, table)
    assert_whole(load(tmp_path))
    assert_whole(load(tmp_path, exclude=[other]))
    assert cues_of(load(tmp_path, marker_column=other))[0].tolist() == (CUES + 150).tolist()
    write(tmp_path, table.rename(columns={"Marker": "arrow"}))
    assert advice(tmp_path) == [{"marker_column": "arrow"}, {"marker_column": other}]
    assert marker_candidates(tmp_path / "a.csv") == ["arrow", other]
    assert_whole(load(tmp_path, marker_column="arrow"))


@pytest.mark.parametrize("codes", [SPARSE, DENSE], ids=["sparse", "dense"])
def test_two_known_columns_with_other_cues_are_never_merged(tmp_path, codes):
    write(tmp_path, EEG.assign(Time=TIMES, Marker=codes, Event=np.roll(SPARSE, 150)))
    lines = advice(tmp_path)
    assert sorted(line["marker_column"] for line in lines) == ["Event", "Marker"]
    assert_whole(load(tmp_path, marker_column="Marker"))
    assert_whole(load(tmp_path, marker_column=6))
    with pytest.raises(InputError, match='no column "Mark". .* 5 Time, 6 Marker, 7 Event'):
        load(tmp_path, marker_column="Mark")


@pytest.mark.parametrize("first", [0, 12, 400])
def test_markers_without_a_heading_leave_the_electrodes_their_names(tmp_path, first):
    """The column may begin only with the first marker, far below the header."""
    shown = DENSE.where(first <= ROWS, -1).astype(str).radd(",").replace(",-1", "")
    header, *rows = EEG.assign(timestamps=9000 + TIMES).to_csv(index=False).splitlines()
    (tmp_path / "a.csv").write_text("\n".join([header, *(pd.Series(rows) + shown)]))
    assert advice(tmp_path) == [{"marker_column": 6}]
    raw = load(tmp_path, marker_column=6)
    assert (raw.ch_names, cues_of(raw)[0].tolist()) == (NAMES, CUES[first <= CUES].tolist())


def test_codes_before_the_signal_shift_no_channel_name(tmp_path):
    write(tmp_path, pd.concat([DENSE, EEG], axis=1), header=False)
    parameters = {"channel_names": NAMES, "sfreq": SFREQ}
    assert advice(tmp_path, **parameters) == [{"marker_column": 1}]
    assert_whole(load(tmp_path, marker_column=1, **parameters))
    write_events(tmp_path)
    assert_whole(load(tmp_path, events_file="e.csv", **parameters))


@pytest.mark.parametrize("columns", [[*NAMES, "Marker"], ["Time", *NAMES], NAMES])
def test_a_header_that_lacks_the_first_heading_is_refused(tmp_path, columns):
    """R writes its rows' names so."""
    write(tmp_path, EEG.assign(Time=TIMES, Marker=DENSE)[columns], index=True, index_label=False)
    with pytest.raises(InputError, match="line 2 has more cells than the header's"):
        load(tmp_path, sfreq=SFREQ)


def test_a_stray_separator_is_named_with_its_line(tmp_path):
    lines = EEG.assign(Time=TIMES, Marker=SPARSE).to_csv(index=False).splitlines()
    lines[CUES[5] + 1] = lines[CUES[5] + 1].replace(".", ",", 1)
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line {CUES[5] + 2} has more cells"):
        load(tmp_path)


@pytest.mark.parametrize("at", [100, 2000])
def test_a_repeated_header_is_a_break_and_loses_no_row(tmp_path, at):
    table, title = EEG.assign(Marker=SPARSE), "\ufeffSubject 3\nSampling rate: 128 Hz\n"
    parts = (title + part.to_csv(index=False) for part in (table[:at], table[at:]))
    (tmp_path / "a.csv").write_text("".join(parts), "utf-8")
    raw = load(tmp_path)
    (joint,) = np.flatnonzero(raw.annotations.description == "BAD_ACQ_SKIP")
    assert raw.annotations.onset[joint] == pytest.approx(at / SFREQ, abs=1e-4)
    raw.annotations.delete(joint)
    assert_whole(raw)


@pytest.mark.parametrize(("column", "number"), [("C3", 1), ("Time", 5), ("Marker", 6)])
@pytest.mark.parametrize("row", [0, 40, 3000])
def test_a_spreadsheets_error_is_named_with_its_line(tmp_path, column, number, row):
    table = EEG.assign(Time=TIMES, Marker=SPARSE).astype(object)
    table.loc[row, column] = "#REF!"
    write(tmp_path, table)
    with pytest.raises(InputError, match=f'line {row + 2}, column {number}: "#REF!" is no'):
        load(tmp_path)


@pytest.mark.parametrize("shape", [(4, 300), (64, 1000), (3, 50_000)])
@pytest.mark.parametrize("is_labelled", [False, True])
def test_a_row_for_each_channel_is_refused(tmp_path, shape, is_labelled):
    values = np.random.default_rng(0).normal(size=shape).round(2)
    table = pd.DataFrame(values, [f"Ch{number}" for number in range(shape[0])])
    write(tmp_path, table, index=is_labelled, header=is_labelled)
    with pytest.raises(InputError, match="as if each row were a channel. Save it transposed"):
        load(tmp_path, sfreq=SFREQ)


@pytest.mark.parametrize("spelling", [str, CLASSES.get], ids=["codes", "words"])
def test_trials_with_no_pause_between_them_need_their_numbers(tmp_path, spelling):
    events = {spelling(code): name for code, name in CLASSES.items()}
    table = EEG.assign(Time=TIMES, label=np.repeat(list(map(spelling, CODES.tolist())), N // 12))
    write(tmp_path, table)
    with pytest.raises(InputError, match="two of one class look like one. Add a column `trial`"):
        load(tmp_path, events)
    write(tmp_path, table.assign(trial=ROWS // (N // 12)))
    assert cues_of(load(tmp_path, events))[1] == [CLASSES[code] for code in CODES]


@pytest.mark.parametrize("spelling", [str, CLASSES.get], ids=["codes", "words"])
def test_gaps_part_trials_only_if_the_labels_change_at_them(tmp_path, spelling):
    events = {spelling(code): name for code, name in CLASSES.items()}
    labels = np.repeat(list(map(spelling, CODES.tolist())), N // 12)
    write(tmp_path, EEG.assign(Time=TIMES + 3 * (ROWS // (N // 12)), label=labels))
    assert cues_of(load(tmp_path, events))[1] == [CLASSES[code] for code in CODES]
    labels = np.repeat(list(map(spelling, [1, 2] * 6)), N // 12)
    write(tmp_path, EEG.assign(Time=TIMES + 3 * (ROWS > 500), label=labels))
    assert cues_of(load(tmp_path, events))[0].tolist() == ROWS[:: N // 12].tolist()


def test_a_marker_that_lasts_into_the_next_epoch_is_one_cue(tmp_path):
    write(tmp_path, EEG.assign(Time=TIMES, Epoch=ROWS // 64, Marker=SPARSE.ffill(limit=99)))
    assert_whole(load(tmp_path))


@pytest.mark.parametrize("cut", [3, 8, 20, 80])
def test_a_last_line_that_is_cut_off_does_no_harm(tmp_path, cut):
    text = OPENBCI + old_openbci().round(9).to_csv(index=False, header=False, float_format="%.9f")
    (tmp_path / "a.csv").write_text(text[:-cut])
    write_events(tmp_path)
    assert cues_of(load(tmp_path, events_file="e.csv"))[0].tolist() == CUES.tolist()


def test_a_table_that_is_one_trial_needs_no_markers(tmp_path):
    for number, code in enumerate(CODES):
        table = EEG[200 * number :][:200].assign(Time=TIMES[:200])
        table["Response"] = pd.Series({table.index[150]: 3 - code})
        write(tmp_path, table, name=f"{code}_{number}.csv")
    found = collect(tmp_path, "{label}_{run}.csv", interval=(0, 1))
    assert found.labels == [CLASSES[code] for code in CODES]


def test_responses_in_a_run_without_cues_do_no_harm_once_the_column_is_named(tmp_path):
    write(tmp_path, EEG.assign(Time=TIMES, Arrow=SPARSE, Response=np.roll(SPARSE, 150)))
    write(tmp_path, (-EEG).assign(Time=TIMES, Arrow=np.nan, Response=SPARSE), name="rest.csv")
    found = collect(tmp_path, "{run}.csv", interval=(0, 1), marker_column="Arrow")
    assert found.labels == [CLASSES[code] for code in CODES]


def test_a_class_of_rest_may_vary_in_length(tmp_path):
    lengths = np.c_[np.random.default_rng(0).integers(50, 170, 12), [150] * 12].ravel()
    labels = np.repeat(["right", "left"] * 12, lengths)
    write(tmp_path, EEG[: len(labels)].assign(label=labels))
    raw = load(tmp_path, {"left": "left", "right": "right"}, sfreq=SFREQ)
    assert cues_of(raw)[1] == ["right", "left"] * 12


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("Time (min)", TIMES / 60),
        ("time_h", TIMES / 3600),
        ("timeInMs", 1000 * TIMES),
        ("t [µs]", 1e6 * TIMES),
        ("Timestamp", 1.7e12 + 1000 * TIMES),
        ("Timestamp", DATES.dt.strftime("%d.%m.%Y %H:%M:%S,%f")),
        ("Timestamp", (DATES + pd.Timedelta(hours=1)).dt.strftime("%m/%d/%Y %I:%M:%S.%f %p")),
        ("Timestamp", DATES.dt.strftime("%Y-%m-%dT%H:%M:%S.%f+01:00")),
        ("Timestamp", DATES.dt.strftime("%M:%S.%f").str[:7]),  # after a spreadsheet saved it
    ],
)
def test_times_give_the_rate_in_any_unit(tmp_path, heading, times):
    write(tmp_path, EEG.assign(Marker=SPARSE, **{heading: times}))
    assert_whole(load(tmp_path))


def test_minutes_that_are_not_called_so_give_no_rate(tmp_path):
    write(tmp_path, EEG.assign(Marker=SPARSE, Time=TIMES / 60))
    with pytest.raises(UnsettledError, match="Give it in Hz as `sfreq`"):
        load(tmp_path)
    assert_whole(load(tmp_path, sfreq=SFREQ))


def test_a_column_of_times_is_named_unless_one_alone_is_known(tmp_path):
    write(tmp_path, EEG.assign(Marker=SPARSE, Time=2 * TIMES, Timestamp=TIMES))
    assert advice(tmp_path) == [{"time_column": "Time"}, {"time_column": "Timestamp"}]
    assert_whole(load(tmp_path, time_column="Timestamp"))
    write(tmp_path, EEG.assign(Marker=SPARSE, time_on_task=TIMES))
    assert advice(tmp_path) == [{"time_column": "time_on_task"}]
    assert_whole(load(tmp_path, time_column="time_on_task"))


def without_packets(share, seed=0):
    """Return the rows that are left when packets of four are lost, but none with a cue."""
    is_lost = np.random.default_rng(seed).random(N // 4) < share
    is_lost[[0, -1, *CUES // 4]] = False
    return ROWS[~np.repeat(is_lost, 4)]


@pytest.mark.parametrize("clock", ["times", "none", "computed"])
@pytest.mark.parametrize("share", [0.04, 0.15])
def test_events_follow_the_clock_when_a_wrapping_counter_skips(tmp_path, clock, share):
    kept = without_packets(share)
    table = old_openbci().iloc[kept]
    if clock == "computed":
        table = table.assign(clock=old_openbci()["clock"][: len(kept)].values)
    write(
        tmp_path, table.drop(columns="clock") if clock == "none" else table, OPENBCI, header=False
    )
    write_events(tmp_path)
    parameters = {"events_file": "e.csv"}
    if share > 0.1:
        with pytest.raises(
            InputError, match=f"counter shows that {N - len(kept)} samples were lost"
        ):
            load(tmp_path, **parameters)
        parameters |= advice(tmp_path, **parameters)[0]
    raw = load(tmp_path, **parameters)
    assert raw.info["sfreq"] == SFREQ
    assert any("samples were lost" in warning for warning in notes(raw)["warnings"])
    np.testing.assert_allclose(kept[cues_of(raw)[0]], CUES, atol=4)


@pytest.mark.parametrize(("size", "period"), [(2, 100), (4, 10**9)])
def test_events_follow_a_counter_of_packets(tmp_path, size, period):
    kept = ROWS[ROWS // size % 17 != 5]
    write(tmp_path, EEG.assign(Packet=ROWS // size % period).iloc[kept])
    write_events(tmp_path)
    raw = load(tmp_path, events_file="e.csv", sfreq=SFREQ)
    np.testing.assert_allclose(kept[cues_of(raw)[0]], CUES, atol=2 * size)


def test_times_computed_from_the_row_keep_their_rate_when_the_counter_skips(tmp_path):
    kept = without_packets(0.08)
    table = EEG.assign(Counter=ROWS % 256, Marker=SPARSE).iloc[kept]
    write(tmp_path, table.assign(Time=TIMES[: len(kept)]))
    assert advice(tmp_path) == [{"sfreq": SFREQ}]


def test_events_in_samples_that_count_lost_ones_are_refused(tmp_path):
    write(tmp_path, EEG.assign(Sample=ROWS).drop(range(1000, 1600)))
    write(tmp_path, pd.DataFrame({"sample": CUES, "label": CODES}), name="e.csv")
    with pytest.raises(InputError, match="count lost ones too"):
        load(tmp_path, events_file="e.csv", sfreq=SFREQ)


@pytest.mark.parametrize("delay", [-150, 100, 10 * N])
def test_a_marker_row_that_was_written_elsewhere_goes_to_its_own_time(tmp_path, delay):
    markers = pd.DataFrame({"Time": TIMES[CUES], "Marker": CODES}, CUES + delay)
    table = pd.concat([EEG.assign(Time=TIMES), markers]).sort_index(kind="stable")
    write(tmp_path, table)
    samples, classes = cues_of(load(tmp_path))
    np.testing.assert_allclose(samples, CUES, atol=1)
    assert classes == [CLASSES[code] for code in CODES]


@pytest.mark.parametrize("heading", ["Event Type", "class_label", "Stimulation", "TRIGGER IN"])
def test_a_usual_heading_of_markers_needs_no_line(tmp_path, heading):
    write(tmp_path, EEG.assign(Time=TIMES, **{heading: SPARSE}))
    assert_whole(load(tmp_path))


def test_codes_joined_in_any_table_are_listed_until_events_names_them(tmp_path):
    markers = pd.Series(CODES.astype(str), CUES, object)
    markers.iloc[0] += ":781"
    write(tmp_path, EEG.assign(Time=TIMES, Marker=markers))
    assert [row["reason"] for row in notes(load(tmp_path))["dropped"]] == [
        f'marked "{markers.iloc[0]}"'
    ]
    assert_whole(load(tmp_path, CLASSES | {markers.iloc[0]: CLASSES[CODES[0]]}))


@pytest.mark.parametrize("has_counter", [False, True])
def test_lossy_times_give_no_rate(tmp_path, has_counter):
    table = EEG.assign(Time=1.7e12 + 1000 * (ROWS - ROWS % 4) / SFREQ, Marker=SPARSE)
    if has_counter:
        table["Counter"] = ROWS % 256
    write(tmp_path, table.iloc[kept := without_packets(0.08)])
    with pytest.raises(UnsettledError, match="`sfreq"):
        load(tmp_path)
    assert kept[cues_of(load(tmp_path, sfreq=SFREQ))[0]].tolist() == CUES.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_counter_is_unwrapped_whatever_its_period_step_and_start(seed):
    random = np.random.default_rng(seed)
    period, step = [(256, 1), (256, 2), (128, 1), (201, 1), (10**9, 1)][seed % 5]
    kept = without_packets(random.uniform(0, 0.3), seed)
    counter = step * (kept + random.integers(100)) % period
    np.testing.assert_array_equal(count_samples(counter), kept)
    blanked = np.where(np.isin(kept, [*CUES[CUES % 4 == 2], N - 1]), np.nan, counter)
    np.testing.assert_array_equal(count_samples(blanked), kept)
    assert count_samples(random.normal(0, 2, N).round()) is None
