"""The paired tests between pipelines."""

from collections.abc import Iterator

import pandas as pd

from mieeg_bench.report import cautions, figures
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.cautions import Caution
from mieeg_bench.report.formats import Grid, Table, p_cell
from mieeg_bench.report.numbers import count, listed, naming, number, p_value, with_interval
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.subjects import subjects_needed


def comparisons_section(analysis: Analysis) -> Section:
    """Give the `pairwise` table, with a grid for each family of tests, and the `differences`."""
    scores, pairs, reference = analysis.scores, analysis.pairs, analysis.comparison.reference
    grids = [_grid(analysis, family) for family in pairs["family"].unique()]
    table = Table(pairs, grids or [Grid(f"{analysis.where}: there is one pipeline.")])
    section = Section("Comparisons" if grids else "", {"pairwise": table})
    section.cautions = [*_cautions(analysis)]
    drawn = analysis.against_reference
    if len(drawn):
        differences = scores.values[drawn.index].sub(scores.values[reference], axis=0)
        section.figures["differences"] = Picture(
            f"Each subject's difference from {reference}, with the mean and its 95 % interval.",
            lambda: figures.differences_figure(
                differences, drawn, analysis.colours, scores.title, scores.metric, reference
            ),
        )
    return section


def ablations_section(analysis: Analysis) -> Section:
    """Give the variants' tests again as files of their own, `ablations`."""
    pairs = _family(analysis, "ablation")
    absent = Grid(f"{analysis.where}: no variant stands beside its base.")
    grid = absent if pairs.empty else _grid(analysis, "ablation")
    return Section(tables={"ablations": Table(pairs, [grid])})


def _family(analysis: Analysis, family: str) -> pd.DataFrame:
    return analysis.pairs[analysis.pairs["family"] == family]


def _are_unlike(pairs: pd.DataFrame, scores: Scores) -> pd.Series:
    """Mark the pairs that are known to differ in test access."""
    a, b = (pairs[side].map(scores.test_access) for side in ("pipeline_a", "pipeline_b"))
    return (a != b) & a.notna() & b.notna()


def _grid(analysis: Analysis, family: str) -> Grid:
    scores, metric, pairs = analysis.scores, analysis.scores.metric, _family(analysis, family)
    is_unlike = _are_unlike(pairs, scores)
    pairs = pairs.iloc[is_unlike.argsort(kind="stable")]  # like with like first
    rows = [
        [
            pair.pipeline_a,
            pair.pipeline_b,
            str(pair.n_subjects),
            with_interval(pair.difference, pair.low, pair.high, metric, "+"),
            number(pair.effect_size, 2),
            p_value(pair.p),
            p_cell(pair.p_holm, pair.significant),
            p_value(pair.p_t),
        ]
        for pair in pairs.itertuples()
    ]
    title = {
        "reference": f"each pipeline against {analysis.comparison.reference}",
        "ablation": "each variant against its base",
        "exploratory": "exploratory pairs, which support no claim",
    }[family]
    caption = (
        f"{analysis.where}: {title}. A − B is the mean difference in {metric.in_points} "
        "with its 95 % interval, over the n subjects that both finished; d is that mean over "
        "its standard deviation. p is from a two-sided paired permutation test, and Holm's "
        f"correction is over {count(len(pairs), 'pair')}. The t-test is uncorrected. A "
        "difference that is not significant is no evidence that the two are equal."
    )
    paired = {*pairs.pipeline_a, *pairs.pipeline_b}
    notes = naming(
        (name for name in scores.flawed if name in paired),
        "At chance or giving one class, so never marked as ahead: {}.",
    )
    if not pairs["enough_subjects"].any():
        notes.append("There are too few subjects for any of them to be significant.")
    caption = " ".join([caption, *notes, *cautions.training_cautions(scores)])
    header = ["A", "B", "n", "A − B", "d", "p", "p (Holm)", "p (t)"]
    fold = "Exploratory pairs" if family == "exploratory" else ""
    grid = Grid(caption, header, rows, n_labels=2, fold=fold)
    if is_unlike.any():
        grid.header, grid.n_labels = [*header[:2], "Test access", *header[2:]], 3
        for row in rows:
            accesses = (scores.test_access.get(name) or "unknown" for name in row[:2])
            row.insert(2, " / ".join(dict.fromkeys(accesses)))
    return grid


def _cautions(analysis: Analysis) -> Iterator[Caution]:
    scores, reference = analysis.scores, analysis.comparison.reference
    if reference not in scores.pipelines:
        yield Caution("no reference", f"The reference, {reference}, was not run.")
    elif analysis.comparison.alphabetical_reference and len(scores.pipelines) > 1:
        text = f"No reference was named (--reference), so it is {reference}, the first by name."
        yield Caution("no named reference", text)
    for family, rival in ("reference", reference), ("ablation", "the base pipeline"):
        pairs = _family(analysis, family)
        names = pairs["pipeline_a"][~pairs["enough_subjects"]]
        if len(names):
            yield Caution(
                "too few subjects",
                f"There are too few subjects for {listed(names)} to differ significantly from "
                f"{rival}: with {count(len(pairs), 'comparison')} that takes at least "
                f"{subjects_needed(len(pairs))}.",
            )
