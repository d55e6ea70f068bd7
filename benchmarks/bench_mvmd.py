"""MVMD of each region of real trials, against pysdkit and against plain ADMM."""

import numpy as np
from pysdkit import MVMD

from benchmarks.timing import Case, real_trials
from mieeg_bench.signal.mvmd import ALPHA, N_MODES, mvmd
from mieeg_bench.signal.regions import assign_regions
from tests.reference.mvmd import reference_mvmd

ADMM_TRIALS = 4
# pysdkit needs about a minute to settle one trial. So little work favours it, since the cosine
# transforms then take most of our time.
PEER_ROUNDS = 10
MODE_TOLERANCE = 1e-4  # of the modes' norm; pysdkit works in single precision
CENTRE_TOLERANCE = 1e-6  # cycles per sample; one round more or less moves a centre by over 1e-4


def cases() -> list[Case]:
    x, ch_names = real_trials(ADMM_TRIALS)
    regions = [x[:, channels].astype(float) for channels in assign_regions(ch_names).values()]
    return [against_pysdkit([trials[0] for trials in regions]), against_plain_admm(regions)]


def against_pysdkit(regions: list[np.ndarray]) -> Case:
    # Its loop counts from 1 and stops before max_iter - 1.
    peer = MVMD(ALPHA, N_MODES, tau=0, init="uniform", tol=0, max_iter=PEER_ROUNDS + 2)

    def fast() -> list:
        return [mvmd(region, tol=0, max_iter=PEER_ROUNDS) for region in regions]

    def reference() -> list:
        return [peer.fit_transform(region, return_all=True) for region in regions]

    errors = []
    for ours, (modes, _, history) in zip(fast(), reference(), strict=True):
        assert ours.n_iter == len(history) - 1 == PEER_ROUNDS
        order = np.argsort(history[-1].real)
        np.testing.assert_allclose(
            ours.frequencies, history[-1].real[order], rtol=0, atol=CENTRE_TOLERANCE
        )
        errors.append(np.linalg.norm(ours.modes - modes[order].mT) / np.linalg.norm(modes))
    error = np.max(errors)
    assert error < MODE_TOLERANCE, f"The modes differ from pysdkit's by {error:.0e} of their norm."
    return Case(
        f"Region MVMD, 1 trial of 22 × 1000, {PEER_ROUNDS} rounds",
        "pysdkit",
        1000,
        fast,
        reference,
        repeats=3,
        agreement=f"modes {error:.0e} of their norm apart, limit {MODE_TOLERANCE:.0e}",
    )


def against_plain_admm(regions: list[np.ndarray]) -> Case:
    def fast() -> list[np.ndarray]:
        return [mvmd(trials).modes for trials in regions]

    def plain() -> list[np.ndarray]:
        return [np.stack([reference_mvmd(trial)[0] for trial in trials]) for trials in regions]

    error = np.abs(np.concatenate(fast(), axis=2) - np.concatenate(plain(), axis=2)).max()
    assert error < 1e-9, f"The modes differ from plain ADMM's by {error:.0e} µV."
    return Case(
        f"Region MVMD, {ADMM_TRIALS} trials of 22 × 1000, until settled",
        "plain ADMM",
        None,
        fast,
        plain,
        repeats=3,
        agreement=f"modes {error:.0e} µV apart, limit 1e-09",
    )
