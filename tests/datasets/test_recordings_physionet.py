"""Real recordings give the same trials through Recordings, whatever their format."""

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest

from mieeg_bench.datasets import PhysionetLeftRight, Recordings
from mieeg_bench.paradigms import ImageryTrials

pytestmark = pytest.mark.slow

EVENTS = {"T1": "left_hand", "T2": "right_hand"}
OLD_NAMES = {"T7": "T3", "T8": "T4", "P7": "T5", "P8": "T6"}


@pytest.fixture
def physionet(real_data, monkeypatch):
    monkeypatch.setenv("MNE_DATA", str(real_data))
    monkeypatch.setenv("MNE_DATASETS_EEGBCI_PATH", str(real_data))
    return PhysionetLeftRight()


def assert_same_trials(dataset, physionet, subjects, microvolts):
    paradigm = ImageryTrials(resample=None)
    expected, expected_labels, expected_metadata = paradigm.get_data(physionet, subjects)
    trials, labels, metadata = paradigm.get_data(dataset, subjects)
    assert sorted(trials.info.ch_names) == sorted(expected.info.ch_names)
    order = [trials.info.ch_names.index(name) for name in expected.info.ch_names]
    assert len(labels) == 45 * len(subjects)
    assert np.abs(np.asarray(trials)[:, order] - np.asarray(expected)).max() <= microvolts
    assert list(labels) == list(expected_labels)
    columns = ["subject", "session", "onset"]
    pd.testing.assert_frame_equal(metadata[columns], expected_metadata[columns])


def disguised(file, seed):
    """Shuffle and relabel the channels, and add an eye channel that is typed as EEG."""
    raw = mne.io.read_raw_edf(file, preload=True)
    names = [label.strip(".").upper() for label in raw.ch_names]
    labels = [f"EEG {OLD_NAMES.get(name, name)}-REF" for name in names] + ["VEOG"]
    values = np.vstack([raw.get_data(), raw.get_data([0])])
    order = np.random.default_rng(seed).permutation(len(labels))
    copy = mne.io.RawArray(values[order], mne.create_info([labels[i] for i in order], 160, "eeg"))
    return copy.set_meas_date(raw.info["meas_date"]).set_annotations(raw.annotations)


def test_physionet_files_give_the_trials_of_the_adapter(physionet):
    root = physionet.data_path(1)[0].parents[1]
    dataset = Recordings("S{subject}/S{subject}R{run}.edf", EVENTS, root=root, runs=[4, 8, 12])
    assert_same_trials(dataset, physionet, [1, 2], microvolts=0)


@pytest.mark.parametrize("suffix", ["vhdr", "set", "fif", "bdf", "bids"])
def test_exported_copies_give_the_trials_of_the_adapter(physionet, tmp_path, suffix):
    with mne.use_log_level("error"):
        for run, file in zip((4, 8, 12), physionet.data_path(1), strict=True):
            raw, target = disguised(file, seed=run), tmp_path / f"01_{run}.{suffix}"
            if suffix == "fif":
                raw.save(target)
            elif suffix == "bids":
                path = mne_bids.BIDSPath("01", task="mi", run=run, root=tmp_path / "bids")
                mne_bids.write_raw_bids(raw, path, format="BrainVision", allow_preload=True)
            else:
                raw.export(target)
    files = "bids" if suffix == "bids" else "{subject}_{run}." + suffix
    assert_same_trials(Recordings(files, EVENTS, root=tmp_path), physionet, [1], microvolts=1e-3)
