"""What a report is made from, wherever it came from."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.store import DatasetRecord, Run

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
    the subjects that a pipeline finished. `subjects` has each one's `n_trials` and `chance`.
    """

    code: str
    rows: pd.DataFrame
    metrics: list[str]
    pipelines: list[str]
    subjects: pd.DataFrame
    evaluation: str = ""
    split: str = ""
    align: str = ""
    protocol: str = ""
    simulated: bool = False
    eye_movement: bool = False
    n_folds: dict[str, int] = field(default_factory=dict)
    missing_folds: dict[str, int] = field(default_factory=dict)
    runs: list[tuple[Run, DatasetRecord]] = field(default_factory=list)

    @property
    def title(self) -> str:
        """Every table, figure and finding names its dataset by this."""
        marks = ["simulated"] * self.simulated + [f"{self.align} alignment"] * bool(self.align)
        return f"{self.code} ({', '.join(marks)})" if marks else self.code

    @property
    def marks(self) -> dict[str, object]:
        """The columns that every table's data file has."""
        return {"split": self.split, "align": self.align or "none", "simulated": self.simulated}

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


def choose_metric(wanted: str | None, present: list[str]) -> str:
    if wanted is not None and wanted not in present:
        raise InputError(f'--metric: there is no "{wanted}". {did_you_mean(wanted, present)}')
    return wanted or present[0]
