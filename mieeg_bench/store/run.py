"""The tables of one study, made from its finished folds, and their export as files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import yaml
from pyarrow import parquet

from mieeg_bench.core.access import Access
from mieeg_bench.core.files import atomic, write_csv, write_text
from mieeg_bench.core.ledger import COPIES, Ledger, Say, to_stderr
from mieeg_bench.stats.metrics import METRICS, score_session
from mieeg_bench.store.damage import TABLES, DamagedFile, damaged_file
from mieeg_bench.store.folds import FoldStore
from mieeg_bench.store.migrations import (
    access_as_found,
    adopt_files,
    adopt_report,
    as_exported_then,
)
from mieeg_bench.store.records import (
    TRIAL_IDENTITY,
    ControlRecord,
    Entry,
    FoldRecord,
    Manifest,
)
from mieeg_bench.store.studies import StoredStudy

DATA_FILES = (
    *("results.csv", "predictions.parquet", "calibration.parquet", "controls.csv", "dropped.csv"),
    "versions.yml",
    "online.csv",
    "sweeps.csv",
)
EXPORTS = (*DATA_FILES, "study.yml", "requirements.txt", "rerun.txt")
_RERUN = """To run this study again, start in this folder, with a new Python environment:

    pip install -r requirements.txt MIEEG_BENCH
    mieeg-bench run study.yml --out ../again

MIEEG_BENCH is the path of its clone or wheel. It is not on PyPI, so do not install it by name.
With `--out .` the stored fits are kept. The run imports the study's code, so read that first.
If that code opens a file by a relative name, start the command in code/ instead.

No recordings are copied. Public ones are downloaded, or found with `--data-dir FOLDER`.
Give the new place of other recordings, and of weights, with `--moved OLD=NEW`.
"""
_DROPPED_COLUMNS = ["dataset", "subject", "session", "run", "onset", "label", "reason"]
_CONTROL_COLUMNS = ["control", "dataset", "subject", "accuracy", "n_trials"]
_TRIAL_COLUMNS = ["dataset", "subject", "session", "run", "trial", "pipeline", "seed", "fold"]
_RESULT_COLUMNS = [
    *("score", "time", "samples", "samples_test", "n_classes", "subject", "session", "channels"),
    *("n_sessions", "dataset", "pipeline", "evaluation", "split", "align", "seed"),
]


class Run:
    """A snapshot of the folds that belong to one of the folder's studies.

    With several evaluations, `results` and `predictions` cover them all, and the other tables are
    those of each run in `by_evaluation`.
    """

    def __init__(
        self,
        folder: FoldStore,
        study: StoredStudy,
        part: tuple[Manifest, list[ControlRecord]] | None = None,
    ) -> None:
        """`part` is one evaluation, or one point of a sweep, with its controls."""
        self.folder, self.study = folder, study
        self.manifest, self.controls = part or (study.manifest(), study.controls())
        self.finished: list[Entry] = []
        self.missing: list[Entry] = []
        for entry in self.manifest.own_entries:
            (self.finished if folder.has_fold(entry.key) else self.missing).append(entry)
        for fold in (folder.fold_path(entry.key) for entry in self.finished):
            if damaged := damaged_file(fold, TABLES):
                raise DamagedFile(damaged, " Or delete its folder, to see the other fits.")

    @property
    def is_current(self) -> bool:
        """Whether this is the study that was last started in the folder."""
        return self.study == self.folder.studies.current

    @cached_property
    def by_evaluation(self) -> list["Run"]:
        """A run for each evaluation, in the study's order."""
        runs = []
        for number, manifest in enumerate(self.manifest.evaluations):
            name = manifest.study.evaluation.name
            controls = [control for control in self.controls if control.evaluation == name]
            runs.append(Run(self.folder, replace(self.study, part=number), (manifest, controls)))
        return runs or [self]

    @cached_property
    def records(self) -> dict[str, FoldRecord]:
        """The record of each finished fold, by its key."""
        return {entry.key: self.folder.read_record(entry.key) for entry in self.finished}

    @cached_property
    def test_access(self) -> dict[tuple[str, str], Access | None]:
        """Each pipeline's test access, by dataset and name. Older runs may not know it."""
        fits, is_online = defaultdict(list), self.manifest.study.online is not None
        for entry in self.finished:
            fits[entry.dataset, entry.pipeline].append(self.records[entry.key])
        return {
            (dataset.code, pipeline.name): access_as_found(
                pipeline, fits[dataset.code, pipeline.name], is_online
            )
            for dataset in self.manifest.datasets
            for pipeline in self.manifest.pipelines
        }

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """One row per test trial, pipeline and seed."""
        if self.manifest.evaluations:
            return self._data_file("predictions.parquet")
        return self._trials("predictions.parquet", _TRIAL_COLUMNS)

    @cached_property
    def calibrated(self) -> pd.DataFrame:
        """In a study with `calibration`, one row per later trial, pipeline, seed and `n`."""
        return self._trials("calibration.parquet", [*_TRIAL_COLUMNS, "n"])

    @cached_property
    def online(self) -> pd.DataFrame:
        """In a study with `online`, one row per pipeline, seed and subject."""
        from mieeg_bench.stats.online import online_scores  # and with it scikit-learn

        assert self.manifest.study.online is not None
        return online_scores(
            self.predictions, self.manifest.datasets, self.manifest.study.online.step
        )

    @cached_property
    def sweeps(self) -> pd.DataFrame:
        """The `results` of each point, on the test trials that all points of its setting have."""
        frames = []
        for setting in dict.fromkeys(point.setting for point in self.manifest.points):
            points = [point for point in self.manifest.points if point.setting == setting]
            runs = [Run(self.folder, self.study, (p.manifest, p.controls)) for p in points]
            for point, run, is_shared in zip(points, runs, _shared_trials(runs), strict=True):
                lost = run.predictions.reindex(columns=TRIAL_IDENTITY)[~is_shared].drop_duplicates()
                run.predictions = run.predictions[is_shared]
                results = run.results[run.results["pipeline"].isin(point.pipelines)]
                n_lost = results["dataset"].map(Counter(lost["dataset"]))
                named = {"setting": setting, "value": point.value, "draw": point.draw}
                frames.append(results.assign(**named, n_unshared=n_lost))
        return _joined(frames)

    def _trials(self, file: str, first_columns: list[str]) -> pd.DataFrame:
        by_dataset = (
            [entry for entry in self.finished if entry.dataset == dataset.code]
            for dataset in self.manifest.datasets
        )
        frames = [self._join_folds(entries, file) for entries in by_dataset if entries]
        if not frames:
            return pd.DataFrame(columns=[*first_columns, "label", "predicted"])
        table = _joined(frames)
        return table[[*first_columns, *table.columns.drop(first_columns)]]

    def _join_folds(self, entries: list[Entry], file: str) -> pd.DataFrame:
        """Join the folds' files in Arrow, since pandas needs milliseconds for each."""
        paths = (self.folder.fold_path(entry.key) / file for entry in entries)
        tables = [parquet.ParquetFile(path).read(use_threads=False) for path in paths]
        fits = pd.DataFrame([entry.model_dump(exclude={"key"}) for entry in entries])
        fits = fits.loc[fits.index.repeat([len(table) for table in tables])]
        joined = pyarrow.concat_tables(tables, promote_options="permissive").to_pandas()
        return joined.join(fits.reset_index(drop=True))

    @cached_property
    def results(self) -> pd.DataFrame:
        """One row per pipeline, seed, tested subject and session whose folds are all finished."""
        if self.manifest.evaluations:
            return self._data_file("results.csv")
        datasets = {dataset.code: dataset for dataset in self.manifest.datasets}
        records = {(e.dataset, e.pipeline, e.seed, e.fold): e.key for e in self.finished}
        planned = {
            (dataset.code, str(tested.subject), tested.session): set(tested.folds)
            for dataset in self.manifest.datasets
            for tested in dataset.tested
        }
        evaluation = self.manifest.study.evaluation
        alignments = {pipeline.name: pipeline.align for pipeline in self.manifest.pipelines}
        names = ["dataset", "pipeline", "seed", "subject", "session"]
        rows: list[dict[str, Any]] = []
        # Only the scored columns are cut into sessions, since pandas charges for each.
        scored = self.predictions.filter(regex="^(fold|label|predicted|p_.*)$")
        scored = scored.astype({"label": object, "predicted": object})
        fold_numbers, labels = scored["fold"].to_numpy(), scored["label"].to_numpy()
        sessions = self.predictions.groupby(names, sort=False).indices
        for key, trials in sorted(sessions.items(), key=lambda session: session[1][0]):
            row = dict(zip(names, key, strict=True))
            dataset, align = datasets[row["dataset"]], alignments[row["pipeline"]]
            folds = set(fold_numbers[trials])
            if folds != planned[dataset.code, str(row["subject"]), row["session"]]:
                continue
            fits = [self.records[records[*key[:3], fold]] for fold in sorted(folds)]
            scores = score_session(scored.take(trials), dataset.classes)
            samples = fits[-1].n_train
            if evaluation.splits_sessions:  # MOABB counts the whole session then
                samples += (fold_numbers[trials] == max(folds)).sum()
            rows.append(
                row
                | scores
                | {
                    "score": scores["accuracy"],
                    "time": sum(fit.fit_seconds for fit in fits) / len(fits),
                    "samples": samples,
                    "samples_test": len(trials) // len(fits),
                    "n_classes": len(set(labels[trials])),
                    "channels": len(dataset.channels),
                    "n_sessions": dataset.n_sessions,
                    "evaluation": evaluation.name,
                    "split": dataset.split,
                    "align": align or "none",
                    "test_access": self.test_access[key[:2]],
                    "trained_on": " + ".join(dataset.trained_on),
                }
            )
        columns = [*_RESULT_COLUMNS, *METRICS]
        if any(self.test_access.values()):  # the files of the earliest releases stay as they were
            columns.append("test_access")
        if any(dataset.trained_on for dataset in datasets.values()):
            columns.append("trained_on")
        return pd.DataFrame(rows, columns=columns)

    @property
    def note_on_copies(self) -> str:
        """Which of the user's files the folder holds, and which others a rerun needs."""
        lacking = set(self.manifest.not_copied)
        for record in self.records.values():
            if record.files_read:
                lacking.update(name for name, sha in record.files_read.checksums.items() if sha)
        lists = {
            f"Copied into the run's {COPIES}/": self.manifest.copies,
            "Not copied, though a rerun needs it": lacking,
        }
        return "\n".join(f"{k}: {'; '.join(sorted(names))}" for k, names in lists.items() if names)

    def export(self, say: Say = to_stderr) -> None:
        """Make this study's data files those of the folder."""
        folder = self.folder
        adopt_exports(folder)
        adopt_report(folder.path / "report", say)
        with Ledger(folder.path, "results", say).writing() as draft:
            self.write_files(draft)
            if folder.studies.shows_other_than(self.study):
                Ledger(folder.path / "report" / "explain", "explain").clear()
        if self.is_current:
            folder.studies.forget_exported()

    def write_files(self, folder: Path) -> None:
        """Write the data files into any folder, with no regard to what it holds."""
        manifest = self.manifest
        for name, content in (
            ("study.yml", self.study.as_written()),
            ("versions.yml", manifest.versions),
        ):
            text = yaml.safe_dump(
                content, sort_keys=False, allow_unicode=True, default_flow_style=None
            )
            write_text(folder / name, text)
        if manifest.requirements:
            write_text(folder / "requirements.txt", manifest.requirements)
            write_text(folder / "rerun.txt", f"{_RERUN}\n{self.note_on_copies}\n")
        for name, text in manifest.copies.items():
            with atomic(folder / COPIES / name) as copy:
                copy.write_bytes(text.encode("latin-1"))
        for name in dict.fromkeys(name for run in self.by_evaluation for name in run._tables):
            table = as_exported_then(manifest, name, self._data_file(name))
            if name.endswith(".csv"):
                write_csv(folder / name, table)
            else:
                table.to_parquet(folder / name, index=False)

    @property
    def _tables(self) -> dict[str, Callable[[], pd.DataFrame]]:
        """What makes the table of each data file that a study of one evaluation has."""
        manifest = self.manifest
        controls = (dict(control) | row for control in self.controls for row in control.subjects)
        dropped = (row | {"dataset": d.code} for d in manifest.datasets for row in d.dropped)
        tables = {
            "controls.csv": lambda: pd.DataFrame(controls, columns=_CONTROL_COLUMNS),
            "dropped.csv": lambda: pd.DataFrame(dropped, columns=_DROPPED_COLUMNS),
            "results.csv": lambda: self.results,
            "predictions.parquet": lambda: self.predictions,
        }
        if manifest.study.online:
            tables["online.csv"] = lambda: self.online
        if manifest.points:
            tables["sweeps.csv"] = lambda: self.sweeps
        if manifest.study.calibration:
            tables["calibration.parquet"] = lambda: self.calibrated
        return tables

    def _data_file(self, name: str) -> pd.DataFrame:
        """Return a data file's table, with the rows of each evaluation that has it."""
        return _joined([
            run._tables[name]().assign(evaluation=run.manifest.study.evaluation.name)
            for run in self.by_evaluation
            if name in run._tables
        ])  # fmt: skip


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    if table["subject"].dtype == object:  # one dataset numbers its subjects, another names them
        table["subject"] = table["subject"].astype(str)
    return table


def adopt_exports(folder: FoldStore) -> None:
    """Enter into the ledger those data files that it lacks and that say what the store says."""

    def write(scratch: Path) -> None:
        Run(folder, folder.studies.exported()).write_files(scratch)

    with suppress(DamagedFile):
        adopt_files(Ledger(folder.path, "results"), EXPORTS, write)


def _shared_trials(runs: list[Run]) -> Iterator[np.ndarray]:
    """Mark each run's predictions of the trials that no other run drops.

    A run that lacks a fold of a dataset cannot tell which trials it drops, and has no say there.
    """
    tested = [pd.MultiIndex.from_frame(r.predictions.reindex(columns=TRIAL_IDENTITY)) for r in runs]
    whole = []
    for run in runs:
        lacking = {(e.dataset, e.fold) for e in run.missing}
        lacking -= {(e.dataset, e.fold) for e in run.finished}
        whole.append(
            {dataset.code for dataset in run.manifest.datasets} - {code for code, _ in lacking}
        )
    for index in tested:
        datasets, pairs = index.get_level_values("dataset"), zip(tested, whole, strict=True)
        yield np.all([index.isin(other) | ~datasets.isin(codes) for other, codes in pairs], axis=0)
