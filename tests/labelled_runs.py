"""Run folders with chosen labels, folds and decoders, for the tests of chance."""

import numpy as np
import pandas as pd

from mieeg_bench.stats.verdicts import Predictions
from mieeg_bench.store import ControlRecord, Entry, FoldRecord, RunFolder, SessionRecord
from tests.fake_runs import _key, fake_run


def session(*counts, folds=1):
    """Return the folds (folds × classes) of a session with these class counts, shared evenly."""
    return [[n // folds + (fold < n % folds) for n in counts] for fold in range(folds)]


def trials_of(sessions, subject="1"):
    """Return a subject's trials. Each session is a list of folds, and each fold of class counts."""
    rows = [
        {"subject": subject, "session": str(number), "fold": fold, "label": f"c{label}"}
        for number, folds in enumerate(sessions)
        for fold, counts in enumerate(folds)
        for label in np.repeat(range(len(counts)), counts)
    ]
    return pd.DataFrame(rows).assign(trial=range(len(rows)))


def in_random_order(trials):
    """Number the trials so that their classes do not come in blocks."""
    return trials.assign(trial=np.random.default_rng(0).permutation(len(trials)))


def majority(trials, rng):
    return trials.groupby("session")["label"].transform(lambda labels: labels.mode()[0])


def guessing(trials, rng):
    return rng.choice(trials["label"].unique(), len(trials))


def knowing(share):
    """Give a decoder that knows this share of the trials, and guesses the others."""
    return lambda trials, rng: np.where(
        rng.random(len(trials)) < share, trials["label"], guessing(trials, rng)
    )


def fitted_to_noise(trials, training, n, n_features, rng, drift=0):
    """Return what n shrunk LDAs predict (n, trials), each on noise of its own.

    `training(tested)` gives the mask of the trials that a fold trains on. `drift` shifts each
    stretch of one class by noise of that size.
    """
    y, classes = pd.factorize(trials["label"], sort=True)
    x, blocks = rng.normal(size=(n, len(y), n_features)), np.cumsum(np.diff(y, prepend=y[0]) != 0)
    x += drift * rng.normal(size=x.shape)[:, blocks]
    predicted = np.empty((n, len(y)), int)
    for rows in trials.groupby(["subject", "session", "fold"]).indices.values():
        train = np.asarray(training(tested := np.isin(range(len(y)), rows)))
        means = np.stack([x[:, train & (y == k)].mean(1) for k in range(len(classes))], 1)
        rest = x[:, train] - means[:, y[train]]
        covariance = rest.swapaxes(1, 2) @ rest / train.sum() + 0.1 * np.eye(n_features)
        weights = np.linalg.solve(covariance, means.swapaxes(1, 2))
        offsets = np.einsum("nkd,ndk->nk", means, weights)[:, None] / 2
        predicted[:, tested] = (x[:, tested] @ weights - offsets).argmax(2)
    return np.array(classes, str)[predicted]


def rest_of_session(trials):
    return lambda tested: ~tested & (trials["session"] == trials["session"][tested.argmax()])


def scores_of(trials, predicted, metric):
    """Score many decoders (decoders, trials) by the plain definition."""
    hits = pd.DataFrame(trials["label"].to_numpy(str)[:, None] == predicted.T)
    inner = trials["fold" if metric == "accuracy" else "label"]
    return (
        hits.groupby([trials["session"], inner]).mean().groupby("session").mean().mean().round(12)
    )


def predictions_of(trials, predicted, split="shuffled"):
    rows = [trials.assign(pipeline=name, predicted=own) for name, own in predicted.items()]
    return Predictions([pd.concat(rows).assign(seed=1)], split)


def judge(trials, predicted, split="shuffled", metric="balanced_accuracy", score=1.0):
    scores = pd.DataFrame(score, trials["subject"].unique(), list(predicted))
    return predictions_of(trials, predicted, split).verdicts(scores, metric)


def labelled_run(path, sessions, decoders, subjects=range(1, 9), code="Toy", failed=None):
    """Write a within-session study. `decoders` maps names to `decode(trials, rng)` of a subject.

    `failed` lists the controls that beat chance. Without it, the run has no controls.
    """
    subjects, names = list(subjects), tuple(decoders)
    manifest = fake_run(path, datasets=(code,), pipelines=names, skip=lambda _: True).manifest
    trials = pd.concat([trials_of(sessions, s) for s in subjects], ignore_index=True)
    trials["fold"] = trials.groupby(["subject", "session", "fold"]).ngroup()
    classes = sorted(trials["label"].unique())
    tested = [
        SessionRecord(subject=subject, session=name, folds=list(folds))
        for (subject, name), folds in trials.groupby(["subject", "session"])["fold"]
        .unique()
        .items()
    ]
    facts = {"subjects": subjects, "classes": classes, "tested": tested, "split": "shuffled"}
    facts |= {"n_trials": len(trials), "simulated": False}
    manifest.datasets = [manifest.datasets[0].model_copy(update=facts)]
    manifest.study.evaluation.name = "WithinSession"
    manifest.entries = [
        Entry(key=_key(name, subjects, fold), dataset=code, pipeline=name, seed=1, fold=fold)
        for name in names
        for fold in range(trials["fold"].nunique())
    ]
    rng, record = np.random.default_rng(0), FoldRecord(n_train=9, fit_seconds=1, predict_seconds=1)
    predicted = {
        name: np.concatenate([decode(own, rng) for _, own in trials.groupby("subject")])
        for name, decode in decoders.items()
    }
    with (folder := RunFolder(path)).locked():
        folder.save_manifest(manifest)
        if failed is not None:
            folder.save_controls(controls(code, failed))
        for entry in manifest.entries:
            own = trials.assign(run="0", predicted=predicted[entry.pipeline])
            own = own[own.pop("fold") == entry.fold]
            own = own.assign(**{f"p_{c}": 1.0 * (own["predicted"] == c) for c in classes})
            with folder.new_fold(entry.key) as fold:
                folder.write_outcome(fold, record, own)
    return folder.read()


def controls(code, failed):
    return [
        ControlRecord(
            control=name,
            dataset=code,
            sees="what it may",
            p=0.002 if name in failed else 0.5,
            subjects=[{"subject": 1, "accuracy": 0.9 if name in failed else 0.5, "n_trials": 20}],
        )
        for name in ("eyes", "before_cue", "shuffled")
    ]
