"""Chance in words, for the findings, the captions and the methods paragraph."""

import pandas as pd

from mieeg_bench.report.numbers import with_unit
from mieeg_bench.report.results_chance import lowest_chance
from mieeg_bench.report.scores import Scores, label
from mieeg_bench.store.verdicts import PERMUTATIONS

TEST_METHOD = (
    f"Each pipeline was tested against chance with {PERMUTATIONS:,} permutations of the tested "
    "labels within sessions and folds (one-sided, at a level of 0.05, with Westfall and Young's "
    "correction over the pipelines, and twice the variance where folds trained on each other)."
)


def chance_sentences(scores: Scores) -> list[str]:
    """State chance in the compared metric, and what unequal classes do to accuracy."""
    metric, chance = scores.metric, scores.chance.mean()
    if pd.notna(chance[metric]):
        sentences = [f"Chance is {with_unit(chance[metric], metric)}."]
    elif scores.runs:
        return ["Chance is not known before a fold is finished."]
    else:
        floor = lowest_chance(scores, metric).mean()
        sentences = ["Chance cannot be known from this table, which does not count each class."]
        if pd.notna(floor):
            sentences.append(f"It is {with_unit(floor, metric)} if the classes are equal.")
    if scores.unequal:
        text = "The classes are unequal"
        if pd.notna(chance["accuracy"]):
            text += (
                ": giving each session's largest class has an accuracy of "
                f"{with_unit(chance['accuracy'], 'accuracy')}"
            )
        sentences.append(f"{text}. Pipelines are compared by {label(metric)}.")
    return sentences
