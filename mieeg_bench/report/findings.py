"""The plain sentences with which the page opens."""

import pandas as pd

from mieeg_bench.report.numbers import count, listed, p_value, score
from mieeg_bench.report.scores import in_percent, label
from mieeg_bench.report.statistics import Ranking, subjects_needed
from mieeg_bench.report.summary import ALPHA
from mieeg_bench.report.tables import Tables


def findings(tables: Tables) -> list[str]:
    scores, metric, reference = tables.scores, tables.metric, tables.comparison.reference
    means, sentences = tables.complete[metric].dropna(), []
    if len(means):
        best = list(means.index[means >= means.max() - 1e-12])
        unit = " %" if in_percent(metric) else ""
        has = "has" if len(best) == 1 else "have"
        rank = "the highest" if len(means) > 1 else "a"
        sentences.append(
            f"On {scores.title}, with {count(len(scores.subjects), 'tested subject')}, "
            f"{listed(best)} {has} {rank} mean {label(metric)}: {score(means.max(), metric)}{unit}."
        )
    else:
        sentences.append(f"On {scores.title}, no pipeline has finished every subject.")
    if reference not in scores.pipelines:
        sentences.append(f"The reference, {reference}, was not run on it.")
    elif tables.comparison.alphabetical_reference and len(scores.pipelines) > 1:
        sentences.append(
            f"No reference was named (--reference), so it is {reference}, the first by name."
        )
    for family, rival in (("reference", reference), ("ablation", "the base pipeline")):
        sentences += _verdicts(tables.pairs[tables.pairs["family"] == family], rival)
    if gaps := [name for name in scores.pipelines if name not in tables.complete.index]:
        sentences.append(
            f"Subjects are missing for {listed(gaps)}. Each comparison uses only the subjects "
            "that both pipelines finished."
        )
    return sentences


def _verdicts(pairs: pd.DataFrame, rival: str) -> list[str]:
    def names(chosen: pd.Series) -> str:
        return listed(list(pairs["pipeline_a"][chosen]))

    significant, testable = pairs["significant"], pairs["enough_subjects"]
    sentences = [
        f"Significantly {word} than {rival}: {names(chosen)}."
        for word, chosen in (
            ("better", significant & (pairs["difference"] > 0)),
            ("worse", significant & (pairs["difference"] < 0)),
        )
        if chosen.any()
    ]
    if (open_ := testable & ~significant).any():
        sentences.append(
            f"The data do not settle how {names(open_)} compare{'s' * int(open_.sum() == 1)} with "
            f"{rival}, which is no evidence that they are equal."
        )
    if not testable.all():
        which = f"{names(~testable)} " if testable.any() else "any pipeline "
        sentences.append(
            f"There are too few subjects for {which}to differ significantly from {rival}: with "
            f"{count(len(pairs), 'comparison')} that takes at least {subjects_needed(len(pairs))}."
        )
    return sentences


def ranking_findings(ranking: Ranking | None) -> str:
    if ranking is None:
        return "A Friedman test needs three pipelines that are complete on every dataset."
    best = listed(list(ranking.ranks.index[ranking.ranks == ranking.ranks.min()]))
    verdict = "the ranks differ" if ranking.p < ALPHA else "that may be chance"
    p = p_value(ranking.p)
    few = " With fewer than five datasets this test is rough and weak." * (ranking.n_datasets < 5)
    return (
        f"Over {ranking.n_datasets} datasets the best mean rank is that of {best}, and {verdict} "
        f"(Friedman test, p {'< ' + p[1:] if p[0] == '<' else '= ' + p}).{few}"
    )
