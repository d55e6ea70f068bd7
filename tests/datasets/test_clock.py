"""The clock, against simulated amplifiers whose true times are known."""

import numpy as np
import pytest

from mieeg_bench.datasets.recordings.timing import read_clock
from mieeg_bench.errors import InputError, UnsettledError

START = 1.7e9


def packet_wise(times, rate, _):
    return np.floor(times * rate / 10 + 1e-6) * 10 / rate


def on_arrival(times, rate, rng):
    """Each packet comes up to 30 ms late, and its samples are stamped as they are unpacked."""
    numbers = np.round(times * rate).astype(int)
    late = rng.uniform(0, min(0.03, 9 / rate), numbers[-1] // 10 + 1)[numbers // 10]
    return packet_wise(times, rate, rng) + late + 2e-5 * (numbers % 10)


STAMPING = {
    "exact": lambda times, *_: times,
    "milliseconds": lambda times, *_: times.round(3),
    "tenths": lambda times, *_: times.round(1),
    "whole seconds": lambda times, *_: times.round(),
    "jitter": lambda times, _, rng: times + rng.uniform(-0.01, 0.01, len(times)),
    "packet-wise": packet_wise,
    "in bursts": on_arrival,
}
LOSING = {
    "even packets": lambda n, _: n // 10 % 12 != 5,
    "even samples": lambda n, _: n % 12 != 5,
    "random packets": lambda n, rng: (rng.random(len(n)) > 0.08)[n // 10],
    "the second half": lambda n, _: (n < len(n) / 2) | (n // 10 % 6 != 3),
}


def record(rate, stamping="exact", losing=None, seed=0):
    """Return the true time and the stamp of each sample that arrived in two minutes."""
    rng, numbers = np.random.default_rng(seed), np.arange(round(120 * rate))
    times = numbers[LOSING[losing](numbers, rng) if losing else ...] / rate
    return times, START + STAMPING[stamping](times, rate, rng)


@pytest.mark.parametrize("stamping", STAMPING)
@pytest.mark.parametrize("rate", [125, 128, 250, 256, 500, 1000])
def test_stamps_of_a_whole_signal_give_its_rate_and_no_gap(rate, stamping):
    clock = read_clock(record(rate, stamping)[1], None, None)
    assert (clock.sfreq, clock.breaks, clock.warnings) == (rate, [], [])


def test_exact_stamps_give_any_rate_and_others_only_a_usual_one():
    assert read_clock(record(173)[1], None, None).sfreq == 173
    assert read_clock(record(250.7, "in bursts")[1], None, None).sfreq == 250
    with pytest.raises(UnsettledError, match="173 samples a second, but that is no usual rate"):
        read_clock(record(173, "in bursts")[1], None, None)


@pytest.mark.parametrize("losing", LOSING)
@pytest.mark.parametrize("stamping", STAMPING)
def test_lossy_stamps_give_no_rate_but_place_the_cues_once_it_is_stated(stamping, losing):
    times, stamps = record(250, stamping, losing)
    with pytest.raises(UnsettledError, match="`sfreq: 250`") as refusal:
        read_clock(stamps, None, None)
    assert (refusal.value.key, refusal.value.candidates[0]) == ("sfreq", 250)
    clock, cues = read_clock(stamps, None, 250), np.arange(5, 115, 3.1)
    samples = (250 * clock.onsets(START + cues)).round().astype(int)
    is_followed = stamping in ("exact", "milliseconds") or stamping == "packet-wise"
    np.testing.assert_allclose(times[samples], cues, atol=0.05 if is_followed else 0.3)
    assert clock.warnings


@pytest.mark.parametrize("stamping", ["exact", "milliseconds"])
def test_a_loss_that_leaves_another_usual_rate_is_seen(stamping):
    _, stamps = record(250, stamping)
    with pytest.raises(UnsettledError, match="200 samples a second.*were lost.*`sfreq: 250`"):
        read_clock(stamps[np.arange(len(stamps)) % 5 != 2], None, None)


@pytest.mark.parametrize("seed", range(10))
def test_samples_and_elapsed_times_convert_both_ways_across_gaps(seed):
    rng = np.random.default_rng(seed)
    rate = 128 * rng.uniform(0.985, 1.015)
    times, _ = record(rate)
    starts, lengths = np.arange(10, 110, 20) + rng.uniform(0, 5, 5), rng.uniform(0.2, 6, 5)
    times = times[~((times[:, None] > starts) & (times[:, None] < starts + lengths)).any(1)]
    clock = read_clock(START + times, 128, None)

    samples = rng.integers(0, len(times), 200)
    np.testing.assert_allclose(clock.stamps[samples] - clock.stamps[0], times[samples], atol=1e-4)
    np.testing.assert_allclose(list(clock.gaps.values()), lengths, atol=1.1 / rate)
    onsets = clock.onsets(START + times[samples])
    np.testing.assert_allclose(onsets * 128, samples)
    assert not any(map(clock.fault, onsets))
    lost = clock.onsets(START + starts + lengths / 2)
    assert set(map(clock.fault, lost)) == {"in a gap of the recording"}
    np.testing.assert_allclose(lost * 128, np.searchsorted(times, starts), atol=0.5001)


@pytest.mark.parametrize("stamping", ["exact", "jitter", "in bursts"])
@pytest.mark.parametrize(("second", "jump"), [(5, 3), (60, 0.5), (100, 1000)])
def test_stamps_that_jump_back_for_good_place_no_cue(stamping, second, jump):
    times, stamps = record(250, stamping)
    clock = read_clock(stamps - jump * (times >= second), 250, None)
    assert clock.breaks == [250 * second]
    np.testing.assert_allclose(clock.stamps - clock.stamps[0], times, atol=0.05)
    with pytest.raises(InputError, match=rf"time stamps jump back by .* s, {second}\.0 s into"):
        clock.onsets(np.array([START + 1]))


@pytest.mark.parametrize("shift", [-500, -3, 3, 500])
@pytest.mark.parametrize(("start", "stop"), [(40, 50), (40.5, 40.504)])
def test_a_stretch_of_wrong_stamps_costs_only_its_own_cues(start, stop, shift):
    times, stamps = record(250)
    clock = read_clock(stamps + shift * ((times >= start) & (times < stop)), 250, None)
    cues = np.arange(0.5, 120)
    onsets, is_inside = clock.onsets(START + cues), (cues >= start) & (cues < stop)
    np.testing.assert_allclose(onsets[~is_inside], cues[~is_inside])
    assert set(map(clock.fault, onsets[is_inside])) == {"among time stamps that are out of order"}


@pytest.mark.parametrize(("start", "stop", "shift"), [(0, 1, 30), (119, 120, -30)])
def test_a_wrong_moment_at_either_end_costs_only_its_own_cue(start, stop, shift):
    times, stamps = record(250)
    clock = read_clock(stamps + shift * ((times >= start) & (times < stop)), 250, None)
    cues = np.arange(0.5, 120)
    onsets = clock.onsets(START + cues)
    assert [index for index, onset in enumerate(onsets) if clock.fault(onset)] == [start]
    np.testing.assert_allclose(np.delete(onsets, start), np.delete(cues, start))


def test_pieces_that_changed_places_are_doubtful():
    _, stamps = record(250)
    clock = read_clock(stamps[np.r_[:5000, 5500:6000, 5000:5500, 6000 : len(stamps)]], 250, None)
    onsets = clock.onsets(START + np.array([19, 21, 23, 25]))
    assert [bool(clock.fault(onset)) for onset in onsets] == [False, True, True, False]
    np.testing.assert_allclose(onsets[[0, 3]], [19, 25])
