"""The plain sentences with which the page opens."""

import pandas as pd

from mieeg_bench.report.access import access_findings
from mieeg_bench.report.chance import chance_sentences
from mieeg_bench.report.chosen_on import chosen_on_tested
from mieeg_bench.report.numbers import count, listed, p_value, with_unit
from mieeg_bench.report.scores import Scores, label
from mieeg_bench.report.statistics import Ranking
from mieeg_bench.report.tables import Tables
from mieeg_bench.report.undertraining import undertraining_findings
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import subjects_needed
from mieeg_bench.store.verdicts import AT_CHANCE, ONE_CLASS
from mieeg_bench.study.schema import RANDOM_START


def findings(tables: Tables) -> list[str]:
    scores, reference = tables.scores, tables.comparison.reference
    sentences = [
        _highest(tables),
        *access_findings(scores),
        *chance_sentences(scores),
        *_flaws(scores),
    ]
    sentences += undertraining_findings(scores.undertrained)
    if untrained := [name for name, start in scores.starts.items() if start == RANDOM_START]:
        sentences.append(
            f"{listed(untrained)} started from random weights, which says nothing of a "
            "pretrained foundation model."
        )
    if not scores.runs:
        sentences.append(
            "A table holds no trials and no controls, so it cannot show that a pipeline beats "
            "chance or gives more than one class."
        )
    if scores.failed_controls:
        sentences.append("A control failed, so these scores need not come from motor imagery.")
    if reference not in scores.pipelines:
        sentences.append(f"The reference, {reference}, was not run on it.")
    elif tables.comparison.alphabetical_reference and len(scores.pipelines) > 1:
        sentences.append(
            f"No reference was named (--reference), so it is {reference}, the first by name."
        )
    for family, rival in (
        ("reference", scores.qualified(reference)),
        ("ablation", "the base pipeline"),
    ):
        sentences += _verdicts(tables.pairs[tables.pairs["family"] == family], rival, scores)
    if gaps := [name for name in scores.pipelines if name not in tables.complete.index]:
        sentences.append(
            f"Subjects are missing for {listed(gaps)}. Each comparison uses only the subjects "
            "that both pipelines finished."
        )
    return sentences + chosen_on_tested(scores)


def _highest(tables: Tables) -> str:
    scores, metric = tables.scores, tables.metric
    finished = tables.complete[metric].dropna()
    if finished.empty:
        return f"On {scores.name}, no pipeline has finished every subject."
    where = f"On {scores.name}, with {count(len(scores.subjects), 'tested subject')},"
    if len(finished) == 1:
        mean = with_unit(finished.iloc[0], metric)
        return f"{where} {finished.index[0]} has a mean {label(metric)} of {mean}."
    means = finished.drop(scores.flawed, errors="ignore")
    if means.empty:
        which = "finished pipeline" if len(finished) < len(scores.pipelines) else "pipeline"
        return f"{where} no {which} is shown to tell the classes apart."
    best = list(means.index[means >= means.max() - 1e-12])
    among = " among those that tell the classes apart" * bool(finished.max() > means.max())
    return (
        f"{where} {listed(best)} {'has' if len(best) == 1 else 'have'} the highest mean "
        f"{label(metric)}{among}: {with_unit(means.max(), metric)}."
    )


def _flaws(scores: Scores) -> list[str]:
    wordings = {
        ONE_CLASS: ("gives", "give", "one class to nearly all trials, in nearly every fold"),
        AT_CHANCE: ("does", "do", "not beat chance significantly"),
    }
    return [
        f"{listed(names)} {one if len(names) == 1 else many} {rest}."
        for flaw, (one, many, rest) in wordings.items()
        if (names := list(scores.verdicts.index[scores.verdicts["flaw"] == flaw]))
    ]


def _verdicts(pairs: pd.DataFrame, rival: str, scores: Scores) -> list[str]:
    def names(chosen: pd.Series) -> str:
        return listed(list(pairs["pipeline_a"][chosen]))

    significant, testable = pairs["significant"], pairs["enough_subjects"]
    sentences = [
        f"Significantly {word} than {rival}: "
        f"{listed([scores.qualified(name) for name in pairs['pipeline_a'][chosen]])}."
        for word, chosen in (
            ("better", significant & (pairs["difference"] > 0)),
            ("worse", significant & (pairs["difference"] < 0)),
        )
        if chosen.any()
    ]
    if (open_ := testable & (pairs["p_holm"] >= ALPHA)).any():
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


def ranking_findings(ranking: Ranking | None, is_one_group: bool = False) -> str:
    if is_one_group:
        return "The datasets share their people. They are not independent, so no test ranks them."
    if ranking is None:
        return "A Friedman test needs three pipelines that are complete on every dataset."
    if len(ranking.flawed) == len(ranking.ranks):
        return f"None of the ranked pipelines beats chance on any of {ranking.n_datasets} datasets."
    best = listed(list(ranking.ranks.index[ranking.ranks == ranking.ranks.min()]))
    verdict = "the ranks differ" if ranking.p < ALPHA else "that may be chance"
    p = p_value(ranking.p)
    few = " With fewer than five datasets this test is rough and weak." * (ranking.n_groups < 5)
    return (
        f"Over {ranking.over} the best mean rank is that of {best}, and {verdict} "
        f"(Friedman test, p {'< ' + p[1:] if p[0] == '<' else '= ' + p}).{few}"
    )
