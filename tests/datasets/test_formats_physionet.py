"""Real trials, saved as labs save them, against the EDF files."""

import hdf5storage
import mne
import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.io import savemat
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from mieeg_bench.datasets import Epoched, PhysionetLeftRight, Recordings, data_folder
from mieeg_bench.paradigms import ImageryTrials
from tests.other_formats import signal_table, write_xdf

pytestmark = pytest.mark.slow

SUBJECTS, NAMES = [1, 2, 7, 15], ["FC3", "FC4", "C5", "C3", "Cz", "C4", "C6", "CP3", "CP4"]
CLASSES = {1: "left_hand", 2: "right_hand"}
TOLD = {"channel_names": NAMES, "sfreq": 160, "unit": "uV"}


@pytest.fixture(scope="module")
def folder(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    with data_folder(real_data), mne.use_log_level("error"):
        for subject in SUBJECTS:
            runs = PhysionetLeftRight()._get_single_subject_data(subject)["0"].values()
            save_subject(folder, subject, [raw.pick(NAMES) for raw in runs])
    return folder


def save_subject(folder, subject, raws):
    codes = {name: code for code, name in CLASSES.items()}
    for run, raw in enumerate(raws):
        values, cues = raw.get_data(units="uV"), raw.annotations
        markers = [(cue["onset"], str(codes[cue["description"]])) for cue in cues]
        signal_table(values, NAMES, 160, markers).to_csv(
            folder / f"{subject}_{run}.csv", index=False
        )
        eeg = {"name": "EEG", "values": values, "stamps": 900 + raw.times, "rate": 160}
        cued = {"name": "cues", "values": [text for _, text in markers], "stamps": 900 + cues.onset}
        write_xdf(folder / f"{subject}_{run}.xdf", eeg | {"labels": NAMES}, cued | {"offset": 77})
    cut = [mne.Epochs(raw, event_id=codes, tmin=0, tmax=4 - 1 / 160, baseline=None) for raw in raws]
    epochs = mne.concatenate_epochs(cut).set_annotations(None)
    x, y = epochs.get_data(units="uV"), epochs.events[:, 2]
    epochs.save(folder / f"{subject}-epo.fif")
    epochs.export(folder / f"{subject}.set")
    np.savez(folder / f"{subject}.npz", X=x, y=y)
    savemat(folder / f"{subject}_old.mat", {"data": x.T, "label": y})
    struct = {"eeg": {"trials": x, "labels": y, "srate": 160.0}}
    hdf5storage.savemat(str(folder / f"{subject}_new.mat"), struct, store_python_metadata=False)


def trials_of(dataset):
    with mne.use_log_level("error"):
        return ImageryTrials(fmin=8, fmax=32, channels=NAMES).get_data(dataset, SUBJECTS)


def score(x, y, meta):
    pipeline = make_pipeline(TangentSpace(), LogisticRegression())
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=1, random_state=0)
    covariances = Covariances("oas").transform(np.asarray(x))
    return np.mean([
        cross_val_score(pipeline, covariances[rows], y[rows], cv=folds)
        for rows in meta.groupby("subject").indices.values()
    ])  # fmt: skip


@pytest.fixture(scope="module")
def edf(real_data):
    with data_folder(real_data):
        return trials_of(PhysionetLeftRight())


@pytest.mark.parametrize("suffix", ["xdf", "csv"])
def test_continuous_formats_give_the_trials_of_the_edf_files(folder, edf, suffix):
    x, y, _ = trials_of(Recordings(f"{{subject}}_{{run}}.{suffix}", CLASSES, root=folder))
    assert y.tolist() == edf[1].tolist()
    np.testing.assert_allclose(x, edf[0], atol=0.01)


def test_epoched_formats_agree_and_score_within_two_points_of_the_edf_files(folder, edf):
    found = {
        pattern: trials_of(Epoched(pattern, events, folder, **told))
        for pattern, events, told in (
            ("{subject}.npz", CLASSES, TOLD),
            ("{subject}_old.mat", CLASSES, TOLD | {"axes": ["time", "channel", "trial"]}),
            ("{subject}_new.mat", CLASSES, {"channel_names": NAMES}),
            ("{subject}-epo.fif", CLASSES, {}),
            ("{subject}.set", {name: name for name in CLASSES.values()}, {}),
        )
    }
    first = found["{subject}.npz"]
    for pattern, (x, y, _) in found.items():
        assert y.tolist() == edf[1].tolist(), pattern
        np.testing.assert_allclose(x, first[0], atol=0.01, err_msg=pattern)
    assert score(*edf) > 0.7
    assert score(*first) == pytest.approx(score(*edf), abs=0.02)
