"""Many simulated studies whose truth is known, for power, reliability and who gains."""

import numpy as np
import pandas as pd
from scipy import stats

from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.power import detectable_effect
from mieeg_bench.stats.skill import half_scores, skill_and_advantage, trend
from mieeg_bench.stats.subjects import holm, permutation_p

TRIALS, FOLDS, FEATURES = 45, 5, 6
_LABELS, _FOLD = np.arange(TRIALS) % 2, np.random.default_rng(0).permutation(TRIALS) % FOLDS


def share_significant(n, n_comparisons, draws, rng, step=1e-9):
    """Test pipelines against a reference, where the first is ahead by the detectable effect.

    The differences have an SD of 0.08. They are multiples of `step`, as accuracies are.
    """
    reference, *others = rng.normal(0, 0.08 / np.sqrt(2), (1 + n_comparisons, n, draws))
    differences = np.array(others) - reference
    differences[0] += 0.08 * detectable_effect(n, n_comparisons)
    p = np.array([permutation_p(pd.DataFrame(step * np.round(d / step))) for d in differences])
    return np.mean([holm(family)[0] < ALPHA for family in p.T])


def probable_rows(n, rng, n_classes=2, sharpness=1.0, trials=TRIALS):
    """Return predictions and their classes. At a `sharpness` of 1 the probabilities are true."""
    classes = np.array([f"c{k}" for k in range(n_classes)])
    skill = np.repeat(rng.uniform(0.2, 2, n), trials)[:, None]
    true = np.exp(skill * rng.normal(size=(n * trials, n_classes)))
    true /= true.sum(1, keepdims=True)
    stated = true**sharpness / (true**sharpness).sum(1, keepdims=True)
    rows = pd.DataFrame(stated, columns=[f"p_{name}" for name in classes]).assign(
        subject=np.repeat(range(n), trials),
        label=classes[(rng.random((len(true), 1)) > true.cumsum(1)).sum(1)],
        predicted=classes[stated.argmax(1)],
    )
    return rows, list(classes)


def erring_together(n, rng, slope=0.0):
    """Return two decoders' hits (2, people, trials), whose errors have a common cause.

    The first is 5 points ahead on average, and `slope` more for each point of skill.
    """
    skill = rng.uniform(0.55, 0.85, (n, 1))
    advantage = 0.05 + slope * (skill - 0.7)
    difficulty = 0.6**0.5 * rng.normal(size=(n, TRIALS)) + 0.4**0.5 * rng.normal(
        size=(2, n, TRIALS)
    )
    return difficulty < stats.norm.ppf([skill + advantage / 2, skill - advantage / 2])


def cross_validated(n, rng):
    """Return the hits of two equally good LDAs, whose features share half of their noise."""
    noise = rng.normal(size=(3, n, TRIALS, FEATURES))
    distance = rng.uniform(0.3, 3, n)
    return np.array([_lda_hits((noise[0] + own) / np.sqrt(2), distance) for own in noise[1:]])


def one_cross_validated(n, rng):
    """Return the hits of an LDA, and of an equally good decoder that is not trained at all."""
    distance, noise = rng.uniform(0.3, 3, n), rng.normal(size=(n, TRIALS, FEATURES))
    hits = _lda_hits(noise, distance)
    expected = np.polynomial.Polynomial.fit(distance, hits.mean(1), 4)(distance)
    difficulty = noise[..., 0] * (1 - 2 * _LABELS)
    return np.array([hits, difficulty < stats.norm.ppf(expected)[:, None]])


def _lda_hits(noise, distance):
    x, hits = noise.copy(), np.empty(noise.shape[:2], bool)
    x[..., 0] += distance[:, None] * _LABELS
    for fold in range(FOLDS):
        train = fold != _FOLD
        means = np.stack([x[:, train & (k == _LABELS)].mean(1) for k in (0, 1)], 1)
        rest = x[:, train] - means[:, _LABELS[train]]
        weights = np.linalg.solve(rest.mT @ rest, np.diff(means, axis=1).mT)
        sides = ((x[:, ~train] - means.mean(1, keepdims=True)) @ weights)[..., 0] > 0
        hits[:, ~train] = sides == _LABELS[~train]
    return hits


def hit_rows(hits):
    """Return the predictions of the pipelines 0 and 1 that have these hits."""
    pipeline, subject, trial = np.indices(hits.shape).reshape(3, -1)
    label = _LABELS[trial]
    columns = {"pipeline": pipeline, "subject": subject, "session": 0, "trial": trial}
    return pd.DataFrame(columns | {"label": label, "predicted": label ^ ~hits.ravel()})


def slopes(hits, n):
    """Cut the people into studies of n. Return each one's slope, with `naive_p` beside it.

    The naive slope is that of the advantage on the reference's score, in the same trials.
    """
    halves = half_scores(hit_rows(hits), is_balanced=False)
    points = skill_and_advantage(halves[0].to_numpy(), halves[1].to_numpy())
    found = pd.concat([trend(study, np.empty(0)) for study in points.reshape(-1, n, 2, 2)])
    own, reference = hits.mean(2).reshape(2, -1, n)
    return found.assign(naive_p=stats.pearsonr(reference, own - reference, axis=1).pvalue)
