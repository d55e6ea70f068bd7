"""The six tables of one dataset."""

from functools import cached_property
from typing import Any

import pandas as pd

from mieeg_bench.report.chance import chance_sentences
from mieeg_bench.report.cost import COST_COLUMNS, cost_table
from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import count, listed, number, p_value, score, with_interval
from mieeg_bench.report.published import published_table
from mieeg_bench.report.scores import Comparison, Scores, heading, in_percent, label
from mieeg_bench.report.statistics import pairwise
from mieeg_bench.report.summary import summary
from mieeg_bench.report.training import start_sentences
from mieeg_bench.report.undertraining import undertraining_findings
from mieeg_bench.store.verdicts import ONE_CLASS

NAMES = ("summary", "subjects", "pairwise", "ablations", "cost", "published")
_FIGURES = ["published_accuracy", "measured_accuracy", "published_kappa", "measured_kappa"]


def _with_unit(metric: str) -> str:
    return heading(metric) + (" (%)" if in_percent(metric) else "")


def _above_chance(row: pd.Series) -> str:
    if row["flaw"]:
        return "one class" if row["flaw"] == ONE_CLASS else "no"
    return "–" if pd.isna(row["beats_chance"]) else "yes"


class Tables:
    def __init__(self, scores: Scores, comparison: Comparison) -> None:
        self.scores, self.comparison, self.metric = scores, comparison, comparison.metric
        self.means = summary(scores).set_index("pipeline", drop=False).rename_axis(None)
        self.pairs = pairwise(scores, comparison)
        self.complete = self.means[scores.by_subject(self.metric).notna().all()]
        protocol = filter(None, [scores.title, scores.evaluation, scores.split])
        self._where = ", ".join(protocol)
        self._undertrained = "".join(
            f" {s}" for s in undertraining_findings(scores.undertrained)[:1]
        )
        self.n_planned_families = len(set(self.pairs["family"]) - {"exploratory"})

    @cached_property
    def summary(self) -> Table:
        others = [metric for metric in self.scores.metrics if metric != self.metric]
        header = ["Pipeline", _with_unit(self.metric), "SD subjects", "SD seeds", "Subjects"]
        header.append("Above chance")
        rows = [
            [
                name,
                self._cell(name, self.metric, self._mark(name)),
                *(score(row[f"{self.metric}_{part}"], self.metric) for part in ("sd", "sd_seeds")),
                f"{row['n_subjects']} of {len(self.scores.subjects)}",
                _above_chance(row),
            ]
            for name, row in self.means.iterrows()
        ]
        caption = (
            f"{self._where}: mean {label(self.metric)} over subjects, with its 95 % interval. "
            f"{' '.join(chance_sentences(self.scores))} "
            "SD is the standard deviation over subjects, and over the seeds' means. Bold is the "
            "highest among the pipelines that have every subject, unless they are not above "
            "chance or give one class. ↑ and ↓: above or below "
            f"{self.comparison.reference} (†), at Holm-corrected p < 0.05."
        )
        if self.comparison.bases:
            caption += " A variant is tested against its base only."
        caption = " ".join([caption, *start_sentences(self.scores)])
        grids = [Grid(caption + self._undertrained, header, rows)]
        if others:
            rows = [[name, *(self._cell(name, m) for m in others)] for name in self.means.index]
            caption = f"{self._where}: further scores, as means with their 95 % intervals."
            chance = self.means["chance"].iloc[0]
            if "accuracy" in others and pd.notna(chance):
                caption += f" Chance for accuracy is {score(chance, 'accuracy')} %."
            grids.append(Grid(caption, ["Pipeline", *map(_with_unit, others)], rows))
        marks = {"†": "reference", "↑": "higher", "↓": "lower", "": ""}
        against = [marks[self._mark(name)] for name in self.means.index]
        return Table(self.means.assign(against_reference=against), grids)

    def _cell(self, name: str, metric: str, mark: str = "") -> str:
        row = self.means.loc[name]
        if row["missing_folds"]:
            return f"{row['missing_folds']} of {row['n_folds']:.0f} folds missing"
        text = with_interval(row[metric], row[f"{metric}_low"], row[f"{metric}_high"], metric)
        scored = self.scores.by_subject(metric).count()
        if 0 < scored[name] < row["n_subjects"]:  # as ROC AUC, where a subject lacks a class
            text += f" (n = {scored[name]})"
        text = f"{text} {mark}".strip()
        rivals = self.means[metric][scored == len(self.scores.subjects)]
        rivals = rivals.drop(self.scores.flawed, errors="ignore")
        is_best = name in rivals.index and row[metric] >= rivals.max() - 1e-12
        return Bold(text) if is_best else text

    def _mark(self, name: str) -> str:
        reference = self.comparison.reference
        for pair in self.pairs[self.pairs["significant"]].itertuples():
            if {pair.pipeline_a, pair.pipeline_b} == {name, reference}:
                return "↑" if (pair.difference > 0) == (pair.pipeline_a == name) else "↓"
        return "†" if name == reference else ""

    @cached_property
    def subjects(self) -> Table:
        values, facts = self.scores.by_subject(self.metric), self.scores.subjects
        chance, predictions = self.scores.chance[self.metric], self.scores.predictions
        found = predictions.thresholds(self.metric) if predictions else {}
        thresholds = pd.Series(found, facts.index, dtype=float)
        rows = [
            [
                subject,
                number(facts["n_trials"][subject], 0),
                score(chance[subject], self.metric),
                score(thresholds[subject], self.metric),
                *(score(value, self.metric) for value in row),
            ]
            for subject, row in values.iterrows()
        ]
        caption = (
            f"{self._where}: {_with_unit(self.metric)} by subject, averaged over sessions and "
            "seeds. On noise a score exceeds the threshold with a probability of 5 % at most. That "
            "is known for a run's accuracy and balanced accuracy. A dash is unfinished or unknown."
        )
        cells = [
            (self.scores.code, subject, *cell, facts["n_trials"][subject], thresholds[subject])
            for subject, row in values.iterrows()
            for cell in row.items()
        ]
        columns = ["dataset", "subject", "pipeline", self.metric, "n_trials", "chance_threshold"]
        data = pd.DataFrame(cells, columns=columns)
        data["chance"] = data["subject"].map(chance)
        header = ["Subject", "Trials", "Chance", "Threshold", *values]
        return Table(self._marked(data), [Grid(caption, header, rows)])

    def _marked(self, data: pd.DataFrame) -> pd.DataFrame:
        return data.assign(dataset=self.scores.code, **self.scores.marks)

    @cached_property
    def pairwise(self) -> Table:
        titles = {
            "reference": f"each pipeline against {self.comparison.reference}",
            "ablation": "each variant against its base",
            "exploratory": "exploratory pairs, which support no claim",
        }
        grids = [
            self._tests(pairs, titles[family])
            for family, pairs in self.pairs.groupby("family", sort=False)
        ]
        return Table(self.pairs, grids or [Grid(f"{self._where}: there is one pipeline.", [], [])])

    @cached_property
    def ablations(self) -> Table:
        pairs = self.pairs[self.pairs["family"] == "ablation"]
        if pairs.empty:
            return Table(
                pairs, [Grid(f"{self._where}: no variant stands beside its base.", [], [])]
            )
        return Table(pairs, [self._tests(pairs, "each variant against its base")])

    def _tests(self, pairs: pd.DataFrame, title: str) -> Grid:
        def row(pair: Any) -> list[str]:
            holm = p_value(pair.p_holm)
            return [
                *(pair.pipeline_a, pair.pipeline_b, str(pair.n_subjects)),
                with_interval(pair.difference, pair.low, pair.high, self.metric, "+"),
                *(number(pair.effect_size, 2), p_value(pair.p)),
                *(Bold(holm) if pair.significant else holm, p_value(pair.p_t)),
            ]

        unit = " in percentage points" if in_percent(self.metric) else ""
        caption = (
            f"{self._where}: {title}. A − B is the mean difference in {label(self.metric)}{unit} "
            "with its 95 % interval, over the n subjects that both finished; d is that mean over "
            "its standard deviation. p is from a two-sided paired permutation test, and Holm's "
            f"correction is over {count(len(pairs), 'pair')}. The t-test is uncorrected."
        )
        if flawed := [n for n in self.scores.flawed if n in {*pairs.pipeline_a, *pairs.pipeline_b}]:
            caption += (
                f" At chance or giving one class, so never marked as ahead: {listed(flawed)}."
            )
        if not pairs["enough_subjects"].any():
            caption += " There are too few subjects for any of them to be significant."
        header = ["A", "B", "n", "A − B", "d", "p", "p (Holm)", "p (t)"]
        return Grid(
            caption + self._undertrained, header, [row(pair) for pair in pairs.itertuples()], 2
        )

    @cached_property
    def cost(self) -> Table:
        if not self.scores.runs:
            note = f"{self._where}: costs are known for run folders only."
            return Table(self._marked(pd.DataFrame(columns=COST_COLUMNS)), [Grid(note, [], [])])
        data = pd.concat([cost_table(*part) for part in self.scores.runs])
        data = data.groupby("pipeline", sort=False, as_index=False).first()
        rows = [
            [
                row.pipeline,
                row.device if isinstance(row.device, str) else "–",
                "–" if pd.isna(row.parameters) else f"{row.parameters:,.0f}",
                number(row.flops / 1e6, 1),
                number(row.train_seconds, 1),
                number(row.latency_ms, 1),
            ]
            for row in data.astype(dict.fromkeys(COST_COLUMNS[1:-1], float)).itertuples()
        ]
        header = ["Pipeline", "Device", "Parameters", "MFLOPs", "Training (s)", "Latency (ms)"]
        caption = (
            f"{self._where}: measured cost. Training is a mean over fits. FLOPs and latency are "
            "for one trial. Times include a pipeline's own preprocessing, such as MVMD."
        )
        return Table(self._marked(data), [Grid(caption, header, rows, 2)])

    @cached_property
    def published(self) -> Table:
        found = [published_table(*part, self.means) for part in self.scores.runs]
        columns = ["pipeline", "source", *_FIGURES, "differences"]
        data = pd.concat(found or [pd.DataFrame(columns=columns)]).drop_duplicates(columns[:2])
        rows = [
            [
                row["pipeline"],
                *(score(row[name], name) for name in _FIGURES),
                f"{row['source']}. {row['differences']}",
            ]
            for _, row in data.iterrows()
        ]
        caption = (
            "published figures beside those measured here. The published ones enter no test."
            if rows
            else "no published figure matches this dataset, protocol and these pipelines."
        )
        header = [
            "Pipeline",
            "Published (%)",
            "Measured (%)",
            "Published κ",
            "Measured κ",
            "Source, and what differs",
        ]
        return Table(
            self._marked(data), [Grid(f"{self._where}: {caption}", header, rows, prose=True)]
        )
