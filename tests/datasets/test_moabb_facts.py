"""What studies make of the facts of MOABB's datasets, and of those that the catalogue lacks."""

from types import SimpleNamespace

import moabb.datasets
import numpy as np
import psutil
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from moabb.datasets.base import BaseDataset
from moabb.evaluations import WithinSessionEvaluation
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn.pipeline import make_pipeline

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.cli.listing import list_names
from mieeg_bench.controls import features
from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.shipped import DATASET_USES
from mieeg_bench.datasets import Epoched
from mieeg_bench.datasets.cap import Cap, nearest_names
from mieeg_bench.errors import InputError
from mieeg_bench.execution.local import run_here
from mieeg_bench.jobs import preparing
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.study import load_study
from mieeg_bench.study.datasets import resolve_datasets
from tests.datasets import write_uses
from tests.lab_files import EVENTS, LABELS, NAMES, as_raw, noise, write_edf
from tests.moabb_imitations import BIOSEMI, SCHERER, SFREQ, Imitation, numbered
from tests.studies import QUIET, SMALL

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

WITHIN = {"name": "WithinSession", "folds": 2}
HANDS = {"left_hand": 1, "right_hand": 2}


@pytest.fixture(autouse=True)
def imitate(tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return lambda name: Imitation(name, monkeypatch, tmp_path)


def study_of(*datasets, trials=(), **keys):
    study = {"datasets": datasets, "evaluation": WITHIN, "pipelines": ["CSP"]}
    return study | {"trials": {"sfreq": SFREQ, **dict(trials)}} | keys


def resolve(*datasets, **keys):
    study, path = load_study(study_of(*datasets, **keys))
    return resolve_datasets(study, path.parent)


def prepare(*datasets, **keys):
    benchmark = preparing.prepare_benchmark(study_of(*datasets, **keys), None, QUIET, False)
    return next(iter(benchmark.datasets.values()))


def first(name, **keys):
    return {"name": name, "subjects": [1]} | keys


class Unknown(BaseDataset):
    """A user's own class, which says that it has one session and gives two."""

    def __init__(self, names=NAMES):
        super().__init__([1, 2], 1, HANDS, "Unknown", [0, 3], "imagery")
        self.names = list(names)

    def data_path(self, *_, **__):
        return []

    def _get_single_subject_data(self, subject):
        sessions = {}
        for session in range(2):
            raw = as_raw(noise(10 * subject + session, len(self.names)), names=self.names)
            raw.annotations.rename({"1": "left_hand", "2": "right_hand"})
            sessions[str(session)] = {"0": raw}
        return sessions


def test_an_object_is_corrected_in_a_study_and_in_our_paradigm_and_stays_as_it_was(imitate):
    imitate("BNCI2015_004")
    dataset = moabb.datasets.BNCI2015_004()
    before = dict(vars(dataset))
    assert prepare(first(dataset)).source.classes == sorted(SCHERER)
    paradigm = ImageryTrials(events=["right_hand", "feet"], resample=None)
    assert paradigm.is_valid(dataset)
    trials, labels, _ = paradigm.get_data(dataset, [1])
    epochs, named, _ = paradigm.get_data(dataset, [1], return_epochs=True)
    for values, names in ((np.asarray(trials), labels), (epochs.get_data(units="uV"), named)):
        assert values.shape[2] == 7 * SFREQ
        assert (values[:, 0, :SFREQ].std(1) > 20).tolist() == (names == "feet").tolist()
    assert vars(dataset) == before


def test_moabbs_own_evaluation_finds_the_corrected_classes_with_our_paradigm(imitate, tmp_path):
    imitate("BNCI2015_004").n_each = 5
    paradigm = ImageryTrials(events=["right_hand", "feet"], resample=None)
    datasets = [moabb.datasets.BNCI2015_004(subjects=[1])]
    evaluation = WithinSessionEvaluation(paradigm=paradigm, datasets=datasets, hdf5_path=tmp_path)
    results = evaluation.process({"MDM": make_pipeline(Covariances(), MDM())})
    assert results["score"].tolist() == [1]


def test_a_saved_decoder_reads_the_loaders_labels_under_the_studys_names(imitate, tmp_path):
    imitation = imitate("GrosseWentrup2009")
    entry = first("GrosseWentrup2009", rename={"1": "C3", "2": "C4"})
    study = study_of(entry, trials={"channels": ["C3", "C4"]}, pipelines=["TangentSpace"])
    (tmp_path / "study.yml").write_text(yaml.safe_dump(study | {"datasets": [entry]}))
    train_decoder(tmp_path / "study.yml", "TangentSpace", tmp_path / "model")
    (raw := imitation.raw(numbered("", 128))).save(tmp_path / "new_raw.fif")
    answers = load_decoder(tmp_path / "model").predict(tmp_path / "new_raw.fif")
    assert answers["predicted"].tolist() == raw.annotations.description.tolist()


def test_an_interval_that_a_user_has_set_stays():
    dataset = moabb.datasets.BNCI2015_004()
    dataset.interval = [4, 9]
    (source,) = resolve(dataset)
    assert (source.preprocessor.interval, source.preprocessor.event_id) == ((4, 9), SCHERER)


def test_ofners_executed_movement_is_taken_only_on_request(imitate):
    imitate("Ofner2017")
    Ofner = moabb.datasets.Ofner2017
    for entry, sessions in [
        (first("Ofner2017"), {"1imagination"}),
        (first(Ofner()), {"1imagination"}),
        (first("Ofner2017", parameters={"imagined": False}), {"0execution"}),
        (first("Ofner2017", parameters={"executed": True}), {"0execution", "1imagination"}),
        (first(Ofner(sessions=[0, 1])), {"0execution", "1imagination"}),
    ]:
        assert set(prepare(entry, trials={"tmax": 1}).table["session"]) == sessions
    assert set(ImageryTrials().get_data(Ofner(), [1])[2]["session"]) == {"1imagination"}
    benchmark = preparing.prepare_benchmark(study_of(first("Ofner2017")), None, QUIET, False)
    assert manifest_of(benchmark).study.datasets[0].parameters["executed"] is False


def test_eye_channels_are_left_out_and_named_until_they_are_included(imitate):
    imitate("Liu2025")
    assert "ECG, HEOR, HEOL, VEOU" in " ".join(prepare(first("Liu2025")).cautions())
    names = prepare(first("Liu2025", include="HEOL", exclude=["Fp1"])).trials.info.ch_names
    assert {"HEOL", "HEOR", "Fp1", "Fp2"} & {*names} == {"HEOL", "Fp2"}
    assert "HEOL" not in ImageryTrials().get_data(moabb.datasets.Liu2025(), [1])[0].info.ch_names


def test_a_rename_moves_the_signal_and_is_not_hidden_by_the_cache(imitate):
    imitate("BNCI2003_004")
    plain = prepare(first("BNCI2003_004")).trials
    assert all(map(parse_electrode, plain.info.ch_names))
    # By the loader's label, and by the name that the catalogue gives.
    renamed = prepare(first("BNCI2003_004", rename={"Fp1": "Nz", "CFC1": "FCC1", "FCC2h": "FCC2"}))
    names = renamed.trials.info.ch_names
    assert set(names) - set(plain.info.ch_names) == {"Nz", "FCC1", "FCC2"}
    assert names[np.asarray(renamed.trials.load()).std((0, 2)).argmax()] == "Nz"


@given(st.permutations(NAMES), st.sets(st.sampled_from(NAMES), max_size=5))
def test_any_exchange_of_names_keeps_each_signal_and_drops_the_excluded(names, excluded):
    rename, values = dict(zip(NAMES, names, strict=True)), noise()
    raw = Cap().changed(rename, excluded, ()).apply(as_raw(values))
    kept = [index for index, name in enumerate(names) if name not in excluded]
    assert raw.ch_names == [names[index] for index in kept]
    np.testing.assert_allclose(raw.get_data(units="uV"), values[kept])


def test_an_entrys_channel_lines_are_the_parameters_of_recordings(tmp_path):
    write_edf(tmp_path / "1.edf", noise())
    files, lines = {"files": "{subject}.edf", "events": EVENTS}, {"rename": {"Pz": "Oz"}}
    beside = prepare({"name": "Recordings", "parameters": files} | lines)
    (under,) = resolve({"name": "Recordings", "parameters": files | lines})
    assert beside.source.code == under.code
    assert "Oz" in beside.trials.info.ch_names
    with pytest.raises(InputError, match="in one place"):
        resolve({"name": "Recordings", "parameters": files | lines} | lines)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"rename": {"C33": "C5"}}, 'Did you mean "C3"'),
        ({"exclude": ["Ozz"]}, 'names "Ozz", which is no channel'),
        ({"rename": {"C3": "C4"}}, "both stand for C4"),
        ({"facts": {"order": "sorted"}}, "facts: order: unknown choice"),
        ({"facts": {"continous": True}}, 'Did you mean "continuous"'),
        ({"name": "AlexMI", "parameters": {"rename": {"1": "C3"}}}, "beside the dataset's `name`"),
    ],
)
def test_mistakes_in_an_entry_are_named(entry, message):
    with pytest.raises(InputError, match=message):
        prepare(first(Unknown()) | entry)


def test_numbered_caps_get_the_names_that_their_makers_give():
    published = {
        "biosemi128": {"A1": "Cz", "A19": "Pz", "A23": "Oz", "C21": "Fz", "D19": "C3", "B22": "C4"},
        "GSN-HydroCel-32": {"E3": "F3", "E4": "F4", "E5": "C3", "E6": "C4", "E9": "O1"},
        "GSN-HydroCel-128": {"E36": "C3", "E104": "C4", "E24": "F3", "E70": "O1"},
    }
    for montage, expected in published.items():
        names = nearest_names(montage)
        assert {label: names[label] for label in expected} == expected
        assert {parse_electrode(name).mirror.name for name in names.values()} == {*names.values()}


@pytest.mark.parametrize("trials", [{}, {"channels": ["C3", "C4"]}])
def test_biosemis_c3_is_not_taken_for_the_motor_cortex(imitate, trials):
    keys = {"evaluation": "CrossDataset", "trials": trials}
    public = {"name": "Simulated", "parameters": SMALL, "train_only": True}
    for rename in ({}, {"A3": "CPz"}):
        with pytest.raises(InputError, match="Unknown numbers its electrodes A1, A2, A3"):
            prepare(first(Unknown(BIOSEMI[:72]), rename=rename), public, **keys)
    imitate("Nieto2022")
    nieto = first("Nieto2022", classes={"inner/left": "left_hand", "inner/right": "right_hand"})
    dataset = prepare(nieto, public, **keys)
    labels = {name: label for label, name in dataset.source.preprocessor.cap.rename.items()}
    assert [labels[name] for name in ("C3", "C4")] == ["D19", "B22"]
    assert {"C3", "C4"} <= {*dataset.trials.info.ch_names}


@pytest.mark.parametrize("name", ["Cho2017", "Wairagkar2018", "Nguyen2017_L"])
def test_trials_sorted_by_class_get_shuffled_folds_and_a_caution(imitate, name):
    imitate(name)
    dataset = prepare(first(name))
    assert dataset.split == "shuffled"
    assert "by class" in " ".join(dataset.cautions())
    n_epochs = 3 if name == "Nguyen2017_L" else 1
    for train, test in dataset.folds:
        assert {*train // n_epochs}.isdisjoint(test // n_epochs)


TIMED = [
    {"evaluation": "CrossSubject", "calibration": {"trials": [5]}},
    {"evaluation": WITHIN | {"split": "chronological"}},
    {"trials": {"align": "causal-euclidean"}},
]


@pytest.mark.parametrize("keys", TIMED)
def test_what_needs_the_order_in_time_is_refused_without_it(keys):
    trials = {subject: (noise(subject).reshape(24, 8, -1), LABELS) for subject in (1, 2)}
    epoched = Epoched(
        trials,
        {"left": "left", "right": "right"},
        channel_names=NAMES,
        sfreq=128,
        unit="uV",
        tmin=0,
    )
    for entry in ("Cho2017", "Nguyen2017_V", {"name": epoched, "facts": {"order": "by_class"}}):
        with pytest.raises(InputError, match="is sorted by class"):
            resolve(entry, **keys)
    with pytest.raises(InputError, match="`facts: {order: time}`"):
        resolve(Unknown(), **keys)
    assert prepare({"name": Unknown(), "facts": {"order": "time"}}, **keys).folds


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Stieger2021", "marks none that is short"),
        ("BNCI2003_004", "the others are unmarked"),
        ("PhysionetMI", "PhysionetLeftRight"),
        (Unknown(), "`facts: {continuous: true}`"),
    ],
)
def test_online_needs_a_signal_that_is_known_to_be_fully_marked(name, message):
    with pytest.raises(InputError, match=f"online: .*{message}"):
        resolve(name, online={})
    for entry in ({"name": name, "facts": {"continuous": True}}, "BNCI2014_001"):
        assert "rest" in resolve(entry, online={})[0].classes


def test_cross_session_goes_by_the_sessions_found(imitate, tmp_path):
    imitate("Kaya2018")
    for name in ("1_a", "2_a", "2_b"):
        write_edf(tmp_path / f"{name}.edf", noise(int(name[0]) + ord(name[2])))
    files = {"files": "{subject}_{session}.edf", "events": EVENTS}
    for entry, n_sessions in [
        ({"name": "Kaya2018"}, 3),
        ({"name": Unknown()}, 2),
        ({"name": "Recordings", "parameters": files}, 2),
    ]:
        dataset = prepare(entry | {"subjects": [2]}, evaluation="CrossSession")
        assert len(dataset.folds) == n_sessions


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("Cho2017", {"evaluation": "CrossSession"}, "has one session"),
        ("Ofner2017", {"evaluation": "CrossSession"}, "has one session"),
        ("BNCI2022_001", {}, "has one class"),
        ("Jeong2020", {"augment": "mirror"}, "one-sided"),
        ("Yi2025", {"pipelines": [{"base": "CSP", "augment": "mirror"}]}, "one-sided"),
        ("BNCI2020_001", {}, r"different caps. Write `subjects: \[1, 2,"),
    ],
)
def test_what_facts_rule_out_is_refused_before_any_file_is_read(name, keys, message):
    with pytest.raises(InputError, match=message):
        resolve(name, **keys)


def test_a_pipeline_files_own_mirror_is_refused_for_one_arm(tmp_path):
    (tmp_path / "own.yml").write_text(
        "{name: Own, pipeline: [{name: NetworkClassifier, from: mieeg_bench.pipelines,"
        " parameters: {network: EEGNet, augment: [mirror]}}]}"
    )
    with pytest.raises(InputError, match="one-sided"):
        prepare("BNCI2025_001", pipelines=["own.yml"])


def test_mirror_leaves_out_and_names_unpaired_electrodes(imitate):
    imitate("Lee2019_MI")
    whole, paired = (prepare(first("Lee2019_MI"), augment=kind) for kind in (None, "mirror"))
    assert set(whole.trials.info.ch_names) - set(paired.trials.info.ch_names) == {"TTP7h", "TPP8h"}
    assert "left out: TTP7h, TPP8h" in " ".join(paired.cautions())


def test_too_few_shared_channels_are_refused_and_interpolation_is_the_cure(imitate):
    imitate("Shin2017A")
    imitate("BNCI2014_001")
    pair = first("BNCI2014_001"), first("Shin2017A")
    with pytest.raises(InputError, match="share only Cz, Pz.*`match_channels: interpolate`"):
        prepare(*pair, evaluation="CrossDataset")
    for ordered in (pair, pair[::-1]):
        dataset = prepare(*ordered, evaluation="CrossDataset", match_channels="interpolate")
        for part in dataset.trials.each("dataset"):  # none is made of Cz and Pz alone
            assert np.linalg.matrix_rank(np.asarray(part.load())[0], rtol=1e-5) == 22
    with pytest.raises(InputError, match="share only Fz, Cz, Pz"):
        prepare(Unknown(["Fz", "Cz", "Pz", "T7", "T8"]), pair[0], evaluation="CrossDataset")


@pytest.mark.parametrize(
    "pair",
    [
        ("GuttmannFlury2025_MI", "GuttmannFlury2025_ME"),
        ("Shin2017B", "Shin2017A"),
        ("Liu2025", "LowerLimbMI"),
        ("Dreyer2023A", "Dreyer2023"),
        ("PhysionetMI", "PhysionetFistsFeet"),
    ],
)
def test_datasets_of_the_same_people_are_linked_in_a_study_and_for_weights(pair):
    one, other, stranger = resolve(*pair, "AlexMI")
    assert one.person(1) == other.person(1) != stranger.person(1)
    assert set(resolve(pair[0])[0].aliases(1)) & set(resolve(pair[1])[0].aliases(1))


def test_a_study_must_say_whether_two_of_its_own_datasets_have_the_same_people(tmp_path):
    def entry(files, name="Recordings", **keys):
        parameters = {"files": files, "events": EVENTS, "name": name}
        return {"name": "Recordings", "parameters": parameters} | keys

    def n_trained(*entries):
        return len(prepare(*entries, evaluation="CrossSubject").folds[0][0]) // len(LABELS)

    (tmp_path / "far").mkdir()
    for seed, name in enumerate(["a1", "a2", "b1", "b2", "far/1", "far/2"]):
        write_edf(tmp_path / f"{name}.edf", noise(seed))
    near, far = "b{subject}.edf", "far/{subject}.edf"
    for files, names in ((near, "AB"), (near, ["Recordings"] * 2), (far, ["A", "Recordings"])):
        tested, added = entry("a{subject}.edf", names[0]), entry(files, names[1], train_only=True)
        with pytest.raises(InputError, match="subject 1.*`people: ours`.*`people: first`"):
            n_trained(tested, added)
    assert n_trained(tested | {"people": "ours"}, added | {"people": "ours"}) == 2
    assert n_trained(tested | {"people": "first"}, added | {"people": "second"}) == 3
    named = entry("a{subject}.edf", "A"), entry(far, "B", train_only=True)
    assert n_trained(*named) == 3
    assert "hold different people" in prepare(*named, evaluation="CrossSubject").cautions()[0]


def test_yangs_controls_count_from_the_cue(imitate):
    imitation = imitate("Yang2025")
    imitation.window = [0, 5.5]  # the video shows the class from the marker on
    dataset = prepare(first("Yang2025"))
    power = features.before_cue(dataset).values
    assert np.ptp(power) < np.log(5)  # the planted class has a hundred times the power
    assert features.cue_response(dataset).values is None
    assert (
        features.cue_response(prepare(first("Yang2025"), trials={"tmin": -1.5})).values is not None
    )


@pytest.mark.parametrize(("peak", "expected"), [(22e9, 1), (15e9, 2), (1e9, 3)])
def test_the_loading_pool_is_sized_from_the_first_subjects_peak(monkeypatch, peak, expected):
    monkeypatch.setattr(preparing, "_peak_bytes", lambda: int(peak))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=32 * 10**9))
    batches = []

    def run(jobs, devices):
        batches.append((len(jobs), len(devices)))
        return run_here(jobs)

    study = study_of({"name": "Simulated", "parameters": SMALL | {"n_subjects": 4}})
    preparing.prepare_benchmark(study, None, QUIET, False, SimpleNamespace(run=run), n_jobs=3)
    assert batches == [(1, 3), (3, expected)]


def test_the_peak_counts_memory_that_was_freed():
    np.ones(50_000_000).sum()
    assert 4e8 < preparing._peak_bytes() < psutil.virtual_memory().total


def test_list_shows_what_each_dataset_supports_and_why_not_the_rest(capsys):
    list_names()
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert "Not calibration: it is sorted by class" in lines["Cho2017"]
    assert "Not online" in lines["Stieger2021"]
    assert "CrossSession" in lines["Kaya2018"]
    assert "Not" not in lines["Kaya2018"]
    assert "one class" in lines["BNCI2022_001"]


def test_the_list_is_what_the_gate_says_now():
    listed = DATASET_USES.read_text(encoding="utf-8").splitlines()
    assert listed == list(write_uses.lines()), "Run: python -m tests.datasets.write_uses"
