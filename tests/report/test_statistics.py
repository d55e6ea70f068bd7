import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scikit_posthocs import posthoc_nemenyi_friedman
from scipy import stats

from mieeg_bench.report.analysis import pairwise
from mieeg_bench.report.overall import rank_over_datasets
from mieeg_bench.report.results_file import from_file, from_frame
from tests.fake_runs import results_frame
from tests.reports import analysis_of, findings_of, marks_of

# Published: the RMF-Net paper's Table 2 (PhysioNet), in percent. Each row ends with mean and SD.
PUBLISHED = {
    "ShallowNet": "88.89 75.56 78.89 85.56 93.33 86.67 85.56 100 65.56 96.67 85.67 10.27",
    "Conformer": "88.89 77.78 88.89 87.78 88.89 91.11 88.89 98.89 65.56 97.78 87.45 9.62",
    "CTNet": "94.44 72.22 84.44 87.78 96.67 87.78 81.11 100 68.89 97.78 87.11 10.66",
    "MSCFormer": "93.33 78.89 83.33 87.78 97.78 93.33 86.67 98.89 73.33 95.56 88.89 8.45",
    "RMF-Net": "96.88 78.13 85.94 95.31 95.31 93.75 85.94 100 73.44 98.44 90.31 9.04",
}


def analysed(frame, reference=None, **changes):
    comparison = replace(from_frame(frame, "accuracy", reference), **changes)
    return analysis_of(comparison)


def noise(n_subjects, names="ABC", seed=0, **shifts):
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(0.5, 0.6, n_subjects) + shifts.get(name, 0) for name in names}


def holm(p):
    ordered = sorted(p)
    steps = [(len(p) - rank) * value for rank, value in enumerate(ordered)]
    return [min(1, max(steps[: ordered.index(value) + 1])) for value in p]


def permutation_p(a, b):
    def mean(x, axis):
        return x.mean(axis)

    hundredths = np.round(1e4 * (a - b))  # whole numbers, so that ties are exact
    return stats.permutation_test((hundredths,), mean, permutation_type="samples", rng=1).pvalue


def test_a_published_table_gives_its_means_and_directly_computed_tests(tmp_path):
    rows = {name: np.array(text.split(), float) for name, text in PUBLISHED.items()}
    results_frame({name: row[:10] for name, row in rows.items()}).to_csv(tmp_path / "paper.csv")
    comparison = from_file(tmp_path / "paper.csv", "accuracy", "RMF-Net")
    analysis = analysis_of(comparison)
    for name, row in rows.items():
        found = analysis.means.loc[name, ["accuracy", "accuracy_sd"]]
        assert list(100 * found) == pytest.approx(row[10:], abs=0.0051)
    for pair in analysis.pairs.itertuples():
        a, b = (rows[name][:10] / 100 for name in (pair.pipeline_a, pair.pipeline_b))
        test = stats.ttest_rel(a, b)
        assert (pair.p, pair.p_t) == pytest.approx((permutation_p(a, b), test.pvalue))
        assert (pair.low, pair.high) == pytest.approx(tuple(test.confidence_interval()))
        assert pair.effect_size == pytest.approx((a - b).mean() / (a - b).std(ddof=1))
    assert analysis.pairs["family"].value_counts().to_dict() == {"reference": 4, "exploratory": 6}
    for _, family in analysis.pairs.groupby("family"):
        assert list(family["p_holm"]) == pytest.approx(holm(list(family["p"])))


def test_a_sampled_p_agrees_with_scipys():
    scores = noise(30, "AB", B=0.01)
    expected = permutation_p(scores["A"], scores["B"])
    assert analysed(results_frame(scores)).pairs["p"][0] == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_few_of_1000_null_tables_show_a_difference():
    comparison = from_frame(results_frame(noise(12, "ABCDE")), "accuracy", "A")
    (scores,), rng, alarms = comparison.datasets, np.random.default_rng(0), 0
    for _ in range(1000):
        skill = np.tile(rng.uniform(0.55, 0.9, 12), 5)
        rows = scores.rows.assign(accuracy=rng.binomial(90, skill) / 90)
        alarms += pairwise(replace(scores, rows=rows), comparison)["significant"].any()
    print(f"{alarms} of 1000")
    assert 10 < alarms <= stats.binom.ppf(0.95, 1000, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("n_subjects", [9, 20])
def test_sorting_rows_or_repeating_seeds_changes_no_test(n_subjects):
    def tests(frame):
        analysis = analysed(frame)
        assert "it is A, the first by name" in findings_of(analysis.comparison)
        return np.sort(analysis.pairs[["p", "p_holm", "p_t"]], axis=0)

    frame = results_frame(noise(n_subjects, C=0.02))
    seeds = pd.concat([frame.assign(seed=seed) for seed in range(5)])
    for other in (frame.sort_values("score", ascending=False), frame[::-1], seeds):
        assert tests(other) == pytest.approx(tests(frame))


def test_a_comparison_uses_the_common_subjects_and_says_so():
    scores = noise(9)
    scores["A"][0] = scores["B"][1] = np.nan
    analysis = analysed(results_frame(scores))
    pairs = analysis.pairs.set_index(["pipeline_a", "pipeline_b"])
    assert list(pairs["n_subjects"].drop(("B", "A"))) == [8, 8]
    expected = [7, permutation_p(scores["B"][2:], scores["A"][2:])]
    assert list(pairs.loc[("B", "A"), ["n_subjects", "p"]]) == pytest.approx(expected)
    assert re.search("Subjects are missing for [AB] and [AB]", findings_of(analysis.comparison))


@pytest.mark.parametrize(("n", "mark"), [(6, ""), (7, "higher")])
def test_too_few_subjects_are_not_called_no_difference(n, mark):
    comparison = analysed(results_frame(noise(n, B=0.2, C=0.3))).comparison
    assert marks_of(comparison) == {"A": "reference", "B": mark, "C": mark}
    for words in ("too few subjects", "takes at least 7"):
        assert (words in findings_of(comparison)) == (n == 6)


def test_variants_are_a_family_of_their_own():
    frame = results_frame(noise(9, "ABCD"))
    pairs = analysed(frame, "A", bases={"C": "A", "D": "B"}).pairs
    planned = pairs[pairs["family"] != "exploratory"]
    assert list(planned["pipeline_a"] + planned["pipeline_b"]) == ["BA", "DB", "CA"]
    assert list(planned["p_holm"]) == pytest.approx([pairs["p"][0], *holm(list(pairs["p"][1:3]))])


def test_the_base_of_a_reference_is_marked_and_drawn_against_it():
    scores = noise(9, C=0.2)
    analysis = analysed(results_frame(scores), "C", bases={"C": "A"})
    assert marks_of(analysis.comparison) == {"A": "lower", "B": "lower", "C": "reference"}
    drawn = analysis.against_reference.loc["A"]
    expected = stats.ttest_rel(scores["A"], scores["C"]).confidence_interval()
    assert (drawn["low"], drawn["high"]) == pytest.approx(tuple(expected))


def test_datasets_are_ranked_by_friedmans_formula():
    frames = [results_frame(noise(3, seed=n, B=0.15, C=0.3), f"D{n}") for n in range(4)]
    ranking = rank_over_datasets(from_frame(pd.concat(frames), None, None))
    assert ranking.ranks.to_dict() == {"A": 3, "B": 2, "C": 1}
    assert ranking.p == pytest.approx(stats.chi2.sf(4 * (9 + 4 + 1 - 12), 2))
    expected = posthoc_nemenyi_friedman(np.tile([1, 2, 3], (4, 1)))
    assert ranking.pair_p.to_numpy() == pytest.approx(expected.to_numpy())
