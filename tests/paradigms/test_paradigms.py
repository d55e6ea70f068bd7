import mne
import numpy as np
import pytest
import yaml
from moabb.analysis.results import get_pipeline_digest
from moabb.paradigms import LeftRightImagery
from sklearn.dummy import DummyClassifier

from mieeg_bench import paradigms
from mieeg_bench.datasets import PhysionetLeftRight, Simulated, data_folder
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials, RegionMVMD
from mieeg_bench.study.files import shipped
from tests.studies import SMALL


def test_real_trials_equal_moabbs_but_for_its_inclusive_last_sample(real_data):
    with data_folder(real_data):
        x, y, table = ImageryTrials(resample=None, filter="iir").get_data(PhysionetLeftRight(), [1])
        theirs = LeftRightImagery(fmin=4, fmax=40).get_data(PhysionetLeftRight(), [1])
    np.testing.assert_array_equal(x, theirs[0][..., :-1])
    np.testing.assert_array_equal(y, theirs[1])
    assert table.drop(columns="onset").equals(theirs[2])
    assert table["onset"][0] == pytest.approx(4.2)


@pytest.mark.parametrize(("tmin", "tmax"), [(0, 4), (0.5, 2.5), (0, 3.01)])
def test_resampling_keeps_the_time_axis(tmin, tmax):
    dataset = Simulated(**SMALL, sfreq=160)
    x, _, table = ImageryTrials(tmin=tmin, tmax=tmax, filter="iir").get_data(dataset, [1])
    assert x.shape[-1] == x.info.n_times == round((tmax - tmin) * 250)
    raw = dataset.get_data([1])[1]["0"]["0"].filter(4, 40, method="iir", verbose=False)
    fine = mne.filter.resample(raw.get_data(units="uV")[0], up=25, npad=0)  # 4000 Hz
    start = round((table["onset"][0] + tmin) * 4000)
    expected = fine[start::16][: x.shape[-1]]
    assert np.corrcoef(x[0, 0], expected)[0, 1] > 0.999


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped("paradigms"))
def test_each_contexts_file_gives_all_three_paradigms_the_same_trials(name):
    contexts = yaml.full_load(shipped("paradigms")[name].read_bytes())
    assert sorted(contexts) == paradigms.__all__
    data = {
        paradigm: getattr(paradigms, paradigm)(**settings).get_data(Simulated(**SMALL), [1])[0]
        for paradigm, settings in contexts.items()
    }
    assert {x.shape[:2] for x in data.values()} == {(24, 7)}
    np.testing.assert_allclose(data["RegionMVMD"][:, :, 0], data["ImageryTrials"], rtol=1e-6)


def test_paradigms_know_our_datasets_and_moabbs():
    codes = {type(dataset).__name__ for dataset in RegionMVMD(["left_hand", "right_hand"]).datasets}
    assert {"Simulated", "PhysionetLeftRight", "BNCI2014_001"} <= codes
    assert "PhysionetFistsFeet" not in codes


def test_channels_are_matched_by_name_between_subjects():
    class Reversed(Simulated):
        def _get_single_subject_data(self, subject):
            sessions = super()._get_single_subject_data(subject)
            for raw in (raw for runs in sessions.values() for raw in runs.values()):
                raw.reorder_channels(raw.ch_names[:: -1 if subject == 2 else 1])
            return sessions

    plain, mixed = (
        RegionMVMD().get_data(kind(**SMALL), [1, 2])[0] for kind in (Simulated, Reversed)
    )
    np.testing.assert_array_equal(mixed, plain)


def test_a_band_that_the_recording_cannot_hold_is_refused():
    with pytest.raises(InputError, match="subject 1: The band reaches 40 Hz.*64 Hz"):
        ImageryTrials().get_data(Simulated(**SMALL, sfreq=64), [1])


def test_channels_marked_bad_are_left_out():
    class WithBad(Simulated):
        def _record(self, *arguments):
            raw = super()._record(*arguments)
            raw.info["bads"] = ["Cz"]
            return raw

    names = ImageryTrials().get_data(WithBad(**SMALL), [1])[0].info.ch_names
    assert set(SMALL["channels"]) - set(names) == {"Cz"}


@pytest.mark.parametrize(
    "change",
    [
        {"tmax": 3},
        {"fmin": 8},
        {"align": "euclidean"},
        {"cleaning": {"notch": 50}},
        {"channels": ["C3"]},
    ],
)
def test_every_setting_reaches_moabbs_key_beside_a_long_list_of_channels(change):
    def key(**settings):
        (steps,) = ImageryTrials(**settings).make_process_pipelines(Simulated())
        return get_pipeline_digest(steps, DummyClassifier())

    many = {"channels": [f"E{number}" for number in range(256)]}
    if "channels" in change:
        change = {"channels": [name.replace("E128", "C3") for name in many["channels"]]}
    assert key(**many) == key(**many) != key(**many | change)
