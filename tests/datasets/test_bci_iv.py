"""MOABB's loaders of BCI Competition IV 2a and 2b, on small files in the BNCI format."""

import numpy as np
import pytest
from scipy.io import savemat

from mieeg_bench.datasets import data_folder, fetching, find_dataset
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.paradigms import ImageryTrials

CLASSES = ["left_hand", "right_hand", "feet", "tongue"]


def write(file, codes_by_run, n_eeg, window, rng):
    """Write a cell of runs, and return the EEG in each trial's window, and the labels."""
    runs, trials, labels = [], [], []
    for codes in codes_by_run:
        x = rng.normal(0, 10, (500 + 2000 * len(codes), n_eeg + 3))
        starts = 250 + 2000 * np.arange(len(codes))
        runs.append(
            {
                "X": x,
                "trial": (starts + 1)[:, None].astype(np.int32),  # MATLAB counts from 1
                "y": np.array(codes, np.uint8)[:, None],
                "fs": 250,
                "classes": np.array([name.replace("_", " ") for name in CLASSES], object),
                "artifacts": np.ones((len(codes), 1), np.uint8),
                "gender": "female",
                "age": 22,
            }
        )
        trials += [x[start + window[0] : start + window[1], :n_eeg].T for start in starts]
        labels += [CLASSES[code - 1] for code in codes]
    file.parent.mkdir(parents=True, exist_ok=True)
    savemat(file, {"data": np.array(runs, object)})
    return trials, labels


@pytest.mark.parametrize(
    ("name", "stem", "train", "test", "channels", "window", "sessions"),
    [
        (
            "BNCI2014_001",
            "001-2014/A01",
            [[], [1, 2, 3, 4], [4, 2]],  # runs without trials calibrate the eye channels
            [[], [3, 1, 4, 2]],
            CHANNELS_2A,
            (500, 1500),
            {"0train": 6, "1test": 4},
        ),
        (
            "BNCI2014_004",
            "004-2014/B01",
            [[1, 2], [2, 1], [1, 2]],
            [[2, 1], [2, 2, 1]],
            ("C3", "Cz", "C4"),
            (750, 1875),
            {"0train": 2, "1train": 2, "2train": 2, "3test": 2, "4test": 3},
        ),
    ],
)
def test_trials_are_the_files_eeg_from_the_cue_in_the_competitions_sessions(
    tmp_path, name, stem, train, test, channels, window, sessions
):
    rng, folder = np.random.default_rng(0), tmp_path / "MNE-bnci-data/~bci/database"
    first = write(folder / f"{stem}T.mat", train, len(channels), window, rng)
    second = write(folder / f"{stem}E.mat", test, len(channels), window, rng)
    dataset = find_dataset(name)()
    with data_folder(tmp_path), fetching(dataset, 1, download=False):
        x, y, table = ImageryTrials(fmin=None, fmax=None).get_data(dataset, [1])
    np.testing.assert_allclose(x, first[0] + second[0])
    assert list(y) == first[1] + second[1]
    assert x.info.ch_names == channels
    assert table["session"].value_counts().to_dict() == sessions
