"""Every imagery class of the installed MOABB, on an imitation."""

import inspect
import re
import sys

import numpy as np
import pytest
import yaml
from moabb.datasets.utils import dataset_dict

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.datasets.catalogue import catalogue
from mieeg_bench.datasets.head import electrode_directions
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.training.prediction import predict
from tests.moabb_imitations import GAIN, IMAGERY, NOT_EEG, SFREQ, Imitation
from tests.studies import QUIET, TINY_NETWORKS

pytestmark = pytest.mark.filterwarnings("ignore")

NO_TWO_CLASSES_OF_IMAGERY = ["BNCI2022_001", "Kaneshiro2015"]  # one class, and pictures
# MOABB has no names or positions for the first two caps, and Zhou2020 has two caps.
LINES = {"GrosseWentrup2009": ["rename"], "Wu2020": ["rename"], "Zhou2020": ["subjects"]}


@pytest.fixture
def imitate(tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    return lambda name: Imitation(name, monkeypatch, tmp_path)


def prepare(entry, evaluation, pipelines, **trials):
    study = {"datasets": [entry], "evaluation": evaluation, "pipelines": pipelines}
    study |= {"trials": {"sfreq": SFREQ} | trials, "training": {"max_epochs": 1, "validation": 0}}
    benchmark = prepare_benchmark(study, None, QUIET, download=False)
    return benchmark, *benchmark.datasets.values()


def test_the_catalogue_has_every_installed_class_and_no_other():
    assert sorted(catalogue()) == IMAGERY


@pytest.mark.parametrize("name", IMAGERY)
def test_an_entry_still_matches_the_installed_source(name):
    entry, kind = catalogue()[name], dataset_dict[name]
    module = sys.modules[kind.__module__]
    source = " ".join(inspect.getsource(module).split())
    assert entry.source
    assert entry.quotes
    assert [quote for quote in entry.quotes if quote not in source] == []
    for correction in entry.corrections:
        assert {key: getattr(kind(), key) for key in correction.where} == correction.where
    assert entry.rename == getattr(module, "_IVA2003_LEGACY_TO_1005", {})
    assert entry.montage in (None, kind.METADATA.acquisition.montage)
    with_a_cap = sorted(n for first, last in entry.caps for n in range(first, last + 1))
    assert with_a_cap in ([], kind().subject_list)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*IMAGERY} - {"BNCI2022_001"}))
def test_a_class_is_found_on_eeg_under_its_name_and_not_beside_it(name, imitate):
    imitation = imitate(name)
    entry = {"name": name, "subjects": imitation.kind().subject_list[:1]}
    _, dataset = prepare(entry, {"name": "WithinSession", "folds": 2}, ["CSP"])
    assert dataset.source.classes == sorted(imitation.events)
    assert dataset.table["label"].value_counts().nunique() == 1
    assert not [*filter(NOT_EEG.search, dataset.trials.info.ch_names)]
    trials, edge = np.asarray(dataset.trials.load()), int(0.4 * SFREQ)
    for part in (trials[..., :edge], trials[..., -edge:]):  # so the window is the true one
        sizes = part.std(-1)
        is_loud = sizes.max(1) > GAIN / 3 * np.median(sizes)
        assert is_loud.tolist() == (dataset.table["label"] == imitation.on_eeg).tolist()


def advised_line(refusal, entry):
    """Return the first line that a refusal gives. Its example of a name is extended to the cap."""
    found = re.search(r"`(\w+: [^`]+)`", str(refusal))
    assert found, refusal
    line = yaml.safe_load(found[1])
    if "rename" in line:
        _, dataset = prepare(entry, "CrossSubject", ["CSP"], tmax=1)
        labels = dataset.trials.info.ch_names
        assert set(line["rename"]) <= set(labels)
        sites = [n for n in electrode_directions() if parse_electrode(n).name == n][::2]
        line["rename"] = dict(zip(labels, sites, strict=False))
    return line


@pytest.fixture(scope="module")
def fitted():
    """The caps, numbers of classes and splits on which the networks have been fitted."""
    return set()


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*IMAGERY} - {*NO_TWO_CLASSES_OF_IMAGERY}))
def test_the_three_networks_run_with_at_most_the_refusals_line(name, imitate, fitted):
    subjects = imitate(name).kind().subject_list[:2]
    entry = {"name": name, "subjects": [1, 13, 14] if name == "Zhou2020" else subjects}
    try:
        across, line = prepare(entry, "CrossSubject", TINY_NETWORKS, tmax=1), {}
    except InputError as refusal:
        line = advised_line(refusal, entry)
        across = prepare(entry | line, "CrossSubject", TINY_NETWORKS, tmax=1)
    assert [*line] == LINES.get(name, [])
    within = prepare(entry | line, {"name": "WithinSession", "folds": 2}, TINY_NETWORKS, tmax=1)
    for benchmark, dataset in (within, across):
        cap, n_classes = dataset.trials.info.ch_names, len(dataset.source.classes)
        if (cases := {(cap, n_classes), (dataset.split, n_classes)}) <= fitted:
            continue
        train, test = map(dataset.trials.take, dataset.folds[0])
        for spec in benchmark.pipelines.values():
            answers = predict(fit_pipeline(spec, train, 0, "cpu"), test).filter(regex="^p_")
            assert answers.shape == (len(test), len(dataset.source.classes))
            np.testing.assert_allclose(answers.sum(axis=1, skipna=False), 1, atol=1e-4)
        fitted.update(cases)
