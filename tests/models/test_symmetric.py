import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.models.symmetric import SymmetricTangentClassifier
from mieeg_bench.models.symmetric.ridge import PENALTIES, fit_ridge
from mieeg_bench.models.symmetric.views import blur_matrix, by_entry, mirror_order, views_of

NAMES = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("n_features", [2, 5, 40])
def test_the_ridge_equals_refitting_scikit_learns_without_each_group(grouped, n_features):
    """With two features, a group has more trials than features."""
    rng = np.random.default_rng(n_features)
    x = rng.normal(2, 1, (18, n_features))
    targets, groups = x[:, 0] + rng.normal(size=18), rng.permutation(18) % (4 if grouped else 18)
    found = fit_ridge(x, targets, groups if grouped else None)
    candidates = {
        penalty: cross_val_predict(Ridge(penalty), x, targets, groups=groups, cv=LeaveOneGroupOut())
        for penalty in PENALTIES * x.var(0).sum()
    }
    penalty = min(candidates, key=lambda value: np.square(candidates[value] - targets).mean())
    assert found.penalty == pytest.approx(penalty)
    np.testing.assert_allclose(found.held_out, candidates[penalty])
    np.testing.assert_allclose(
        x @ found.weights + found.intercept, Ridge(penalty).fit(x, targets).predict(x)
    )


@given(st.lists(st.sampled_from([*NAMES, "P7", "EOG"]), min_size=1, unique=True), st.integers(0, 9))
def test_each_view_keeps_the_dot_products_of_the_plain_matrices(names, seed):
    matrices = np.random.default_rng(seed).normal(size=(3, 2, len(names), len(names)))
    matrices = matrices + matrices.mT
    mirror, blur = mirror_order(names), blur_matrix(names)
    for view, features in views_of(matrices, mirror, blur):
        seen = blur @ matrices @ blur.T if view[0] == "blurred" else matrices
        image = seen[..., mirror, :][..., mirror]
        plain = {"whole": seen, "odd": (seen - image) / 2, "even": (seen + image) / 2}[view[1]]
        plain = plain.reshape(3, -1)
        np.testing.assert_allclose(features @ features.T, plain @ plain.T, atol=1e-9)
        if features.size:
            scores = np.tensordot(matrices, by_entry(features[0], view, mirror, blur), 3)
            np.testing.assert_allclose(scores, plain @ plain[0], atol=1e-9)


def test_channels_are_mirrored_and_blurred_by_name():
    names = ["C3", "cz", "C4", "C1", "EOG"]
    assert mirror_order(names).tolist() == [2, 1, 0, 3, 4]
    blur = blur_matrix(names)
    assert blur[0, 3] > 0.05 > 0.005 > blur[0, 1]
    assert blur[4].tolist() == [0, 0, 0, 0, 1]


def planted(seed, weakened, n=90):
    """Each class loses power at its own channels."""
    x, y = np.random.default_rng(seed).normal(size=(n, 7, 100)), np.arange(n) % len(weakened)
    for label, channels in enumerate(weakened):
        for name in channels:
            x[y == label, NAMES.index(name)] *= 0.75
    return Trials(x, TrialInfo(NAMES, 100.0, 100), np.arange(n) * 5 // n), y


@pytest.mark.parametrize(
    ("weakened", "parts"),
    [
        ([["C4"], ["C3"]], ["odd"]),
        ([["C3", "C4"], ["Cz"]], ["even"]),
        ([["C4"], ["C3"], ["Cz"]], ["odd", "whole", "whole"]),
    ],
)
def test_it_finds_the_symmetry_of_each_pair_of_classes(weakened, parts):
    classifier = SymmetricTangentClassifier().fit(*planted(0, weakened, 300))
    assert [part for _, part in classifier.views_] == parts
    x, y = planted(1, weakened)
    probabilities = classifier.predict_proba(x)
    assert np.mean(probabilities.argmax(1) == y) > 0.9
    assert np.log(probabilities[np.arange(len(y)), y]).mean() > -0.3


def test_a_trial_is_predicted_alone_whatever_the_units_and_the_order_of_channels():
    (x, y), test = planted(0, [["C4"], ["C3"]]), planted(1, [[], []])[0]
    expected = SymmetricTangentClassifier().fit(x, y).predict_proba(test)
    other = SymmetricTangentClassifier().fit(1e-6 * x[:, ::-1], y)
    np.testing.assert_allclose(other.predict_proba(1e-6 * test[:1]), expected[:1], atol=1e-6)


def test_flat_channels_and_trials_and_unknown_names_are_decoded():
    x, y = planted(0, [["C4"], ["C3"]])
    values = np.array(x)
    values[:, 0], values[3] = 0, 0
    unknown = Trials(values, TrialInfo(tuple("abcdefg"), 100.0, 100))
    classifier = SymmetricTangentClassifier().fit(unknown, y)
    assert classifier.score(unknown, y) > 0.9


def test_bad_input_is_refused():
    x, y = planted(0, [["C4"], ["C3"]])
    with pytest.raises(InputError, match="needs channel names"):
        SymmetricTangentClassifier().fit(np.asarray(x), y)
    with pytest.raises(InputError, match="rising fractions"):
        SymmetricTangentClassifier(cuts=[0.5, 0.2]).fit(x, y)
