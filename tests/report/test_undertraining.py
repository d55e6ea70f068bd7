"""The report says how each network was trained, and whether that was enough."""

import re

import numpy as np
import pytest

from mieeg_bench.jobs.dry_run import dry_run_text
from mieeg_bench.report.methods import methods
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.training_signs import signs_of
from mieeg_bench.store import FoldRecord, RunFolder
from mieeg_bench.tracking.content import tracked_runs
from tests.fake_runs import fake_run
from tests.quick_runs import TINY
from tests.reports import findings_of, table_of
from tests.studies import benchmark_of, fit_only

SETTLING, FALLING = list(0.4 + 0.3 * 0.7 ** np.arange(20)), list(np.linspace(0.9, 0.4, 20))
# EEGNet's in the demo, which is level but noisy.
DEMO = [0.69, 0.596, 0.471, 0.425, 0.413, 0.397, 0.379, 0.416, 0.394, 0.36]


def fit(train_loss=SETTLING, valid_loss=(), **facts):
    curves = {"train_loss": train_loss, "valid_loss": list(valid_loss)}
    facts = {"steps": 800, "usual_steps": 800, "train_score": 0.8, "best_epoch": 20} | facts
    return FoldRecord(n_train=9, fit_seconds=1, predict_seconds=1, curves=curves, **facts)


@pytest.mark.parametrize(
    ("facts", "signs"),
    [
        ({}, []),
        ({"steps": 150}, ["cut short"]),
        ({"steps": 150, "settled": {"max_epochs": 200}}, ["cut short"]),
        ({"steps": 150, "settled": {"max_epochs": 200}, "train_score": 1}, []),
        ({"train_loss": [0.4, 0.4]}, ["cut short"]),
        ({"train_score": 0.55}, ["did not fit"]),
        ({"train_loss": FALLING}, ["still improving"]),
        ({"train_loss": FALLING, "train_score": 1}, []),
        ({"train_loss": DEMO}, []),
        ({"steps": 150, "train_score": 1}, []),
        ({"valid_loss": FALLING}, ["still improving"]),
        ({"valid_loss": SETTLING}, []),
        ({"valid_loss": FALLING[::-1], "best_epoch": 1}, ["kept first epoch"]),
    ],
)
def test_each_sign_counts_if_half_of_the_fits_show_it(facts, signs):
    assert signs_of([fit(**facts), fit()], 2) == signs
    assert signs_of([fit(**facts), fit(), fit()], 2) == []


def told(run, reference=None):
    comparison = from_runs([run], reference=reference)
    return findings_of(comparison), methods(comparison), comparison


@pytest.mark.slow
def test_two_epochs_are_undertrained_and_the_recipes_own_length_is_not(tmp_path):
    short = {"name": "Short", "base": "MFMSRNet", "training": {"max_epochs": 2}}
    keys = TINY | {"pipelines": ["MFMSRNet", short, "CSP"]}
    shown = dry_run_text(benchmark_of(tmp_path, **keys), RunFolder(tmp_path / "run"))
    assert re.search(r"training time .*: \d+ s \(MFMSRNet \d+ s, Short 0 s\)", shown)
    text, method, comparison = told(fit_only(tmp_path, **keys))
    assert (
        "not the network: Short. Short trained for a small part" in text and "`max_epochs`" in text
    )
    signs = table_of(comparison, "summary").data.set_index("pipeline")["undertrained"]
    assert signs.str[:9].to_dict() == {"MFMSRNet": "", "Short": "cut short", "CSP": ""}
    assert re.search("MFMSRNet trained with AdamW .* for 300 optimiser steps", method)
    assert (
        "Undertrained" in method
        and "Undertrained" in table_of(comparison, "pairwise").grids[0].caption
    )


def test_no_verdict_goes_against_an_undertrained_network_without_saying_so(tmp_path):
    run = fake_run(tmp_path, sessions=[1] * 8, hits=lambda e, _: 12 + 6 * (e.pipeline == "CSP"))
    for record in (record for record in run.records.values() if record.curves):
        record.curves = {"train_loss": SETTLING}
    assert "over the runner-up, Net (p" in told(run, "CSP")[0]
    for record in (record for record in run.records.values() if record.curves):
        record.curves["valid_loss"], record.best_epoch = FALLING[::-1], 1
    for reference in ("CSP", "Net"):
        assert "over the runner-up, Net (undertrained) (p" in told(run, reference)[0]


def with_network(path, hits, rival_hits, **facts):
    """Return a run in which Net's fits have these facts. The hits are of 20 trials a subject."""
    by_name = {"Net": hits, "CSP": rival_hits}
    run = fake_run(path, sessions=[1] * 4, hits=lambda e, _: by_name[e.pipeline][e.fold])
    for entry in run.finished:
        if entry.pipeline == "Net":
            run.records[entry.key] = fit(**facts)
    return run


@pytest.mark.parametrize(
    ("hits", "rival_hits", "access", "is_undertrained"),
    [
        ([15] * 4, [18] * 4, "none", True),
        ([18] * 4, [16] * 4, "none", False),
        ([16, 18, 16, 18], [18, 17, 18, 16], "none", False),
        ([18] * 4, [16] * 4, "unlabelled", True),
        ([20] * 4, [10] * 4, "none", False),
        ([11] * 4, [10] * 4, "none", True),
    ],
)
def test_a_network_that_reached_what_the_data_allow_is_not_undertrained(
    tmp_path, hits, rival_hits, access, is_undertrained
):
    run = with_network(tmp_path, hits, rival_hits, steps=150)
    run.manifest.pipelines[0].test_access = access
    assert ("Net" in from_runs([run]).datasets[0].undertrained) == is_undertrained


@pytest.mark.slow
@pytest.mark.parametrize(
    ("train_score", "hits", "has_memorised"),
    [
        (0.99, [12, 13, 19, 19], True),
        (0.99, [12, 19, 19, 19], False),
        (1, [18] * 4, False),
        (0.8, [10] * 4, False),
    ],
)
def test_a_network_that_memorised_is_named_and_an_easy_subject_is_not(
    tmp_path, train_score, hits, has_memorised
):
    run = with_network(tmp_path, hits, [15] * 4, train_score=train_score)
    text, method, comparison = told(run)
    summary = table_of(comparison, "summary")
    for words in (text, method, summary.grids[0].caption):
        assert ("far fewer test trials: Net." in words) == has_memorised
    assert ("Net. Set or raise `channel_mixing`" in text) == has_memorised
    marks = summary.data.set_index("pipeline")["memorised"]
    assert marks.to_dict() == {"Net": has_memorised, "CSP": False}
    assert tracked_runs(run)[0][0].tags["memorised"] == str(has_memorised).lower()


@pytest.mark.parametrize("is_told", [True, False])
def test_a_pipeline_that_was_chosen_on_the_tested_subjects_is_named(tmp_path, is_told):
    run = fake_run(tmp_path)
    run.manifest.pipelines[1].steps[-1]["name"] = "SymmetricTangentClassifier"
    if is_told:
        run.manifest.datasets[0].name = "PhysionetLeftRight"
    for text in told(run)[:2]:
        assert ("3 are tested here, which can flatter their scores: CSP" in text) == is_told
