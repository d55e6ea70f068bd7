import numpy as np

from mieeg_bench.datasets import Simulated
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.pipelines import NetworkClassifier, SymmetricTangentClassifier, TangentAndNetwork
from mieeg_bench.store.models import load_model
from mieeg_bench.training.fine_tuning import fine_tuned
from mieeg_bench.training.prediction import decode
from tests.studies import SMALL, fit_only
from tests.training.test_classifier import load


def test_it_is_the_geometric_mean_of_its_halves_before_and_after_fine_tuning():
    x, y = load()
    tangent = SymmetricTangentClassifier().fit(x, y).predict_proba(x)
    fitted = [kind(max_epochs=3).fit(x, y) for kind in (NetworkClassifier, TangentAndNetwork)]
    for network, both in (fitted, [fine_tuned(own, x[:4], y[:4], 1) for own in fitted]):
        expected = np.sqrt(tangent * network.predict_proba(x))
        np.testing.assert_allclose(both.predict_proba(x), expected / expected.sum(1, keepdims=True))


def test_a_network_that_reads_matrices_can_be_paired_and_both_halves_are_timed(tmp_path):
    step = "{name: TangentAndNetwork, from: mieeg_bench.pipelines, parameters: {network: MFMSRNet}}"
    (tmp_path / "pair.yml").write_text(f"name: Pair\npipeline: [{step}]")
    run = fit_only(tmp_path, pipelines=["pair.yml"], training={"max_epochs": 1})
    pipeline = load_model(run.folder.fold_path(run.finished[0].key))
    trial = ImageryTrials().get_data(Simulated(**SMALL), [1])[0][:1]
    np.testing.assert_array_equal(decode(pipeline, trial, None), pipeline.predict_proba(trial))
