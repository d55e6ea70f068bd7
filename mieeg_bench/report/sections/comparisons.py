"""The paired tests between pipelines, and what they settle."""

from collections.abc import Iterator

import pandas as pd

from mieeg_bench.report import cautions, figures
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.formats import Grid, Table, p_cell
from mieeg_bench.report.numbers import count, listed, naming, number, p_value, with_interval
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import subjects_needed

_UNLIKE = ", but with another test access, so that the two saw different things"


def comparisons_section(analysis: Analysis) -> Section:
    """Give the `pairwise` table, with a grid for each family of tests, and the `differences`."""
    scores, pairs, reference = analysis.scores, analysis.pairs, analysis.comparison.reference
    grids = [_grid(analysis, family) for family in pairs["family"].unique()]
    table = Table(pairs, grids or [Grid(f"{analysis.where}: there is one pipeline.")])
    section = Section(
        "Comparisons" if grids else "", {"pairwise": table}, {}, [*_findings(analysis)]
    )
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
    pairs = pairs.iloc[_are_unlike(pairs, scores).argsort(kind="stable")]  # like with like first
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
    unit = " in percentage points" if metric.percent else ""
    caption = (
        f"{analysis.where}: {title}. A − B is the mean difference in {metric.label}{unit} "
        "with its 95 % interval, over the n subjects that both finished; d is that mean over "
        "its standard deviation. p is from a two-sided paired permutation test, and Holm's "
        f"correction is over {count(len(pairs), 'pair')}. The t-test is uncorrected."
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
    if _are_unlike(pairs, scores).any():
        grid.header, grid.n_labels = [*header[:2], "Test access", *header[2:]], 3
        for row in rows:
            accesses = (scores.test_access.get(name) or "unknown" for name in row[:2])
            row.insert(2, " / ".join(dict.fromkeys(accesses)))
    return grid


def _findings(analysis: Analysis) -> Iterator[str]:
    scores, reference = analysis.scores, analysis.comparison.reference
    if reference not in scores.pipelines:
        yield f"The reference, {reference}, was not run on it."
    elif analysis.comparison.alphabetical_reference and len(scores.pipelines) > 1:
        yield f"No reference was named (--reference), so it is {reference}, the first by name."
    yield from _verdicts(_family(analysis, "reference"), scores.qualified(reference), scores)
    yield from _verdicts(_family(analysis, "ablation"), "the base pipeline", scores)
    yield from naming(
        analysis.means.index.drop(analysis.complete.index),
        "Subjects are missing for {}. Each comparison uses only the subjects that both pipelines "
        "finished.",
    )
    yield from cautions.chosen_on_tested(scores)


def _verdicts(pairs: pd.DataFrame, rival: str, scores: Scores) -> Iterator[str]:
    names, testable = pairs["pipeline_a"], pairs["enough_subjects"]
    sides = {"better": pairs["difference"] > 0, "worse": pairs["difference"] < 0}
    is_unlike = _are_unlike(pairs, scores)
    for is_chosen, note in ((~is_unlike, ""), (is_unlike, _UNLIKE)):
        for word, side in sides.items():
            found = listed(map(scores.qualified, names[pairs["significant"] & side & is_chosen]))
            if found:
                yield f"Significantly {word} than {rival}{note}: {found}."
    rest = f" with {rival}, which is no evidence that they are equal."
    yield from naming(
        names[testable & (pairs["p_holm"] >= ALPHA)],
        "The data do not settle how {} compares" + rest,
        "The data do not settle how {} compare" + rest,
    )
    if not testable.all():
        which = listed(names[~testable]) if testable.any() else "any pipeline"
        yield (
            f"There are too few subjects for {which} to differ significantly from {rival}: with "
            f"{count(len(pairs), 'comparison')} that takes at least {subjects_needed(len(pairs))}."
        )
