"""The scores in MOABB's results frame, or in its CSV file as a spreadsheet may have saved it."""

import io
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from mieeg_bench.core.access import ACCESSES, Access
from mieeg_bench.core.schema import natural_key
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import evaluation_named, split_named
from mieeg_bench.report.scores import Comparison, Scores, known_access, whole_subjects
from mieeg_bench.stats.chance import default_metric, too_unequal
from mieeg_bench.stats.metrics import (
    BALANCED_ACCURACY,
    EVEN_SHARE,
    LARGEST_CLASS,
    METRICS,
    Metric,
    metric_named,
    metric_of_score,
)
from mieeg_bench.stats.verdicts import verdicts_of_scores

MAX_BYTES = 50_000_000
MAX_PIPELINES = 60
_OUR_METRICS = {"accuracy", "balanced_accuracy", "kappa", "f1", "roc_auc"}  # in each results.csv
_NEEDED = ("score", "subject", "dataset", "pipeline")
_IDENTITY = ["dataset", "pipeline", "evaluation", "subject", "session", "seed"]
_SAME_TRIALS = {"ImageryTrials", "RegionMVMD", "PhaseLocking"}


def from_file(path: Path, metric: str | None, reference: str | None) -> Comparison:
    """Read a CSV file for `from_frame`."""
    try:
        comparison = from_frame(_read(path), metric, reference)
    except UnicodeDecodeError:
        raise InputError(f'{path}: it is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    comparison.name = path.stem
    return comparison


def _read(path: Path) -> pd.DataFrame:
    """Return the cells as text, indexed by line."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB.")
    lines = path.read_text("utf-8-sig").split("\n")
    for number, line in enumerate(lines[:50]):
        separator = max(",;\t|", key=line.count)
        if {"subject", "pipeline"} <= {c.strip(' "\xa0').lower() for c in line.split(separator)}:
            text = io.StringIO("\n".join(lines[number:]))
            cells = pd.read_csv(
                text, sep=separator, header=None, dtype=str, keep_default_na=False,
                skipinitialspace=True, skip_blank_lines=False,
            )  # fmt: skip
            return cells[1:].set_axis(cells.iloc[0], axis=1).set_axis(cells.index[1:] + number + 1)
    raise InputError(f"no line names the columns {', '.join(_NEEDED)}. Give MOABB's results.")


def from_frame(frame: pd.DataFrame, metric: str | None, reference: str | None) -> Comparison:
    """Compare the pipelines of MOABB's results, whose `score` is the `metric`, or of our own."""
    table = _tidy(frame)
    if _OUR_METRICS.issubset(table):
        metrics = {name: METRICS[name] for name in METRICS if name in table}
        values = pd.DataFrame({name: _scores(table[name], metrics[name]) for name in metrics})
        unequal = _with_unequal_classes(table, values)
        chosen = metric_named(metric or default_metric([bool(unequal)]), metrics)
    else:
        _check_one_metric(table, metric)
        chosen, unequal = metric_of_score((metric or "").strip() or "score"), set()
        values = _scores(table["score"], chosen).to_frame(chosen.name)
    if values[chosen.name].isna().all():
        raise InputError(f"it holds no {chosen.name}.")
    _check_one_protocol(table)
    table = _without_repeats(table, values[chosen.name])
    pipelines = sorted(table["pipeline"].unique())
    if len(pipelines) > MAX_PIPELINES:
        raise InputError(f"it holds {len(pipelines)} pipelines, and the limit is {MAX_PIPELINES}.")
    datasets = [
        _dataset(code, rows, values, chosen, code in unequal)
        for code, of_dataset in table.groupby("dataset", sort=False)
        for _, rows in of_dataset.groupby("evaluation", sort=False)
    ]
    # Not the first row's: a sheet that is sorted by score would make its winner the reference.
    first = min(pipelines, key=str.casefold)
    return Comparison(
        "results", datasets, chosen, reference or first, False, alphabetical_reference=not reference
    )


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    table = frame.rename(columns=lambda name: str(name).strip().lower())
    table = table.astype(object).map(
        lambda cell: "" if pd.isna(cell) is True else " ".join(normalize("NFC", str(cell)).split())
    )
    for name in (*_NEEDED, "session", "seed"):
        n = list(table).count(name)
        if n > 1 or (n == 0 and name in _NEEDED):
            raise InputError(f'it needs one column "{name}", and has {n}.')
    table = table.loc[:, ~table.columns.duplicated()]
    table = table[(table[list(_NEEDED)] != "").any(axis=1) & (table["score"] != "score")]
    if not table.index.is_unique:
        table = table.reset_index(drop=True)
    names_evaluations = "evaluation" in table and (table["evaluation"] != "").any()
    for name in (*_NEEDED[1:], "evaluation") if names_evaluations else _NEEDED[1:]:
        empty = table[name] == ""
        if empty.any():
            raise InputError(f"row {empty.idxmax()} has no {name}. Fill it in, or delete the row.")
    for name in _IDENTITY:
        # The apostrophe guards against formulas. A spreadsheet turns 01 into 1, and 1 into 1.0.
        text = table.get(name, pd.Series("", table.index)).astype(str)
        table[name] = text.str.replace(r"^'(?=[=+\-@])", "", regex=True)
    for name in _IDENTITY[3:]:
        table[name] = table[name].str.replace(r"^0*(\d+)([.,]0+)?$", r"\1", regex=True)
    if "align" in table:  # rows from a file without the column
        table["align"] = table["align"].replace("", "none")
    return table


def _numbers(cells: pd.Series) -> pd.Series:
    text = cells.astype(str).str.replace(",", ".").str.replace("−", "-")
    return pd.to_numeric(text.str.rstrip("% \xa0"), errors="coerce").astype(float)


def _counts(cells: pd.Series) -> pd.Series:
    """Read 1,440 and 1.440 as thousands. A count that is not positive is unknown."""
    grouped = cells.str.fullmatch(r"[1-9]\d{0,2}\D(?!000$)\d{3}([.,]0+)?")
    plain = cells.mask(grouped, cells.str.replace(r"^(\d+)\D(\d{3}).*", r"\1\2", regex=True))
    return _numbers(plain).where(lambda counts: counts > 0)


def _scores(cells: pd.Series, metric: Metric) -> pd.Series:
    """Return fractions. An empty cell is a gap."""
    values, empty = _numbers(cells), cells.str.lower().isin(["", "nan", "na", "n/a", "#n/a"])
    all_percent = metric.percent and (values.dropna() > 1).all()
    values = values.mask(cells.str.endswith("%") | all_percent, values / 100)
    wrong = ~empty & ~values.between(*metric.bounds)
    if wrong.any():
        raise InputError(
            f'row {wrong.idxmax()} has the {metric.name} "{cells[wrong.idxmax()]}". '
            "Give fractions up to 1, or percentages throughout."
        )
    return values


def _with_unequal_classes(table: pd.DataFrame, values: pd.DataFrame) -> set[str]:
    """Return the datasets whose accuracy lies too far from balanced accuracy for equal classes."""
    gaps = (values["accuracy"] - values["balanced_accuracy"]).abs()
    sessions = gaps.groupby([table[name] for name in ("dataset", "subject", "session")]).max()
    subjects = sessions.groupby(["dataset", "subject"]).mean()
    return {code for code, of_subjects in subjects.groupby("dataset") if too_unequal(of_subjects)}


def _check_one_metric(table: pd.DataFrame, metric: str | None) -> None:
    stated = METRICS.keys() & set(table.get("metric", ())) - {metric}
    if metric and stated:
        raise InputError(f"its column `metric` says {min(stated)}, and `--metric` {metric}.")
    if metric is None and "n_classes" in table:
        most = _numbers(table["n_classes"]).groupby(table["dataset"]).max()
        if (most == 2).any() and (most > 2).any():
            raise InputError(
                "it mixes datasets of two classes, which MOABB scores by ROC AUC, with others, "
                "which it scores by accuracy. Report them apart, or name their one `--metric`."
            )


def _check_one_protocol(table: pd.DataFrame) -> None:
    found = {name: set(table.get(name, ())) for name in ("paradigm", "metric")}
    if found["paradigm"] <= _SAME_TRIALS:
        del found["paradigm"]
    if "split" in table:
        splits = table.groupby(["dataset", "evaluation"])["split"].unique()
        found["split"] = max(map(set, splits), key=len)
    if "align" in table:
        found["align"] = max(map(set, table.groupby("pipeline")["align"].unique()), key=len)
    for name, values in found.items():
        if len(values) > 1:
            raise InputError(
                f"its rows differ in {name} ({', '.join(sorted(values))}), and cannot be pooled. "
                f"Save the rows of each {name} as a file of their own."
            )


def _without_repeats(table: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Drop the rows that MOABB returns twice, and refuse two scores for one test."""
    distinct = table[~table[_IDENTITY].assign(score=values).duplicated()]
    twice = distinct.duplicated(_IDENTITY)
    if twice.any():
        row = distinct.loc[twice.idxmax()]
        raise InputError(
            f"row {twice.idxmax()} gives {row['pipeline']} a second score for subject "
            f"{row['subject']}, so the rows are of several evaluations or settings. Keep one, "
            "or tell them apart in a column `evaluation`."
        )
    return distinct


def _dataset(
    code: str, table: pd.DataFrame, values: pd.DataFrame, metric: Metric, unequal: bool
) -> Scores:
    """A subject counts for a pipeline that has all its sessions, with each of its own seeds."""
    n_sessions = table.groupby("subject")["session"].nunique()
    n_seeds = table.groupby("pipeline")["seed"].nunique()
    n_planned = {(p, s): a * b for p, a in n_seeds.items() for s, b in n_sessions.items()}
    sessions = table[["pipeline", "subject", "seed"]].join(values).dropna(subset=metric.name)
    evaluation, split = (table.iloc[0].get(name, "") for name in ("evaluation", "split"))
    pipelines = dict(list(table.groupby("pipeline", sort=False)))
    methods = {name: rows.iloc[0].get("align", "none") for name, rows in pipelines.items()}
    protocol = "Scores as given in a results table."
    if evaluation:
        protocol += f" {evaluation} evaluation."
    if split:
        protocol += f" Split: {split}."
    subjects = _subjects(table, evaluation, split)
    metrics = [*map(metric_of_score, values)]
    # A table does not count each class, so it cannot tell the largest one's share.
    by_classes = {EVEN_SHARE: subjects["even_share"], LARGEST_CLASS: np.nan}
    chance = {m.name: by_classes.get(m.chance, m.chance) for m in metrics}  # type: ignore[arg-type]
    scores = Scores(
        code=code,
        rows=whole_subjects(sessions, n_planned),
        metrics=metrics,
        pipelines=list(pipelines),
        subjects=subjects,
        metric=metric,
        chance=pd.DataFrame(chance, subjects.index, dtype=float),
        unequal=unequal,
        evaluation=evaluation,
        split=split,
        alignments={name: None if method == "none" else method for name, method in methods.items()},
        test_access={name: _test_access(rows) for name, rows in pipelines.items()},
        protocol=protocol,
        simulated=code.startswith(("Simulated", "FakeDataset")),
    )
    judged = BALANCED_ACCURACY if BALANCED_ACCURACY in metrics else metric
    lowest = (
        subjects["even_share"] if judged.chance == LARGEST_CLASS else scores.chance[judged.name]
    )
    scores.verdicts = verdicts_of_scores(
        scores.by_subject(judged.name), lowest, subjects["n_trials"]
    )
    return scores


def _test_access(rows: pd.DataFrame) -> Access | None:
    stated = rows.get("test_access", pd.Series("", rows.index)).str.lower()
    wrong = ~stated.isin([*ACCESSES, ""])
    if wrong.any():
        raise InputError(
            f'row {wrong.idxmax()} has the test_access "{stated[wrong.idxmax()]}". '
            f"Write one of {', '.join(ACCESSES)}, or leave it empty."
        )
    return known_access(stated)


def _subjects(table: pd.DataFrame, evaluation: str, split: str) -> pd.DataFrame:
    """Within sessions MOABB counts the tested trials in `samples`, and else in `samples_test`."""
    sessions = table.drop_duplicates(["subject", "session"]).set_index("subject")
    column = evaluation_named(evaluation).tested_trials_column
    known = column and column in table and not split_named(split).is_chronological
    unknown = pd.Series(np.nan, sessions.index)
    trials = _counts(sessions[column]) if known else unknown
    classes = _counts(sessions["n_classes"]) if "n_classes" in table else unknown
    found = pd.DataFrame(
        {
            "n_trials": trials.groupby(level=0).sum(min_count=1),
            "even_share": (1 / classes).groupby(level=0).mean(),
        }
    )
    return found.loc[sorted(found.index, key=natural_key)]
