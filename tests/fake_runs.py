"""Small run folders with made-up predictions, written through the store."""

import hashlib

import numpy as np
import pandas as pd

from mieeg_bench.store import (
    DatasetRecord,
    Entry,
    FoldRecord,
    Manifest,
    PipelineRecord,
    RunFolder,
    SessionRecord,
)

CLASSES = ["left_hand", "right_hand"]
N_TRIALS = 20
CURVES = {
    "train_loss": [0.9, 0.6, 0.4],
    "valid_loss": [0.8, None, 0.7],
    "valid_accuracy": [0.5, 0.6, 0.7],
}


def fake_run(
    path,
    *,
    name="fake-study",
    datasets=("Toy",),
    pipelines=("Net", "CSP"),
    sessions=(1, 1, 1),
    seeds=(1,),
    simulated=True,
    band=(4, 40),
    lr=0.001,
    evaluation="CrossSubject",
    hits=None,
    skip=lambda entry: False,
):
    """Write a cross-subject study with one fold a subject, and return it as a `Run`.

    `sessions` has each subject's number of sessions. `hits(entry, session)` says how many of a
    session's 20 trials are right. Folds that `skip(entry)` picks stay unfinished. The pipeline
    named CSP is classical: it has no curves and ignores `lr`. Another `evaluation` changes only
    the name.
    """
    subjects = list(range(1, len(sessions) + 1))
    tested = [
        SessionRecord(subject=subject, session=str(session), folds=[subject - 1])
        for subject in subjects
        for session in range(sessions[subject - 1])
    ]
    steps = {pipeline: _steps(pipeline, lr) for pipeline in pipelines}
    entries = [
        Entry(
            key=_key(dataset, pipeline, steps[pipeline], seed, fold, band, sessions),
            dataset=dataset,
            pipeline=pipeline,
            seed=seed,
            fold=fold,
        )
        for dataset in datasets
        for pipeline in pipelines
        for seed in seeds
        for fold in range(len(subjects))
    ]
    manifest = Manifest(
        study={
            "name": name,
            "datasets": [{"name": d, "subjects": subjects, "parameters": {}} for d in datasets],
            "evaluation": {"name": evaluation, "folds": None},
            "trials": {
                "classes": None,
                "tmin": 0,
                "tmax": 4,
                "band": band and list(band),
                "filter": "iir",
                "sfreq": 250,
                "channels": None,
                "align": None,
            },
            "pipelines": list(pipelines),
            "reference": pipelines[0],
            "seeds": list(seeds),
            "training": {},
        },
        versions={"mieeg-bench": "0.1.0", "moabb": "1.7.2"},
        datasets=[
            DatasetRecord(
                code=dataset,
                name=dataset,
                simulated=simulated,
                subjects=subjects,
                classes=CLASSES,
                channels=["C3", "Cz", "C4"],
                sfreq=250,
                n_times=1000,
                n_sessions=max(sessions),
                n_trials=N_TRIALS * len(tested),
                largest_class=0.5,
                split="leave one subject out",
                tested=tested,
            )
            for dataset in datasets
        ],
        pipelines=[PipelineRecord(name=p, base=None, steps=steps[p]) for p in pipelines],
        entries=entries,
    )
    folder = RunFolder(path)
    with folder.locked():
        folder.save_manifest(manifest)
        for entry in entries:
            if not skip(entry) and not folder.has_fold(entry.key):
                _write_fold(folder, entry, sessions[entry.fold], hits or _random_hits)
    return folder.read()


def _key(*content):
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def _steps(pipeline, lr):
    if pipeline == "CSP":
        return [{"name": "CSP", "from": "mne.decoding", "parameters": {"n_components": 6}}]
    parameters = {"lr": lr, "model": {"drop_prob": 0.5}}
    return [{"name": "Classifier", "from": "mieeg_bench.training", "parameters": parameters}]


def _random_hits(entry, session):
    return np.random.default_rng([int(entry.key, 16), session]).binomial(N_TRIALS, 0.72)


def _write_fold(folder, entry, n_sessions, hits):
    trial = np.arange(N_TRIALS)
    truth = trial % 2
    frames = []
    for session in range(n_sessions):
        predicted = np.where(trial < hits(entry, session), truth, 1 - truth)
        columns = {
            "subject": entry.fold + 1,
            "session": str(session),
            "run": "0",
            "trial": trial,
            "onset": 6.0 * trial,
            "label": np.take(CLASSES, truth),
            "predicted": np.take(CLASSES, predicted),
        }
        scores = {f"p_{name}": np.where(predicted == k, 0.8, 0.2) for k, name in enumerate(CLASSES)}
        frames.append(pd.DataFrame(columns | scores))
    network = {"curves": CURVES, "n_parameters": 1234, "best_epoch": 3}
    record = FoldRecord(
        n_train=40,
        fit_seconds=1.5,
        predict_seconds=0.1,
        **({} if entry.pipeline == "CSP" else network),
    )
    with folder.new_fold(entry.key) as fold:
        folder.write_outcome(fold, record, pd.concat(frames))


def results_frame(scores, dataset="Toy", **columns):
    """Return MOABB's rows for `scores`, which maps each pipeline to its subjects' scores."""
    rows = [
        {"score": score, "subject": subject, "session": "0", "dataset": dataset, "pipeline": name}
        for name, values in scores.items()
        for subject, score in enumerate(values, start=1)
    ]
    return pd.DataFrame(rows).assign(**columns)
