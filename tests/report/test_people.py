import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from mieeg_bench.report.runs import from_runs
from mieeg_bench.stats.people import mcnemar_p
from tests.reports import table_of
from tests.studies import SMALL, fit_only


def test_each_person_gets_wilsons_interval_and_mcnemars_exact_test(tmp_path):
    parameters = SMALL | {"n_sessions": 1, "n_trials": 20, "sfreq": 100}
    datasets = [{"name": "Simulated", "parameters": parameters}]
    run = fit_only(tmp_path, datasets=datasets, pipelines=["TangentSpace", "CSP"])
    table = table_of(from_runs([run]), "people").data
    for row in table.query("pipeline == 'CSP'").itertuples():
        own = run.predictions.query(f"subject == {row.subject}")
        hits = own.assign(hit=own["label"] == own["predicted"]).pivot(
            index="trial", columns="pipeline", values="hit"
        )
        expected = stats.binomtest(hits["CSP"].sum(), 40).proportion_ci(method="wilson")
        assert (row.low, row.high) == pytest.approx(tuple(expected))
        assert row.p == pytest.approx(
            mcnemar(pd.crosstab(hits["CSP"], hits["TangentSpace"])).pvalue
        )


def test_unequal_weights_keep_the_level():
    rng = np.random.default_rng(0)
    gains = rng.choice([-1, 0, 0, 1], (2000, 60)) * rng.choice([1, 3], 60)
    assert 0.01 < np.mean([mcnemar_p(own) < 0.05 for own in gains]) < 0.05
