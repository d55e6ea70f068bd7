"""Every source in every mode: a planted class is found, and nothing else scores."""

from dataclasses import dataclass, replace
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from moabb.datasets import BNCI2014_001
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.signal import butter, sosfiltfilt
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from torch import nn

from mieeg_bench import adapt_decoder, export_decoder, load_decoder, train_decoder
from mieeg_bench.datasets import Epoched
from mieeg_bench.errors import InputError
from mieeg_bench.explain import removal
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.fitting.calibration import Calibrator
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.loading.features import prepared
from mieeg_bench.store import RunFolder
from mieeg_bench.training.prediction import predict
from tests.export.test_export import decode
from tests.studies import QUIET, fitted

NAMES, SFREQ = ["FC3", "FC4", "C3", "Cz", "C4", "Pz"], 100
CLASSES = ["left_hand", "right_hand"]
EVENTS = {name: name for name in CLASSES}
LEAD, SECONDS = 2, 4  # from a marker to its cue, and of imagery, as in BCI IV 2a
TRIALS = {"classes": CLASSES, "sfreq": SFREQ}
RULE = {"window": 2, "step": 1, "smoothing": 0, "threshold": 0.6, "dwell": 0, "refractory": 2}
SHUFFLED = {"name": "WithinSession", "folds": 2}


@dataclass(frozen=True)
class Run:
    values: np.ndarray  # µV
    cues: np.ndarray
    labels: np.ndarray

    def raw(self):
        raw = mne.io.RawArray(1e-6 * self.values, mne.create_info(NAMES, SFREQ, "eeg"))
        return raw.set_annotations(mne.Annotations(self.cues - LEAD, 0, self.labels))

    def trials(self):
        starts = (self.cues * SFREQ).astype(int)
        return np.stack([self.values[:, at : at + SECONDS * SFREQ] for at in starts])


def noise(seed, labels=None):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(CLASSES * 8) if labels is None else np.array(labels)
    return Run(rng.normal(0, 10, (len(NAMES), 165 * SFREQ)), 4.0 + 10 * np.arange(16), labels)


def planted(seed):
    run = noise(seed)
    for cue, label in zip(run.cues.astype(int) * SFREQ, run.labels, strict=True):
        row = NAMES.index("C4" if label == "left_hand" else "C3")
        run.values[row, cue : cue + SECONDS * SFREQ] *= 0.3
    return run


def drift(seed):
    """Each run holds one class. Between them, one of each person's electrodes gains a fifth.

    The overall size stays, or "the louder run" would be the same class in everybody.
    """
    (who, number), gains = seed, np.ones((len(NAMES), 1))
    gains[who % len(NAMES)] = 1.2**number
    gains /= gains.prod() ** (1 / len(NAMES))
    run = noise(seed, [CLASSES[number]] * 16)
    return replace(run, values=gains * run.values)


def copy(seed):
    """One recording, with another high-pass each time."""
    run, sections = (
        noise(0),
        butter(2, 0.5 + 0.1 * seed[0] + 0.05 * seed[1], "high", fs=SFREQ, output="sos"),
    )
    return replace(run, values=sosfiltfilt(sections, run.values))


def overlap(seed):
    """One recording, cut at other times each time."""
    run = noise(0)
    return replace(run, cues=run.cues + 0.25 * seed[0] + 1.7 * seed[1])


class Lab:
    """Three people with two runs each in one kind of source, and strangers in files."""

    def __init__(self, folder, source, signal, patch):
        self.folder, self.is_cut = folder, source in ("Epoched", "arrays")
        self.people = {who: [signal((who, run)) for run in (0, 1)] for who in (1, 2, 3)}
        unrelated = planted if signal is planted else noise
        self.new = unrelated((9, 0))
        self.bystanders = self._files("third", {6: [unrelated((6, run)) for run in (0, 1)]})
        self.entry = getattr(self, source.lower())(patch)
        self.strangers = self._files(
            "other", {who: [signal((who, r)) for r in (0, 1)] for who in (4, 5)}
        )

    def _files(self, name, people):
        for who, runs in people.items():
            for number, run in enumerate(runs):
                run.raw().save(self.folder / f"{name}_{who}_{number}.fif")
        parameters = {"name": name.title(), "events": EVENTS, "interval": [LEAD, LEAD + SECONDS]}
        files = str(self.folder / f"{name}_{{subject}}_{{run}}.fif")
        return {"name": "Recordings", "parameters": parameters | {"files": files}}

    def moabb(self, patch):
        def load(_, who):
            return {"0train": {str(n): run.raw() for n, run in enumerate(self.people[who])}}

        patch.setattr(BNCI2014_001, "_get_single_subject_data", load)
        return {"name": "BNCI2014_001", "subjects": [1, 2, 3]}

    def recordings(self, _):
        return self._files("ours", self.people)

    def _cut(self):
        for who, runs in self.people.items():
            trials = np.concatenate([run.trials() for run in runs])
            yield who, (trials, np.concatenate([run.labels for run in runs]))

    def epoched(self, _):
        for who, (trials, labels) in self._cut():
            about = {"sfreq": SFREQ, "ch_names": NAMES, "unit": "uV"}
            np.savez(self.folder / f"{who}.npz", X=trials.astype(np.float32), y=labels, **about)
        parameters = {"files": str(self.folder / "{subject}.npz"), "events": EVENTS}
        return {"name": "Epoched", "parameters": parameters}

    def arrays(self, _):
        return Epoched(dict(self._cut()), EVENTS, sfreq=SFREQ, channel_names=NAMES, unit="uV")

    def study(self, evaluation="CrossSubject", **keys):
        study = {"datasets": [self.entry], "evaluation": evaluation, "trials": TRIALS}
        return study | {"pipelines": ["TangentSpace"]} | keys

    def benchmark(self, *arguments, **keys):
        return prepare_benchmark(self.study(*arguments, **keys), None, QUIET, False)

    def score(self, *arguments, **keys):
        benchmark = self.benchmark(*arguments, **keys)
        (dataset,), (spec,) = benchmark.datasets.values(), benchmark.pipelines.values()
        trials, tables = prepared(dataset.trials, benchmark.alignment(spec.name)), []
        for rows in dataset.folds:
            train, test = map(trials.take, rows)
            model = fit_pipeline(spec, train, 0, "cpu")
            if calibration := benchmark.study.calibration:
                table = Calibrator(calibration, spec, model, train, 0, "cpu").calibrate(test)
                tables.append(table[table["n"] > 0])
            else:
                tables.append(predict(model, test, spec.handover))
        table = pd.concat(tables)
        return above_chance(table["label"], table["predicted"])

    def model(self, **keys):
        return train_decoder(self.study(**keys), "TangentSpace", self.folder / "model", quiet=True)

    def decoder(self, **keys):
        return load_decoder(self.model(**keys))


class LogPower(nn.Module):
    def __init__(self, n_chans, n_outputs):
        super().__init__()
        self.mix, self.final_layer = nn.Linear(n_chans, 16), nn.Linear(16, n_outputs)

    def forward(self, x):
        return self.final_layer(self.mix(x.var(-1).log()))


def above_chance(true, predicted):
    """0 is chance and 1 is perfect."""
    return balanced_accuracy_score(true, predicted, adjusted=True)


def aligned(lab):
    """Without shrinkage, which would show in every channel that `drift` makes one run louder."""
    plain = make_pipeline(Covariances(), TangentSpace(), LogisticRegression())
    return lab.score(pipelines=[{"base": plain, "align": "euclidean"}])


def across_datasets(lab):
    return lab.score("CrossDataset", datasets=[lab.entry, lab.strangers | {"train_only": True}])


def weights(lab):
    network = {"name": "Net", "base": LogPower, "training": {"max_epochs": 15, "lr": 0.03}}
    study = lab.study(datasets=[lab.strangers], pipelines=[network])
    out = train_decoder(study, "Net", lab.folder / "weights", device="cpu", quiet=True)
    datasets = [lab.entry, lab.bystanders | {"train_only": True}]
    return lab.score("CrossDataset", datasets=datasets, pipelines=[network | {"weights": str(out)}])


class NormalisedPower(LogPower):
    def __init__(self, n_chans, n_outputs):
        super().__init__(n_chans, n_outputs)
        self.mix = nn.Sequential(self.mix, nn.BatchNorm1d(16))


def adapting(lab, method, base=LogPower):
    training = {"max_epochs": 15, "lr": 0.03}
    return lab.score(pipelines=[{"base": base, "training": training, "adapt": method}])


def declaring(lab):
    steps = Covariances(), TangentSpace(tsupdate=True), LogisticRegression()
    entry = {"name": "Mine", "base": make_pipeline(*steps), "test_access": "unlabelled"}
    return lab.score(pipelines=[entry])


def disturbed(lab):
    benchmark = lab.benchmark(sweep={"test.noise": [0.1]})
    folder, noisy = RunFolder(lab.folder / "disturbed"), benchmark.points[0].benchmark
    for fit, entry in zip(noisy.fits, noisy.entries, strict=True):
        benchmark.task(fit, folder)("cpu")
        noisy.retest(fit, folder, {entry.key: noisy.disturbance})("cpu")
    table = pd.concat(folder.read_predictions(folder.fold_path(e.key)) for e in noisy.entries)
    return above_chance(table["label"], table["predicted"])


def several_evaluations(lab):
    run = fitted(lab.benchmark(["CrossSubject", SHUFFLED]), RunFolder(lab.folder / "several"))
    tables = [part.predictions for part in run.by_evaluation]
    return [above_chance(table["label"], table["predicted"]) for table in tables]


def explaining(lab):
    """Return the most that removing one part costs, where 1 is all that lies above chance."""
    (explained,) = explained_pipelines(fitted(lab.benchmark(), RunFolder(lab.folder / "explained")))
    parts = removal.parts(explained.subjects["1"].info, 0, None)
    rng = np.random.default_rng(0)
    losses = pd.concat(removal.trial_losses(fit, parts, rng) for fit in explained.fits())
    return 2 * losses.groupby(["kind", "part"])["lost"].mean().max()


def train_and_predict(lab):
    table = lab.decoder().predict(lab.new.raw(), offset=LEAD if lab.is_cut else None)
    return above_chance(lab.new.labels, table["predicted"])


def train_and_replay(lab):
    table = lab.decoder(online=RULE).replay(lab.new.raw())
    middle = table["time"].to_numpy() - 1
    latest = np.searchsorted(lab.new.cues, middle) - 1
    is_cued = (latest >= 0) & (middle - lab.new.cues[latest] < SECONDS)
    return above_chance(np.where(is_cued, lab.new.labels[latest], "rest"), table["predicted"])


def train_and_adapt(lab, **keys):
    """Return the held-out score that `adapt` tells, for a stranger's two runs."""
    files, offset = sorted(lab.folder.glob("other_4_*.fif")), LEAD if lab.is_cut else None
    new = adapt_decoder(lab.model(**keys), files, lab.folder / "own", EVENTS, offset, unit="V")
    card = load_decoder(new).card
    check, n_classes = card.personal.check, len(card.classes)
    return (n_classes * check.after.score - 1) / (n_classes - 1) if check else 0


def train_and_export(lab):
    file = export_decoder(lab.model(), lab.folder / "model.onnx", quiet=True)
    lab.new.raw().save(recording := lab.folder / "new_raw.fif")
    probabilities, about = decode(file, recording, lab.new.cues)
    return above_chance(lab.new.labels, np.take(about["classes"], probabilities.argmax(1)))


MODES = {
    "cued": lambda lab: lab.score(SHUFFLED),
    "new people": lambda lab: lab.score(),
    "aligned": aligned,
    "online": lambda lab: lab.score(SHUFFLED, online=RULE),
    "online, new people": lambda lab: lab.score(online=RULE),
    "online, resampled": lambda lab: lab.score(online=RULE, trials=TRIALS | {"sfreq": 128}),
    "calibration": lambda lab: lab.score(calibration={"trials": [20]}),
    "across datasets": across_datasets,
    "weights": weights,
    "mcc": lambda lab: adapting(lab, {"name": "mcc", "steps": 4}),
    "batch_norm": lambda lab: adapting(lab, "batch_norm", NormalisedPower),
    "t_time": lambda lab: adapting(lab, "t_time"),
    "TSMNet": lambda lab: lab.score(pipelines=["TSMNet"], training={"max_epochs": 5, "lr": 0.01}),
    "several evaluations": several_evaluations,
    "declaring": declaring,
    "disturbed": disturbed,
    "explain": explaining,
    "predict": train_and_predict,
    "replay": train_and_replay,
    "adapt": train_and_adapt,
    "adapt, online": lambda lab: train_and_adapt(lab, online=RULE | {"threshold": None}),
    "export": train_and_export,
}


def refusal(lab, signal, mode):
    """Return a part of the message with which this must be refused, or None if it must run."""
    if lab.is_cut and ("online" in mode or mode == "replay"):
        return "cut trials"
    if signal is drift and mode in (
        "cued",
        "online",
        "calibration",
        "t_time",
        "several evaluations",
    ):
        return "block"
    if signal is drift and mode == "adapt, online":
        return "No windows can be held out"
    if signal in (copy, overlap) and mode not in ("predict", "replay", "export"):
        return "weights were trained on" if mode == "weights" else "same signal"
    if mode == "explain" and isinstance(lab.entry, Epoched):
        return "object in Python"
    return None


@pytest.fixture(scope="module", params=[planted, noise, drift, copy, overlap])
def signal(request):
    return request.param


@pytest.fixture(scope="module", params=["MOABB", "Recordings", "Epoched", "arrays"])
def lab(request, signal, tmp_path_factory):
    folder = Path(tmp_path_factory.mktemp("lab"))
    with pytest.MonkeyPatch.context() as patch, mne.use_log_level("error"):
        patch.setenv("MIEEG_BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield Lab(folder, request.param, signal, patch)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_planted_class_is_found_and_nothing_else_scores(lab, signal, mode):
    if message := refusal(lab, signal, mode):
        with pytest.raises(InputError, match=message):
            MODES[mode](lab)
    elif signal is planted:
        assert np.min(MODES[mode](lab)) > 0.7
    else:
        assert np.max(MODES[mode](lab)) < 0.4
