"""What a report is made from, wherever it came from."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.stats.chance import default_metric
from mieeg_bench.store import DatasetRecord, FoldRecord, PipelineRecord, Run
from mieeg_bench.store.access import ADAPTED, Access, with_alignment
from mieeg_bench.store.undertraining import signs_of
from mieeg_bench.store.verdicts import Predictions, verdict_table
from mieeg_bench.study.schema import RANDOM_START

_LABELS = {"kappa": "kappa", "f1": "macro F1", "roc_auc": "ROC AUC"}


def label(metric: str) -> str:
    return _LABELS.get(metric, metric.replace("_", " "))


def heading(metric: str) -> str:
    return label(metric)[0].upper() + label(metric)[1:]


def in_percent(metric: str) -> bool:
    return "kappa" not in metric.lower()


@dataclass
class Scores:
    """One dataset's scores.

    `rows` has `pipeline`, `subject`, `seed` and the metrics, with sessions already averaged, for
    the subjects that a pipeline finished. `subjects` has each one's `n_trials`, and `chance` its
    chance in each metric, or NaN. `metric` is the one by which pipelines are compared.
    """

    code: str
    rows: pd.DataFrame
    metrics: list[str]
    pipelines: list[str]
    subjects: pd.DataFrame
    metric: str
    chance: pd.DataFrame
    unequal: bool = False  # whether the classes are known to be too unequal for accuracy
    evaluation: str = ""
    split: str = ""
    align: str = ""
    trained_on: str = ""  # the datasets, unless it is this one alone
    protocol: str = ""
    warnings: list[str] = field(default_factory=list)  # about the data
    simulated: bool = False
    eye_movement: bool = False
    n_folds: dict[str, int] = field(default_factory=dict)
    missing_folds: dict[str, int] = field(default_factory=dict)
    runs: list[tuple[Run, DatasetRecord]] = field(default_factory=list)
    predictions: Predictions | None = None  # a table of results has none
    verdicts: pd.DataFrame = field(default_factory=lambda: verdict_table([]))
    probed: dict[str, Access | None] = field(default_factory=dict)  # test access, alignment aside

    @property
    def name(self) -> str:
        """Sentences name the dataset by this."""
        marks = ["simulated"] * self.simulated + [f"{self.align} alignment"] * bool(self.align)
        marks += [f"trained on {self.trained_on}"] * bool(self.trained_on)
        return f"{self.code} ({', '.join(marks)})" if marks else self.code

    @property
    def title(self) -> str:
        """Tables and figures name it by this, so that none is copied without its caution."""
        return self.cautioned({"failed control": self.failed_controls})

    def cautioned(self, controls: dict[str, list[str]]) -> str:
        """Return the name with these cautions on controls, and the one on pipelines that adapt."""
        cautions = controls | {ADAPTED: self.adapted}
        found = [f"{caution}: {', '.join(names)}" for caution, names in cautions.items() if names]
        return f"{self.name} (caution, {'; '.join(found)})" if found else self.name

    @property
    def adapted(self) -> list[str]:
        """The pipelines that predict a trial from other test trials too."""
        return [name for name in self.pipelines if self.probed.get(name) == "unlabelled"]

    @property
    def test_access(self) -> dict[str, Access | None]:
        """What each pipeline saw of the test trials, alignment included. Empty if none is known."""
        if not any(self.probed.values()):
            return {}
        return {name: with_alignment(self.probed.get(name), self.align) for name in self.pipelines}

    @property
    def failed_controls(self) -> list[str]:
        """The controls that beat chance in any of the runs."""
        records = (record for run, _ in self.runs for record in run.controls)
        return sorted({r.control for r in records if r.dataset == self.code and r.beats_chance})

    @property
    def flawed(self) -> list[str]:
        """The pipelines that do not beat chance or give one class. None may be called best."""
        return list(self.verdicts.index[self.verdicts["flaw"] != ""])

    @cached_property
    def fits(self) -> dict[str, list[FoldRecord]]:
        """Each network's finished fits."""
        found: dict[str, dict[str, FoldRecord]] = {name: {} for name in self.pipelines}
        for run, _ in self.runs:
            for entry in run.finished:
                if entry.dataset == self.code and run.records[entry.key].curves:
                    found[entry.pipeline][entry.key] = run.records[entry.key]
        return {name: list(own.values()) for name, own in found.items() if own}

    @cached_property
    def undertrained(self) -> dict[str, list[str]]:
        """The networks that were not trained enough, with the signs of that."""
        found = {n: signs_of(own, len(self.runs[0][1].classes)) for n, own in self.fits.items()}
        return {name: signs for name, signs in found.items() if signs}

    def qualified(self, pipeline: str) -> str:
        """A verdict names a pipeline by this."""
        marks = ["undertrained"] * (pipeline in self.undertrained)
        marks += [RANDOM_START] * (self.starts.get(pipeline) == RANDOM_START)
        if pipeline in self.adapted:
            marks.append(ADAPTED)
        return f"{pipeline} ({', '.join(marks)})" if marks else pipeline

    @property
    def starts(self) -> dict[str, str]:
        """The weights that pretrained networks and foundation models start from."""
        return {p.name: p.start for run, _ in self.runs for p in run.manifest.pipelines if p.start}

    @property
    def marks(self) -> dict[str, object]:
        """The columns that every table's data file has."""
        return {
            "split": self.split,
            "align": self.align or "none",
            "simulated": self.simulated,
            "failed_controls": " ".join(self.failed_controls),
            "trained_on": self.trained_on or self.code,
        }

    @cached_property
    def _means(self) -> pd.DataFrame:
        # Rounded, so that the order of the rows cannot decide a tie.
        return self.rows.groupby(["subject", "pipeline"])[self.metrics].mean().round(12)

    def by_subject(self, metric: str) -> pd.DataFrame:
        """Return subjects × pipelines, averaged over seeds, and NaN where unfinished."""
        table = self._means[metric].unstack() if len(self.rows) else pd.DataFrame()
        return table.reindex(index=self.subjects.index, columns=self.pipelines).astype(float)


@dataclass
class Comparison:
    """`metric` is the one that is tested, and `bases` gives each variant's base pipeline."""

    name: str
    datasets: list[Scores]
    metric: str
    reference: str
    planned_reference: bool  # whether the study named it before any result was known
    bases: dict[str, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    alphabetical_reference: bool = False  # nobody named one

    def __post_init__(self) -> None:
        if self.reference not in self.pipelines:
            raise InputError(
                f'--reference: there is no pipeline "{self.reference}". '
                f"{did_you_mean(self.reference, self.pipelines)}"
            )

    @property
    def pipelines(self) -> list[str]:
        return list(dict.fromkeys(name for scores in self.datasets for name in scores.pipelines))

    @property
    def records(self) -> list[PipelineRecord]:
        return list({p.name: p for run in self.runs for p in run.manifest.pipelines}.values())


def choose_metric(wanted: str | None, present: list[str], unequal: list[bool]) -> str:
    if wanted is not None and wanted not in present:
        raise InputError(f'--metric: there is no "{wanted}". {did_you_mean(wanted, present)}')
    return wanted or default_metric(unequal)
