import mne
import numpy as np
import pytest
from moabb.datasets import PhysionetMI
from moabb.paradigms import MotorImagery

from mieeg_bench.datasets import PhysionetFistsFeet, PhysionetLeftRight, data_folder
from mieeg_bench.errors import InputError


@pytest.mark.parametrize(
    ("dataset", "classes", "runs"),
    [
        (PhysionetLeftRight, {"left_hand", "right_hand"}, slice(0, 3)),
        (PhysionetFistsFeet, {"hands", "feet"}, slice(3, 6)),
    ],
)
def test_signals_and_labels_equal_those_of_moabbs_own_loader(real_data, dataset, classes, runs):
    with data_folder(real_data):
        ours = dataset().get_data([1])[1]["0"].values()
        theirs = list(PhysionetMI().get_data([1])[1]["0"].values())[runs]
    for raw, expected in zip(ours, theirs, strict=True):
        trials = expected.annotations[expected.annotations.description != "rest"]
        assert set(raw.annotations.description) == classes
        assert list(raw.annotations.description) == list(trials.description)
        np.testing.assert_allclose(raw.annotations.onset, trials.onset)
        np.testing.assert_array_equal(raw.get_data(), expected.get_data("eeg"))


def test_a_subject_with_only_the_tasks_runs_gives_45_trials_of_4_s(real_data):
    with data_folder(real_data):
        epochs, _, _ = MotorImagery(n_classes=2).get_data(
            PhysionetLeftRight(), [16], return_epochs=True
        )
    assert epochs.get_data().shape == (45, 64, 641)
    assert {"FCz", "Fp1", "C3", "Iz"} <= set(epochs.ch_names)
    assert np.isfinite([channel["loc"][:3] for channel in epochs.info["chs"]]).all()


def test_a_subject_recorded_at_128_hz_joins_the_others(real_data, monkeypatch):
    paradigm, read = MotorImagery(n_classes=2), mne.io.read_raw_edf

    def read_subject_2_at_128_hz(file, **arguments):
        raw = read(file, **arguments)
        return raw.resample(128) if file.name.startswith("S002") else raw

    with data_folder(real_data):
        expected, labels, _ = paradigm.get_data(PhysionetLeftRight(), [1, 2])
        monkeypatch.setattr(mne.io, "read_raw_edf", read_subject_2_at_128_hz)
        x, y, _ = paradigm.get_data(PhysionetLeftRight(), [1, 2])
    assert list(y) == list(labels)
    assert np.corrcoef(x[45:].ravel(), expected[45:].ravel())[0, 1] > 0.99


def test_a_damaged_file_is_named_with_the_cure(tmp_path):
    folder = tmp_path / "MNE-eegbci-data/files/eegmmidb/1.0.0/S001"
    folder.mkdir(parents=True)
    for run in ("04", "08", "12"):
        (folder / f"S001R{run}.edf").write_text("not a recording")
    with data_folder(tmp_path), pytest.raises(InputError, match=r"S001R04\.edf.*Delete it"):
        PhysionetLeftRight().get_data([1])


def test_subjects_can_be_chosen_among_the_109():
    assert PhysionetLeftRight(subjects=[2, 109]).subject_list == [2, 109]
    with pytest.raises(InputError, match="1 to 109"):
        PhysionetLeftRight(subjects=[110])


def test_the_executed_runs_are_those_before_the_imagined_ones(real_data):
    executed = PhysionetLeftRight(executed=True)
    assert [path.stem for path in executed.data_path(1, real_data)] == [
        "S001R03",
        "S001R07",
        "S001R11",
    ]
    assert executed.code != PhysionetLeftRight().code
