import mne
import numpy as np
import pytest
from moabb.paradigms import LeftRightImagery
from scipy.io import savemat

from mieeg_bench.datasets import GrazII3, MissingData, data_folder
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials


def write(root, **changes):
    """Write both files, and return all trials (trials, channels, times) and their labels."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1152, 3, 280)) + rng.normal(0, 100, (1, 3, 280))  # steps at the joins
    y = rng.permutation([1, 2] * 140)[:, None].astype(np.uint8)
    content = {
        "x_train": x[..., :140],
        "x_test": x[..., 140:],
        "y_train": y[:140],
        "y_test": y[140:],
    }
    content = {name: value for name, value in (content | changes).items() if value is not None}
    folder = root / "MNE-grazii3-data"
    folder.mkdir()
    savemat(folder / "labels_data_set_iii.mat", {"y_test": content.pop("y_test")})
    savemat(folder / "dataset_BCIcomp1.mat", content)
    return x.T, [["left_hand", "right_hand"][code - 1] for code in y.ravel()]


@pytest.mark.parametrize("tmin", [0, -3])
def test_trials_are_the_files_samples_with_the_cue_at_3_s(tmp_path, tmin):
    expected, labels = write(tmp_path)
    paradigm = ImageryTrials(fmin=None, fmax=None, tmin=tmin, resample=None)
    with data_folder(tmp_path):
        x, y, table = paradigm.get_data(GrazII3())
    np.testing.assert_allclose(x, expected[..., (3 + tmin) * 128 :])
    assert x.info.ch_names == ("C3", "Cz", "C4")
    assert list(y) == labels
    assert list(table["session"]) == ["0train"] * 140 + ["1test"] * 140


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paradigm", "method"),
    [
        (ImageryTrials(resample=None, filter="iir"), "iir"),
        (ImageryTrials(resample=None, filter="fir"), "fir"),
        (LeftRightImagery(fmin=4, fmax=40), "iir"),
    ],
)
def test_each_trial_is_filtered_on_its_own(tmp_path, paradigm, method):
    trials, labels = write(tmp_path)
    trials = np.pad(trials, [(0, 0), (0, 0), (2, 2)], mode="edge")
    alone = mne.filter.filter_data(trials, 128, 4, 40, method=method, verbose=False)
    with data_folder(tmp_path):
        x, y, _ = paradigm.get_data(GrazII3())
    assert list(y) == labels
    np.testing.assert_allclose(x[..., :768], alone[..., 386:1154], atol=1e-8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_test": np.zeros((6, 3, 1152))}, r"x_test has the shape \(6, 3, 1152\)"),
        ({"x_train": np.full((1152, 3, 6), np.nan)}, "x_train has NaN"),
        ({"y_train": None}, "holds x_train, x_test, but no y_train"),
        ({"y_test": [1, 2]}, r"labels_data_set_iii\.mat: y_test has 2 labels"),
        ({"y_train": [0, 1] * 70}, r"the values \[0\. 1\.\]"),
    ],
)
def test_unexpected_content_is_described(tmp_path, changes, message):
    write(tmp_path, **changes)
    with data_folder(tmp_path), pytest.raises(InputError, match=message):
        GrazII3().get_data()


def test_only_the_absent_file_is_asked_for(tmp_path):
    write(tmp_path)
    (tmp_path / "MNE-grazii3-data/labels_data_set_iii.mat").unlink()
    with data_folder(tmp_path), pytest.raises(MissingData, match=r"Fetch labels_data_set_iii\.mat"):
        GrazII3().get_data()
