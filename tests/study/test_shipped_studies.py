import json
import re
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from mieeg_bench import run
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.study import load_study
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.files import shipped
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.schema import PipelineChoice

pytestmark = pytest.mark.slow

STUDIES = list(shipped("studies"))
PAPER_STUDIES = [name for name in STUDIES if name.startswith(("rmfnet-", "mfmsrnet-", "mbft-"))]
WITH_VARIANTS = [
    name for name, path in shipped("studies").items() if b", base:" in path.read_bytes()
]
ONE_EPOCH = {"max_epochs": 1, "min_epochs": 0, "patience": None, "validation": 0}
PHYSIONET = (
    "FC5 FC3 FC1 FCz FC2 FC4 FC6 C5 C3 C1 Cz C2 C4 C6 CP5 CP3 CP1 CPz CP2 CP4 CP6 Fp1 Fpz Fp2 "
    "AF7 AF3 AFz AF4 AF8 F7 F5 F3 F1 Fz F2 F4 F6 F8 FT7 FT8 T7 T8 T9 T10 TP7 TP8 "
    "P7 P5 P3 P1 Pz P2 P4 P6 P8 PO7 PO3 POz PO4 PO8 O1 Oz O2 Iz"
)
CHANNELS = {
    "BNCI2014_001": CHANNELS_2A,
    "Simulated": CHANNELS_2A,
    "GrazII3": ["C3", "Cz", "C4"],
    "PhysionetLeftRight": PHYSIONET.split(),
}


def shape_of(study, path):
    """The description of a study's trials, and their number of classes."""
    source = resolve_datasets(study, path.parent)[0]
    tmin, tmax = source.settings.tmin, source.settings.tmax
    names, sfreq = study.trials.channels or CHANNELS[source.choice.name], source.settings.sfreq
    return TrialInfo(tuple(names), sfreq, round((tmax - tmin) * sfreq)), len(source.classes)


@cache
def train_once(steps, info, n_classes):
    """Return the weights' shapes and the log-probabilities of new trials after one epoch."""
    y, n_chans = np.arange(4) % n_classes, len(info.ch_names)
    if "NetworkClassifier" not in steps:
        y = np.tile(y, 3)  # LDA needs more trials than classes
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_chans, n_chans)) @ rng.normal(size=(len(y) + 2, n_chans, info.n_times))
    pipeline = PipelineSpec("any", "any", None, json.loads(steps)).build()
    pipeline.fit(Trials(x[2:], info), y)
    network = getattr(pipeline[-1], "module_", None)
    shapes = [] if network is None else [weight.shape for weight in network.parameters()]
    return shapes, np.log(pipeline.predict_proba(Trials(x[:2], info)))


def trained(study, path):
    """Each pipeline's outcome by name. Equal settings on equal shapes train only once."""
    shape, outcomes = shape_of(study, path), {}
    for recipe in resolve_pipelines(study, path.parent):
        short = replace(recipe, steps=deepcopy(recipe.steps))
        if short.network is not None:
            short.steps[-1]["parameters"].update(ONE_EPOCH, batch_size=4)
        outcomes[recipe.name] = train_once(json.dumps(short.steps, sort_keys=True), *shape)
    return outcomes


def is_same_network(first, second):
    return first[0] == second[0] and np.allclose(first[1], second[1], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", STUDIES)
def test_dry_run_passes_without_data_and_leaves_the_data_folder_empty(name, tmp_path):
    (data := tmp_path / "data").mkdir()
    text = run.preview_study(name, tmp_path / "run", data)
    study, path = load_study(name)
    assert all(recipe.name in text for recipe in resolve_pipelines(study, path.parent))
    assert not [file for file in data.rglob("*") if file.is_file()]


@pytest.mark.parametrize("name", STUDIES)
def test_every_pipeline_trains_on_trials_of_its_studys_shape(name):
    study, path = load_study(name)
    n_classes = shape_of(study, path)[1]
    for pipeline, (_, log_probabilities) in trained(study, path).items():
        assert log_probabilities.shape == (2, n_classes), pipeline
        np.testing.assert_allclose(np.exp(log_probabilities).sum(1), 1, 1e-5, err_msg=pipeline)


@pytest.mark.parametrize("name", WITH_VARIANTS)
def test_each_variant_differs_from_its_base_and_from_the_other_variants(name):
    study, path = load_study(name)
    base, *variants = study.pipelines
    assert base == PipelineChoice(base=base.base)
    # Only the network may explain a difference.
    assert all(variant.base == base.base and not variant.training for variant in variants)
    outcomes = trained(study, path)
    for first in outcomes:
        same = [other for other in outcomes if is_same_network(outcomes[first], outcomes[other])]
        assert same == [first]


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("rmfnet-2a-modes", {"n_modes": 4}),
        ("rmfnet-2a-ratio", {"ratio": 1}),
        ("mfmsrnet-2a-bands", {"bands": [[8, 13], [13, 20], [20, 30], [30, 40]]}),
        ("mfmsrnet-2a-scales", {"scales": ["whole", "hemispheres", "local"]}),
        ("mbft-2a-depth", {"depth": 3}),
        ("mbft-2a-branch-heads", {"branch_heads": 5}),
        ("mbft-2a-fusion-heads", {"fusion_heads": 8}),
    ],
)
def test_the_point_that_a_sweep_leaves_out_is_its_base(name, point):
    study, path = load_study(name)
    base = study.pipelines[0]
    study.pipelines = [base, PipelineChoice(name="point", base=base.base, model=point)]
    assert is_same_network(*trained(study, path).values())


def test_lower_limb_studies_share_forty_mirrored_channels():
    names = [name for name in STUDIES if "lower-limb" in name]
    (channels,) = {frozenset(load_study(name)[0].trials.channels) for name in names}
    swap = str.maketrans("12345678", "21436587")
    assert len(channels) == 40
    assert {name.translate(swap) for name in channels} == channels
    assert "CPz" not in channels  # the recordings lack it


def test_the_papers_page_lists_exactly_the_papers_studies():
    page = shipped("studies")["demo"].parents[1] / "docs" / "papers.md"
    listed = re.findall(r"`((?:rmfnet|mfmsrnet|mbft)-[\w-]+)`", page.read_text(encoding="utf-8"))
    assert set(listed) == set(PAPER_STUDIES)


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_starts_with_a_description_for_the_list(name):
    assert re.match(r"# \S.{10,100}\n", shipped("studies")[name].read_text(encoding="utf-8"))
