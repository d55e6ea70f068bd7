"""The first screen: the ranked plot, who leads, whether that is settled, and what not to trust."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from mieeg_bench.report.access import facts_over
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.cautions import Caution, chance_sentences
from mieeg_bench.report.cohorts import over_people
from mieeg_bench.report.figures import ranking_figure
from mieeg_bench.report.numbers import count, gain, grouped, listed, naming, p_clause, with_unit
from mieeg_bench.report.overall import main_cells
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import lead_p

_METHOD = (
    "The leader was chosen after the results were known. Its lead counted as settled only if it "
    "beat every other pipeline of its test access in a two-sided paired permutation test at a "
    "level of 0.05, divided among the test accesses. Each person counted once, by their mean."
)
_UNRANKED = "Not run on every dataset and evaluation, and so left out of the lead and its test: {}."


def opening_section(analyses: Sequence[Analysis], main: pd.DataFrame) -> Section:
    """Give the `ranking` figure and the findings on the lead. `main` is the main table's data."""
    comparison, ranks = analyses[0].comparison, main.set_index("pipeline")["mean_rank"]
    section = Section(findings=[*filter(None, _on_the_lead(comparison.ranked, ranks.dropna()))])
    tested = [set(scores.pipelines) for scores in comparison.ranked]
    absent = sorted(set.union(*tested) - set.intersection(*tested))
    section.cautions = [Caution("not ranked", text, absent) for text in naming(absent, _UNRANKED)]
    if len(ranks) > 1:
        section.methods = [_METHOD]
    labels = main["pipeline"]
    if any(scores.differ_in_access for scores in comparison.datasets):
        labels = labels + " (" + main["test_access"] + ")"
    panels = {
        a.scores.title: a.complete.reindex(ranks.index).assign(
            text=main_cells(a, ranks.index), metric_chance=a.scores.mean_chance
        )
        for a in analyses
    }
    section.figures["ranking"] = Picture(
        "Means over subjects, with 95 % intervals, which can overlap although a paired difference "
        f"is settled. Chance is dashed. ↑ and ↓: significantly above or below "
        f"{comparison.reference}. °: not above chance, or giving one class.",
        partial(ranking_figure, panels, labels, analyses[0].colours, comparison.metric),
    )
    return section


def _on_the_lead(datasets: Sequence[Scores], ranks: pd.Series) -> Iterator[str]:
    """Say who leads within each test access, and then whether that is settled."""
    people = over_people(datasets, ranks.index)
    leaders, contests = [], []
    for access, names in _alike(datasets).items():
        own = ranks[ranks.index.isin(names)]
        if own.empty or all(own.index[0] in scores.flawed for scores in datasets):
            continue
        best = own.index[own == own.min()]
        verb = "stands alone" if len(own) == 1 else "leads" if len(best) == 1 else "lead"
        within = f"With test access {access}, " if access else ""
        leaders.append(f"{within}{listed(best)} {verb}: {_standing(datasets, own)}.")
        if len(own) > 1:
            contests.append(people[own.index])
    if not leaders:
        finished = "finished everywhere" if len(datasets) > 1 else "finished"
        leaders.append(f"Nobody leads: no pipeline has {finished} and tells the classes apart.")
    if len(datasets) == 1:
        leaders.append(next(chance_sentences(datasets[0])))
    yield "\n".join(leaders)
    yield "\n".join(_verdict(values, len(contests), datasets) for values in contests)


def _alike(datasets: Sequence[Scores]) -> dict[str, list[str]]:
    """Group the pipelines whose test access is the same in every dataset and evaluation."""
    most_varied = max(datasets, key=lambda scores: len(scores.alike))
    if not most_varied.differ_in_access:
        return most_varied.alike
    names = [name for group in most_varied.alike.values() for name in group]
    accesses = facts_over(datasets, names)["test_access"]
    return grouped(zip(accesses, names, strict=True))


def _standing(datasets: Sequence[Scores], ranks: pd.Series) -> str:
    """Return the mean score of the first pipeline, or its mean rank if there are several."""
    first = datasets[0]
    if len(datasets) == 1:
        mean = with_unit(first.values[ranks.index[0]].mean(), first.metric)
        return f"a mean {first.metric.label} of {mean} over {count(len(first.subjects), 'subject')}"
    return f"a mean rank of {ranks.min():.2f} over {len(datasets)} datasets and evaluations"


def _verdict(values: pd.DataFrame, n_contests: int, datasets: Sequence[Scores]) -> str:
    """Test the lead of the first column of `values`, which are people × pipelines."""
    leader, runner_up = values.columns[:2]
    each = lead_p(values)
    p = min(1, n_contests * each.max())
    lead = round((values[leader] - values[runner_up]).mean(), 12)  # a tie is not behind
    closest = ""
    if each[runner_up] != each.max():
        closest = f" against {each.idxmax()}, over which its lead is least certain"
    where = f", over all {len(values)} people" if len(datasets) > 1 else ""
    rival = max((scores.qualified(runner_up) for scores in datasets), key=len)
    if lead < 0:
        return (
            f"{leader}'s lead is not settled, and holds only by rank: its mean is "
            f"{gain(lead, datasets[0].metric)} against the runner-up, {rival}{where}."
        )
    return (
        f"{leader}'s lead is {'settled' if p < ALPHA else 'not settled'}: "
        f"{gain(lead, datasets[0].metric)} over the runner-up, {rival}{where} "
        f"({p_clause(p)}{closest})."
    )


def gathered(cautions: dict[str, list[Caution]]) -> dict[str, list[str]]:
    """Return a few words for each kind of caution, with its sentences. Failed controls come first.

    `cautions` go by the label of their dataset. A sentence that holds for some only names them.
    """
    kinds = grouped((c.words, (label, c)) for label, own in cautions.items() for c in own)
    found = {}
    for words in sorted(kinds, key=lambda words: "failed control" not in words):
        names = dict.fromkeys(name for _, caution in kinds[words] for name in caution.names)
        places = grouped((caution.text, label) for label, caution in kinds[words])
        found[f"{words} ({', '.join(names)})" if names else words] = [
            f"On {listed(labels)}: {text}" if len(labels) < len(cautions) else text
            for text, labels in places.items()
        ]
    return found
