"""The cache keeps a recording's signal, and gives the windows that a stream would."""

import mne
import numpy as np
import pytest

from mieeg_bench.core.digests import digest
from mieeg_bench.loading.features import prepared
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.settings import Online, TrialSettings
from mieeg_bench.preprocessing.window_views import WindowViews
from mieeg_bench.preprocessing.windows import Windower
from tests.lab_files import EVENTS, MARKERS, NAMES, as_raw, noise, split_lab

ONLINE = {"window": 2, "step": 0.7}
SETTINGS = {"sfreq": 128, "band": [8, 30], "channels": NAMES}
ALIGNMENT = Alignment("riemannian", memory=50)


def streamed(values, rate):
    """Return the good windows by their last sample, of a stream that loses seconds 60 to 61."""
    info = mne.create_info(NAMES, rate, "eeg")
    windower, found = Windower(info, TrialSettings(**SETTINGS), Online(**ONLINE)), {}
    for second, chunk in enumerate(np.split(values, 150, axis=1)):
        windows = windower.interrupt(rate) if second == 60 else windower.push(chunk)
        found |= {window.end - 1: window.values for window in windows if not window.fault}
    return found


@pytest.mark.parametrize("rates", [(128, 128), (128, 160)])
def test_cached_windows_are_a_streams_across_runs_breaks_and_other_classes(tmp_path, rates):
    runs = [noise(seed, sfreq=rate) for seed, rate in enumerate(rates)]
    markers = [*MARKERS[:5], (MARKERS[5][0], "3"), *MARKERS[6:]]
    for number, (values, rate) in enumerate(zip(runs, rates, strict=True)):
        raw = as_raw(values, markers, sfreq=rate)
        raw.annotations.append(60, 1, "BAD_cable")
        raw.save(tmp_path / f"1_{number}_raw.fif", fmt="double", verbose="error")
    parameters = {"events": EVENTS | {"3": "feet"}}
    settings = SETTINGS | {"classes": ["left", "right"]}
    trials = split_lab(
        tmp_path, "{subject}_{run}_raw.fif", parameters, online=ONLINE, trials=settings
    ).trials
    whitened = prepared(trials, ALIGNMENT)
    order = [NAMES.index(name) for name in trials.info.ch_names]
    each = zip(trials.each("run"), whitened.each("run"), runs, rates, strict=True)
    for cut, aligned, values, rate in each:
        stream = streamed(values, rate)
        windows = np.array(list(stream.values()))[:, order]
        rows = [list(stream).index(end) for end in np.rint(cut.table["time"] * rate)]
        assert len(rows) < rows[-1]  # those of the other class count in the alignment alone
        np.testing.assert_allclose(cut.load(), windows[rows], atol=1e-4)
        np.testing.assert_allclose(aligned.load(), ALIGNMENT(windows)[rows], atol=1e-4)
    as_array = trials.load(np.float32).nbytes
    assert whitened.files[0].stat().st_size < as_array / 10
    if len(set(rates)) == 1:
        assert trials.files[0].stat().st_size < as_array / 2


def test_views_have_the_digest_of_their_array():
    signal = noise()[None].astype(np.float32)
    info = Windower(as_raw(noise()).info, TrialSettings(**SETTINGS), Online(**ONLINE)).info
    views = WindowViews(signal, np.array([0, 90]), np.array([128.0, 128]), info)
    assert digest(views) == digest(np.stack([signal[0, :, :256], signal[0, :, 90:346]]))
