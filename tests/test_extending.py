"""The examples of docs/extending.md, taken from the page."""

import re
from pathlib import Path

import pytest
import yaml
from moabb.pipelines import features
from moabb.pipelines.utils import FilterBank
from torch import nn

from mieeg_bench.errors import InputError
from tests.studies import fit_only

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
ONE_FOLD = {"name": "CrossSubject", "test_subjects": [1]}


def test_the_pages_examples_run(tmp_path, monkeypatch):
    pipelines = []
    for block in re.findall(r"```(?:python|yaml)\n(.*?)```", PAGE, re.DOTALL):
        if block.startswith("# "):
            (tmp_path / block.split()[1]).write_text(block)
        else:
            pipelines += yaml.safe_load(block)["pipelines"]
    monkeypatch.syspath_prepend(tmp_path)
    run = fit_only(tmp_path, evaluation=ONE_FOLD, pipelines=pipelines, training={"max_epochs": 1})
    sizes = {entry.pipeline: run.records[entry.key].n_parameters for entry in run.finished}
    assert len(sizes) == 5
    assert sizes["Linear"] == 7 * 1000 * 2 + 2
    assert sizes["narrow Deep4Net"] < sizes["Deep4Net"]


class OtherNames(nn.Module):
    def __init__(self, n_channels, n_outputs):
        super().__init__()


def test_a_network_with_other_names_for_its_sizes_is_told_ours(tmp_path):
    with pytest.raises(InputError, match=r'needs "n_channels".*`model`.*n_chans, n_outputs'):
        fit_only(tmp_path, pipelines=["tests.test_extending.OtherNames"])


def test_a_filter_bank_pipeline_of_moabbs_learns(tmp_path):
    (tmp_path / "bank.yml").write_text("""
name: Bank
paradigms: [FilterBankLeftRightImagery]
pipeline:
  - {name: LogVariance, from: tests.test_extending}
  - {name: LogisticRegression, from: sklearn.linear_model}
""")
    assert fit_only(tmp_path, pipelines=["bank.yml"]).results["accuracy"].mean() > 0.65


class LogVariance(FilterBank):
    def __init__(self):
        super().__init__(features.LogVariance())
