"""What a report is made from, wherever it came from."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from mieeg_bench.core.access import ACCESSES, Access, exceeds, most_access
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.report.numbers import grouped
from mieeg_bench.report.training_signs import has_memorised, is_nearly_perfect, keeps_up, signs_of
from mieeg_bench.stats.chance import default_metric
from mieeg_bench.stats.metrics import METRICS, Metric
from mieeg_bench.stats.verdicts import Predictions
from mieeg_bench.store import ControlRecord, DatasetRecord, FoldRecord, PipelineRecord, Run
from mieeg_bench.study import Study
from mieeg_bench.study.schema import RANDOM_START

Part = tuple[Run, DatasetRecord]


def of_dataset(table: pd.DataFrame, code: str) -> pd.DataFrame:
    """Return one dataset's rows of a run's table, with the subjects as text."""
    return table[table["dataset"] == code].astype({"subject": str})


def whole_subjects(sessions: pd.DataFrame, n_planned: Mapping[Any, int]) -> pd.DataFrame:
    """Average the sessions' scores into a row for each pipeline, subject and seed.

    A subject counts for a pipeline only with all its sessions and seeds, whose rows `n_planned`
    counts by (pipeline, subject).
    """
    keys = list(zip(sessions["pipeline"], sessions["subject"], strict=True))
    found = Counter(keys)
    whole = sessions.loc[[found[key] == n_planned[key] for key in keys]]
    return whole.groupby(["pipeline", "subject", "seed"], as_index=False).mean()


def known_access(stated: Collection[Any]) -> Access | None:
    """Return the most that is stated of a pipeline. That it is none, all must state."""
    most = most_access(*stated)
    return None if most == "none" and not all(stated) else most


def arguments_of(pipeline: PipelineRecord) -> dict[str, Any]:
    """Return those of a pipeline's last step, which for a network are its model and training."""
    return pipeline.steps[-1].get("parameters", {})


@dataclass
class Scores:
    """One dataset's scores under one evaluation.

    `rows` has `pipeline`, `subject`, `seed` and the metrics, with sessions already averaged, for
    the subjects that a pipeline finished. `subjects` has each one's `n_trials`, and `chance` its
    chance in each metric, or NaN. `metric` is the one by which pipelines are compared. `runs` is
    empty for a table of results, which has no predictions, fits or controls either.
    """

    code: str
    rows: pd.DataFrame
    metrics: list[Metric]
    pipelines: list[str]
    subjects: pd.DataFrame
    metric: Metric
    chance: pd.DataFrame
    unequal: bool = False  # whether the classes are known to be too unequal for accuracy
    evaluation: str = ""
    split: str = ""
    trained_on: str = ""  # the datasets, unless it is this one alone
    protocol: str = ""
    warnings: list[str] = field(default_factory=list)  # about the data
    simulated: bool = False
    eye_movement: bool = False
    n_folds: dict[str, int] = field(default_factory=dict)
    missing_folds: dict[str, int] = field(default_factory=dict)
    runs: list[Part] = field(default_factory=list)
    predictions: Predictions | None = None  # a table of results has none
    verdicts: pd.DataFrame = field(default_factory=pd.DataFrame)  # a `verdict_table`
    alignments: dict[str, str | None] = field(default_factory=dict)  # each pipeline's method
    test_access: dict[str, Access | None] = field(default_factory=dict)  # None is unknown
    source: str = ""  # its results file, where that stands beside other sources
    among_evaluations: bool = False  # whether its report has several, so that names must tell it

    @property
    def study(self) -> Study:
        """That of the first run. Pooled runs share their protocol."""
        return self.runs[0][0].manifest.study

    @property
    def dataset(self) -> DatasetRecord:
        """The first run's record of the dataset."""
        return self.runs[0][1]

    @property
    def records(self) -> list[PipelineRecord]:
        """What the runs stored of each pipeline."""
        return list({p.name: p for run, _ in self.runs for p in run.manifest.pipelines}.values())

    @property
    def place(self) -> tuple[str, str, str]:
        """No two of a report have the same."""
        return self.code, self.evaluation, self.source

    @property
    def label(self) -> str:
        """The shortest name that tells it from the report's others."""
        return _with_marks(self.code, self._apart)

    @property
    def _apart(self) -> dict[str, Any]:
        return {
            self.evaluation: self.among_evaluations and self.evaluation,
            self.source: self.source,
        }

    @property
    def traits(self) -> dict[str, Any]:
        """Words that must go with its name, each with the condition under which it does."""
        return {
            "simulated": self.simulated,
            f"{self.align} alignment": self.align,
            f"trained on {self.trained_on}": self.trained_on,
        }

    @property
    def name(self) -> str:
        """Sentences name the dataset by this."""
        return _with_marks(self.code, self._apart | self.traits)

    @property
    def title(self) -> str:
        """Tables and figures name it by this, so that none is copied without its caution."""
        return self.cautioned({"failed control": self.failed_controls})

    def cautioned(self, controls: dict[str, list[str]]) -> str:
        """Return the name with these cautions on controls, and one if test access differs."""
        found = [f"{caution}: {', '.join(names)}" for caution, names in controls.items() if names]
        if self.differ_in_access:
            found.append("test access differs")
        return f"{self.name} (caution, {'; '.join(found)})" if found else self.name

    @property
    def differ_in_alignment(self) -> bool:
        """Whether the pipelines have more than one alignment, where none counts as one."""
        return len(set(self.alignments.values())) > 1

    @property
    def align(self) -> str:
        """The alignment that all pipelines share, or else ""."""
        return "" if self.differ_in_alignment else next(iter(self.alignments.values()), "") or ""

    @property
    def by_access(self) -> dict[Access | None, list[str]]:
        """The pipelines of each test access that occurs, from the least to the unknown."""
        groups = {
            access: [name for name in self.pipelines if self.test_access.get(name) == access]
            for access in (*ACCESSES, None)
        }
        return {access: names for access, names in groups.items() if names}

    @property
    def differ_in_access(self) -> bool:
        """Whether some pipelines are known to have seen more of the tested person than others."""
        return len(self.by_access.keys() - {None}) > 1

    @property
    def alike(self) -> dict[str, list[str]]:
        """The pipelines that can be compared, under their test access, or all of them under ""."""
        if self.differ_in_access:
            return {access or "unknown": names for access, names in self.by_access.items()}
        return {"": self.pipelines}

    def best_first(self) -> "Scores":
        """Return these scores with the pipelines sorted by their means, the unfinished last."""
        means = self.values.mean(skipna=False).round(12)
        return replace(self, pipelines=[*means.sort_values(ascending=False, kind="stable").index])

    @property
    def controls(self) -> list[tuple[Run, ControlRecord]]:
        """How each control did in each of the runs."""
        return [(run, c) for run, _ in self.runs for c in run.controls if c.dataset == self.code]

    @property
    def failed_controls(self) -> list[str]:
        """The controls that beat chance in any of the runs."""
        return sorted({record.control for _, record in self.controls if record.beats_chance})

    @property
    def flawed(self) -> list[str]:
        """The pipelines that do not beat chance or give one class. None may be called best."""
        return list(self.verdicts.index[self.verdicts["flaw"] != ""])

    @cached_property
    def fits(self) -> dict[str, list[FoldRecord]]:
        """Each network's finished fits."""
        fits = {
            (entry.pipeline, entry.key): run.records[entry.key]
            for run, _ in self.runs
            for entry in run.finished
            if entry.dataset == self.code
        }
        return grouped((name, fit) for (name, _), fit in fits.items() if fit.curves)

    @cached_property
    def undertrained(self) -> dict[str, list[str]]:
        """The networks that were not trained enough, with the signs of that.

        One that has reached what the data allow is not among them.
        """
        found = {n: signs_of(fits, len(self.dataset.classes)) for n, fits in self.fits.items()}
        signs = {name: signs for name, signs in found.items() if signs}
        sound = self.values.drop(columns=[*signs, *self.flawed]).dropna(axis=1)
        return {name: signs[name] for name in signs if not self._is_at_limit(name, sound)}

    def _is_at_limit(self, network: str, sound: pd.DataFrame) -> bool:
        """Tell whether its score is nearly perfect, or as good as the best of the `sound` ones.

        To match only pipelines that saw less of the tested person shows nothing.
        """
        balanced = self.by_subject("balanced_accuracy")[network].mean()
        access = self.test_access.get(network) or "none"
        has_peer = any(not exceeds(access, self.test_access.get(n) or "none") for n in sound)
        return is_nearly_perfect(balanced, len(self.dataset.classes)) or (
            has_peer and keeps_up(self.values[network], sound)
        )

    @cached_property
    def memorised(self) -> list[str]:
        """The networks that have nearly all training trials right, and far fewer test trials."""
        fits = defaultdict(list)
        for run, _ in self.runs if self.fits else ():
            rows = of_dataset(run.predictions, self.code)
            fit = ["pipeline", "seed", "fold"]
            hits = rows.assign(hit=rows["label"] == rows["predicted"])
            balanced = hits.groupby([*fit, "label"])["hit"].mean().groupby(fit).mean().to_dict()
            for entry in run.finished:
                if entry.dataset == self.code and entry.pipeline in self.fits:
                    tested = balanced[entry.pipeline, entry.seed, entry.fold]
                    fits[entry.pipeline].append((run.records[entry.key].train_score, tested))
        return [name for name in self.fits if has_memorised(fits[name], len(self.dataset.classes))]

    def qualified(self, pipeline: str) -> str:
        """A verdict names a pipeline by this."""
        marks = {
            "undertrained": pipeline in self.undertrained,
            "memorised": pipeline in self.memorised,
            RANDOM_START: self.starts.get(pipeline) == RANDOM_START,
        }
        return _with_marks(pipeline, marks)

    @property
    def starts(self) -> dict[str, str]:
        """The weights that pretrained networks and foundation models start from."""
        return {p.name: p.start for p in self.records if p.start}

    @property
    def marks(self) -> dict[str, object]:
        """The columns that every table's data file has."""
        return {
            "evaluation": self.evaluation,
            "split": self.split,
            "simulated": self.simulated,
            "failed_controls": " ".join(self.failed_controls),
            "trained_on": self.trained_on or self.code,
        } | ({"source": self.source} if self.source else {})

    @property
    def hit_metric(self) -> Metric:
        """The compared metric if it counts hits, as single trials need, or else the default."""
        return self.metric if self.metric.counts_hits else METRICS[default_metric([self.unequal])]

    @property
    def mean_chance(self) -> float:
        """Chance in the compared metric, or NaN if it is unknown."""
        return self.chance[self.metric.name].mean()

    @cached_property
    def subject_means(self) -> pd.DataFrame:
        """The metrics for each subject and pipeline, averaged over the seeds."""
        # Rounded, so that the order of the rows cannot decide a tie.
        return self.rows.drop(columns="seed").groupby(["subject", "pipeline"]).mean().round(12)

    @cached_property
    def online_means(self) -> pd.DataFrame:
        """The same for the scores of an online study's windows and commands."""
        rows = pd.concat([of_dataset(run.online, self.code) for run, _ in self.runs])
        rows = rows.drop_duplicates(["pipeline", "seed", "subject"])
        return (
            rows.drop(columns=["dataset", "evaluation", "seed"], errors="ignore")
            .groupby(["subject", "pipeline"])
            .mean()
        )

    def by_subject(self, metric: str) -> pd.DataFrame:
        """Return subjects × pipelines, averaged over seeds, and NaN where unfinished."""
        table = self.subject_means[metric].unstack() if len(self.rows) else pd.DataFrame()
        return table.reindex(index=self.subjects.index, columns=self.pipelines).astype(float)

    @cached_property
    def values(self) -> pd.DataFrame:
        """`by_subject` in the compared metric."""
        return self.by_subject(self.metric.name)


def _with_marks(name: str, marks: dict[str, Any]) -> str:
    """Follow a name with those marks in brackets whose condition holds."""
    found = ", ".join(mark for mark, holds in marks.items() if holds)
    return f"{name} ({found})" if found else name


@dataclass
class Comparison:
    """`datasets` has the scores of each dataset and evaluation, those of runs first.

    `metric` is the one that is tested, and `bases` gives each variant's base pipeline. Each of the
    `runs` has one evaluation.
    """

    name: str
    datasets: list[Scores]
    metric: Metric
    reference: str
    planned_reference: bool  # whether the study named it before any result was known
    bases: dict[str, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    alphabetical_reference: bool = False  # nobody named one
    skips: list[str] = field(default_factory=list)  # sentences on what could not be run, and why
    cautions: list[str] = field(default_factory=list)  # on sources that are not comparable

    def __post_init__(self) -> None:
        is_varied = len({scores.evaluation for scores in self.datasets}) > 1
        for scores in self.datasets:
            scores.among_evaluations = is_varied
        if self.reference not in self.pipelines:
            raise InputError(
                f'--reference: there is no pipeline "{self.reference}". '
                f"{did_you_mean(self.reference, self.pipelines)}"
            )

    @property
    def ranked(self) -> list[Scores]:
        """The `datasets` of runs, or all if there is no run."""
        return [scores for scores in self.datasets if scores.runs] or self.datasets

    @property
    def pipelines(self) -> list[str]:
        """Those of all datasets."""
        return list(dict.fromkeys(name for scores in self.datasets for name in scores.pipelines))

    @property
    def records(self) -> list[PipelineRecord]:
        """What the runs stored of each pipeline."""
        return list({p.name: p for scores in self.datasets for p in scores.records}.values())
