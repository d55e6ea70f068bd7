"""TSMNet against spd-learn's, and its batch norm for each person."""

import numpy as np
import torch
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from spd_learn import models

from mieeg_bench import get_pipeline
from mieeg_bench.core.trials import Trials
from mieeg_bench.models import TSMNet
from mieeg_bench.models.baselines.tsmnet import PersonNorm
from tests.training.test_adaptation import HANDS, SHIFTED, TRUTH, trials


def matrices(n, scale):
    signals = torch.randn(n, 4, 30, dtype=torch.float64) * torch.tensor(scale)[:, None]
    return signals @ signals.mT / 30


def test_with_the_same_statistics_it_is_spd_learns_network():
    torch.manual_seed(0)
    ours, stock, x = TSMNet(8, 2, 100), models.TSMNet(8, n_outputs=2), torch.randn(6, 8, 100)
    ours(x)
    stock.cnn, stock.spdnet, stock.head = ours.cnn, ours.spdnet, ours.final_layer
    stock.spdbnorm.running_mean = ours.spdbnorm.running_mean[-1:].float()
    stock.spdbnorm.running_var = ours.spdbnorm.running_var[-1].float()
    torch.testing.assert_close(ours.eval()(x), stock.eval()(x), atol=1e-3, rtol=0)


def test_each_person_gets_their_own_frechet_mean_and_variance():
    torch.manual_seed(0)
    norm, people = PersonNorm(4, 3), [matrices(9, [1, 2, 3, 4]), matrices(5, [9, 1, 1, 1])]
    norm(torch.cat(people), torch.tensor([0] * 9 + [2] * 5))
    for row, values in zip((0, 2), people, strict=True):
        mean = mean_riemann(values.numpy())
        np.testing.assert_allclose(norm.running_mean[row], mean, atol=1e-4)
        variance = np.mean([distance_riemann(one, mean, squared=True) for one in values.numpy()])
        np.testing.assert_allclose(norm.running_var[row], variance, rtol=1e-4)
    assert norm.n_seen.tolist() == [9, 0, 5]


def test_single_trials_bring_a_persons_mean_near_that_of_all_of_them():
    torch.manual_seed(0)
    norm, values = PersonNorm(4, 1), matrices(40, [1, 2, 3, 4])
    for one in values:
        assert norm(one[None], torch.tensor([0])).isfinite().all()
    assert distance_riemann(norm.running_mean[0].numpy(), mean_riemann(values.numpy())) < 0.05


def test_refitting_its_norm_cures_a_changed_gain():
    x, y = trials()
    x = Trials(
        x * np.array([[0.5, 1, 2], [1, 1, 1], [1, 1, 1]]).T[x.subjects - 1, :, None],
        x.info,
        x.subjects,
    )
    model = {"n_spatiotemp_filters": 6, "n_bimap_filters": 3, "temp_kernel_length": 3}
    pipeline = get_pipeline("TSMNet", model=model, training={"max_epochs": 20, "lr": 0.03})
    pipeline.fit(x, y)
    far = Trials(SHIFTED * np.array([4, 1, 1])[:, None], SHIFTED.info)
    before = np.mean(HANDS[pipeline[-1].decode(far).argmax(1)] == TRUTH)
    assert pipeline[-1].test_access == "unlabelled"
    assert pipeline.score(far, TRUTH) >= max(0.85, before + 0.1)
