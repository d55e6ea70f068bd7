"""What a section of the report is made from, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report.cautions import Caution
from mieeg_bench.report.figures import pipeline_colours
from mieeg_bench.report.formats import Table
from mieeg_bench.report.scores import Comparison, Scores
from mieeg_bench.report.summary import summary
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import holm, paired_tests

FAMILIES = ("reference", "ablation", "exploratory")


@dataclass
class Picture:
    """A figure's caption, and the function that draws it once it is needed."""

    caption: str
    draw: Callable[[], Figure]


@dataclass
class Section:
    """What one part of the report says of one dataset and evaluation, or of them all.

    `tables` and `figures` go by the names of their files. Under the `title`, the page shows the
    grids that are not folded, the figures, and then the folded grids. A section without a title
    has no place there, but its tables are written all the same. One dataset's tables get the
    columns of `with_cautions`.

    `findings` stand under the title. The first screen repeats those of the first two kinds of
    section that have any for a dataset, and names all `cautions`. `methods` are sentences for the
    page's end, and `cites` are names in the `% for:` lines of citations.bib.
    """

    title: str = ""
    tables: dict[str, Table] = field(default_factory=dict)
    figures: dict[str, Picture] = field(default_factory=dict)
    findings: Sequence[str] = ()
    cautions: Sequence[Caution] = ()
    methods: Sequence[str] = ()
    cites: Sequence[str] = ()


class Analysis:
    """One dataset's `scores`, the best pipeline first, with what several sections need.

    `means` is its `summary`, and `complete` the rows of the pipelines that have every subject.
    `pairs` has the `pairwise` tests. A caption starts with `where`, and `colours` are the
    pipelines' in every figure.
    """

    def __init__(self, scores: Scores, comparison: Comparison) -> None:
        self.scores = scores = scores.best_first()
        self.comparison = comparison
        self.means = summary(scores)
        self.complete = self.means[scores.values.notna().all()]
        self.pairs = pairwise(scores, comparison)
        evaluation = "" if scores.among_evaluations else scores.evaluation  # or the title has it
        self.where = ", ".join(filter(None, [scores.title, evaluation, scores.split]))
        self.colours = pipeline_colours(comparison.pipelines)

    @cached_property
    def against_reference(self) -> pd.DataFrame:
        """The tests of each `pipeline` minus the reference, under the pipeline's name."""
        pairs, reference = self.pairs[self.pairs["n_subjects"] > 0], self.comparison.reference
        base = pairs[pairs["pipeline_a"] == reference]  # where the reference is a variant
        base = base.assign(
            pipeline_a=base["pipeline_b"],
            difference=-base["difference"],
            low=-base["high"],
            high=-base["low"],
        )
        chosen = pd.concat([pairs[pairs["pipeline_b"] == reference], base])
        return chosen.rename(columns={"pipeline_a": "pipeline"}).set_index("pipeline")

    @cached_property
    def sides(self) -> dict[str, str]:
        """The pipelines that are significantly "higher" or "lower" than the reference."""
        gains = self.against_reference["difference"][self.against_reference["significant"]]
        return {name: "higher" if gain > 0 else "lower" for name, gain in gains.items()}


def pairwise(scores: Scores, comparison: Comparison) -> pd.DataFrame:
    """Test every pair on the subjects that both finished. `difference` is a minus b."""
    oriented = (_orient(*pair, comparison) for pair in combinations(scores.pipelines, 2))
    pairs = pd.DataFrame(
        sorted(oriented, key=lambda pair: FAMILIES.index(pair[2])),
        columns=["pipeline_a", "pipeline_b", "family"],
    )
    a, b = (scores.values[pairs[side]].to_numpy() for side in ("pipeline_a", "pipeline_b"))
    pairs = pairs.join(paired_tests(pd.DataFrame(a - b).round(12)))

    def corrected(p: pd.Series) -> pd.Series:
        return p.groupby(pairs["family"]).transform(holm)

    pairs.insert(pairs.columns.get_loc("p_t"), "p_holm", corrected(pairs["p"]))
    lowest_p = np.minimum(1, 2.0 ** (1 - pairs["n_subjects"]))
    leader = pairs["pipeline_a"].where(pairs["difference"] > 0, pairs["pipeline_b"])
    claimed = (pairs["family"] != "exploratory") & ~leader.isin(scores.flawed)
    return pairs.assign(
        enough_subjects=corrected(lowest_p) < ALPHA,
        significant=(pairs["p_holm"] < ALPHA) & claimed,
        metric=scores.metric.name,
    )


def _orient(one: str, other: str, comparison: Comparison) -> tuple[str, str, str]:
    """Return the pair with the reference or the base second, and its family."""
    bases, reference = comparison.bases, comparison.reference
    for a, b in ((one, other), (other, one)):
        if bases.get(a) == b:
            return a, b, "ablation"
    for a, b in ((one, other), (other, one)):
        if b == reference:
            return a, b, "exploratory" if a in bases else "reference"
    return one, other, "exploratory"
