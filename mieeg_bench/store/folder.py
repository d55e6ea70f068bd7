"""Reading and writing a run folder."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import yaml
from filelock import FileLock, Timeout
from pyarrow import parquet

from mieeg_bench.core.files import PARTIAL, atomic, read_sealed, remove, write_csv, write_text
from mieeg_bench.core.ledger import Ledger, Say, to_stderr
from mieeg_bench.core.shell import command_line
from mieeg_bench.errors import InputError
from mieeg_bench.stats.metrics import METRICS, score_session
from mieeg_bench.store.access import Access, over_fits, with_alignment
from mieeg_bench.store.adoption import adopt_report
from mieeg_bench.store.damage import TABLES, DamagedFile, damaged_file, write_checksums
from mieeg_bench.store.records import (
    TRIAL_IDENTITY,
    ControlRecord,
    Entry,
    FoldRecord,
    Manifest,
    SweepPoint,
)
from mieeg_bench.store.studies import StoredStudy, Studies

_DATA_FILES = (
    *("results.csv", "predictions.parquet", "calibration.parquet", "controls.csv", "dropped.csv"),
    "versions.yml",
    "online.csv",
    "sweeps.csv",
)
_EXPORTS = (*_DATA_FILES, "study.yml")
_TAKEN = (*_DATA_FILES, "store/controls.json", "store/stamp.json", "store/failures.log")
_DROPPED_COLUMNS = ["dataset", "subject", "session", "run", "onset", "label", "reason"]
_CONTROL_COLUMNS = ["control", "dataset", "subject", "accuracy", "n_trials"]
_TRIAL_COLUMNS = ["dataset", "subject", "session", "run", "trial", "pipeline", "seed", "fold"]
_RESULT_COLUMNS = [
    *("score", "time", "samples", "samples_test", "n_classes", "subject", "session", "channels"),
    *("n_sessions", "dataset", "pipeline", "evaluation", "split", "align", "seed"),
]


class RunFolder:
    """The files of a run. A fold's folder appears whole or not at all, and never changes."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._store = self.path / "store"
        self.studies = Studies(self._store)
        self._stamp = self._store / "stamp.json"
        self.failure_log = self._store / "failures.log"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for one writer, creating it if need be."""
        self.check_writable()
        self._store.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._store / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"{self.path} is in use by another run. Wait for it, or choose another folder."
            ) from None
        with lock:
            for parent in (self.path, self._store, *filter(Path.is_dir, self._store.iterdir())):
                for leftover in parent.glob(f"{PARTIAL}*"):
                    remove(leftover)
            for leftover in list(self.path.glob(f"report/**/{PARTIAL}*")):
                remove(leftover)
            for checkpoint in self._store.glob("checkpoints/*"):
                if self.has_fold(checkpoint.stem):
                    remove(checkpoint)
            yield

    def holds_run(self) -> bool:
        return self.studies.current.manifest_path.exists()

    def check_writable(self) -> None:
        """Refuse a folder of a later release, and one that holds something else's results."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder for the run.")
        if (self._store / "folds").is_dir() or (self._store / "lock").exists():
            self.last_manifest()
        elif self.holds_run():
            self.manifest()
        elif taken := [name for name in _TAKEN if (self.path / name).exists()]:
            raise InputError(
                f"{self.path} is no run folder, and a run would replace its {taken[0]}. "
                "Choose another folder."
            )

    def manifest(self) -> Manifest:
        """Return the study that was last started here."""
        if not self.holds_run():
            raise InputError(f"{self.path} holds no run. Name the --out folder of a run.")
        return self.studies.current.manifest()

    def last_manifest(self) -> Manifest | None:
        with suppress(DamagedFile):
            return self.manifest() if self.holds_run() else None
        return None

    def save_manifest(self, manifest: Manifest) -> None:
        """Start a study. The exported results stay until its own replace them."""
        remove(self._stamp)
        if (last := self.last_manifest()) == manifest:
            return
        if last is not None:
            with suppress(DamagedFile):
                self._adopt_exports()
            self.studies.retire_current(has_results=(self.path / "results.csv").exists())
        self.studies.note_refits(manifest.refits)
        write_text(self.studies.current.manifest_path, manifest.model_dump_json())

    def save_controls(self, controls: list[ControlRecord]) -> None:
        self.studies.current.save_controls(controls)

    def outputs(self) -> list[Path]:
        """Return the files that a complete run has made, or has not made for want of a setting."""
        current = self.studies.current
        folds = map(self.fold_path, {entry.key for entry in self.manifest().all_entries})
        return [
            *(current.manifest_path, current.controls_path),
            *(self.path / name for name in _EXPORTS),
            *self.path.glob("*.new*.*"),
            *(self.path / "report").rglob("*.*"),
            *(file for fold in folds for file in fold.glob("*")),
        ]

    def is_behind(self) -> bool:
        """Tell whether a file could not be replaced because it was open."""
        ledgers = Ledger(self.path, "results"), Ledger(self.path / "report", "report")
        return any(ledger.is_behind() for ledger in ledgers)

    def damaged(self, keys: Collection[str]) -> list[Path]:
        """Return the damaged files among the study's records and those of these fits."""
        found = self.studies.current.damaged()
        for key in sorted(keys):
            if self.has_fold(key):
                found += filter(None, [damaged_file(self.fold_path(key))])
        saved = (path for path in self._store.glob("checkpoints/*") if path.stem in keys)
        return found + [path for path in saved if read_sealed(path) is None]

    def discard(self, damaged: Path) -> None:
        """Delete a damaged file, and with it the fold that it belongs to."""
        if damaged.parent.parent == self._store / "folds":  # at once, so that no half stays
            damaged = damaged.parent.rename(self._store / f"{PARTIAL}{damaged.parent.name}")
        remove(damaged)

    def read_stamp(self) -> bytes:
        return self._stamp.read_bytes() if self._stamp.exists() else b""

    def write_stamp(self, text: str) -> None:
        write_text(self._stamp, text)

    def checkpoint_path(self, key: str, suffix: str = ".pt") -> Path:
        return self._store / "checkpoints" / f"{key}{suffix}"

    def fold_path(self, key: str) -> Path:
        return self._store / "folds" / key

    def has_fold(self, key: str) -> bool:
        return self.fold_path(key).is_dir()

    @contextmanager
    def new_fold(self, key: str) -> Iterator[Path]:
        """Yield a folder for a fold's files. It counts as finished when the block ends."""
        with atomic(self.fold_path(key)) as partial:
            partial.mkdir()
            yield partial
            write_checksums(partial)

    @staticmethod
    def write_outcome(
        fold: Path,
        record: FoldRecord,
        predictions: pd.DataFrame,
        calibrated: pd.DataFrame | None = None,
    ) -> None:
        if calibrated is not None:
            calibrated.to_parquet(fold / "calibration.parquet", index=False)
        (fold / "record.json").write_text(record.model_dump_json(), encoding="utf-8")
        predictions.to_parquet(fold / "predictions.parquet", index=False)

    @staticmethod
    def read_predictions(fold: Path) -> pd.DataFrame:
        return pd.read_parquet(fold / "predictions.parquet")

    def read_record(self, key: str) -> FoldRecord:
        return FoldRecord.model_validate_json((self.fold_path(key) / "record.json").read_bytes())

    def read(self, study: int | None = None) -> "Run":
        """Return the study with this number, or else the one whose results stand."""
        self.manifest()
        studies = self.studies
        return Run(self, studies.standing(self.has_fold) if study is None else studies.get(study))

    def unfinished_note(self) -> str:
        command = command_line("mieeg-bench", "report", self.path, "--study")
        return (
            f"The last study in {self.path} is unfinished, so the earlier results stand. "
            f"To see what it has so far: {command} {len(self.studies.all())}"
        )

    def _adopt_exports(self) -> None:
        """Enter into the ledger those data files that it lacks and that say what the store says."""
        ledger = Ledger(self.path, "results")
        if unknown := [name for name in _EXPORTS if not ledger.may_write(name)]:
            with TemporaryDirectory() as scratch:
                Run(self, self.studies.exported()).write_files(Path(scratch))
                same = [name for name in unknown if _same(self.path / name, Path(scratch, name))]
            ledger.record({name: self.path / name for name in same})


def _same(one: Path, other: Path) -> bool:
    """Compare content. Parquet files name their writer's version, and line ends vary."""
    with suppress(OSError, ValueError, pyarrow.ArrowException):
        if one.suffix == ".parquet":
            return pd.read_parquet(one).astype(object).equals(pd.read_parquet(other).astype(object))
        return one.read_text("utf-8") == other.read_text("utf-8")
    return False


class Run:
    """A snapshot of the folds that belong to one of the folder's studies."""

    def __init__(
        self, folder: RunFolder, study: StoredStudy, point: SweepPoint | None = None
    ) -> None:
        self.folder, self.study = folder, study
        self.manifest = point.manifest if point else study.manifest()
        self.controls = point.controls if point else study.controls()
        self.finished: list[Entry] = []
        self.missing: list[Entry] = []
        for entry in self.manifest.entries:
            (self.finished if folder.has_fold(entry.key) else self.missing).append(entry)
        for fold in (folder.fold_path(entry.key) for entry in self.finished):
            if damaged := damaged_file(fold, TABLES):
                raise DamagedFile(damaged, " Or delete its folder, to see the other fits.")

    @property
    def is_current(self) -> bool:
        return self.study == self.folder.studies.current

    @cached_property
    def records(self) -> dict[str, FoldRecord]:
        """The record of each finished fold, by its key."""
        return {entry.key: self.folder.read_record(entry.key) for entry in self.finished}

    @cached_property
    def probed(self) -> dict[tuple[str, str], Access | None]:
        """By dataset and pipeline, what its finished fits were found to use of the test trials."""
        found = defaultdict(list)
        for entry in self.finished:
            found[entry.dataset, entry.pipeline].append(self.records[entry.key].test_access)
        return {pair: over_fits(kinds) for pair, kinds in found.items()}

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """One row per test trial, pipeline and seed."""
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
            runs = [Run(self.folder, self.study, point) for point in points]
            for point, run, is_shared in zip(points, runs, _shared_trials(runs), strict=True):
                lost = run.predictions.reindex(columns=TRIAL_IDENTITY)[~is_shared].drop_duplicates()
                run.predictions = run.predictions[is_shared]
                results = run.results[run.results["pipeline"].isin(point.pipelines)]
                n_lost = results["dataset"].map(Counter(lost["dataset"]))
                named = {"setting": setting, "value": point.value, "draw": point.draw}
                frames.append(results.assign(**named, n_unshared=n_lost))
        return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)

    def _trials(self, file: str, first_columns: list[str]) -> pd.DataFrame:
        frames = [
            self._join_folds(entries, file)
            for dataset in self.manifest.datasets
            if (entries := [entry for entry in self.finished if entry.dataset == dataset.code])
        ]
        if not frames:
            return pd.DataFrame(columns=[*first_columns, "label", "predicted"])
        table = pd.concat(frames, ignore_index=True)
        if table["subject"].dtype == object:  # one dataset numbers its subjects, another names them
            table["subject"] = table["subject"].astype(str)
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
        datasets = {dataset.code: dataset for dataset in self.manifest.datasets}
        records = {(e.dataset, e.pipeline, e.seed, e.fold): e.key for e in self.finished}
        planned = {
            (dataset.code, str(tested.subject), tested.session): set(tested.folds)
            for dataset in self.manifest.datasets
            for tested in dataset.tested
        }
        evaluation, align = self.manifest.study.evaluation.name, self.manifest.study.trials.align
        names = ["dataset", "pipeline", "seed", "subject", "session"]
        rows: list[dict[str, Any]] = []
        # Only the scored columns are cut into sessions, since pandas charges for each.
        scored = self.predictions.filter(regex="^(fold|label|predicted|p_.*)$")
        scored = scored.astype({"label": object, "predicted": object})
        fold_numbers, labels = scored["fold"].to_numpy(), scored["label"].to_numpy()
        sessions = self.predictions.groupby(names, sort=False).indices
        for key, own in sorted(sessions.items(), key=lambda session: session[1][0]):
            row = dict(zip(names, key, strict=True))
            dataset = datasets[row["dataset"]]
            folds = set(fold_numbers[own])
            if folds != planned[dataset.code, str(row["subject"]), row["session"]]:
                continue
            fits = [self.records[records[*key[:3], fold]] for fold in sorted(folds)]
            scores = score_session(scored.take(own), dataset.classes)
            within = evaluation == "WithinSession"
            rows.append(
                row
                | scores
                | {
                    "score": scores["accuracy"],
                    "time": sum(fit.fit_seconds for fit in fits) / len(fits),
                    "samples": fits[-1].n_train + within * (fold_numbers[own] == max(folds)).sum(),
                    "samples_test": len(own) // len(fits),
                    "n_classes": len(set(labels[own])),
                    "channels": len(dataset.channels),
                    "n_sessions": dataset.n_sessions,
                    "evaluation": evaluation,
                    "split": dataset.split,
                    "align": align or "none",
                    "test_access": with_alignment(self.probed[key[:2]], align),
                    "trained_on": " + ".join(dataset.trained_on),
                }
            )
        columns = [*_RESULT_COLUMNS, *METRICS]
        if any(self.probed.values()):  # earlier releases did not probe, and their files stay alike
            columns.append("test_access")
        if any(dataset.trained_on for dataset in datasets.values()):
            columns.append("trained_on")
        return pd.DataFrame(rows, columns=columns)

    def export(self, say: Say = to_stderr) -> None:
        """Make this study's data files those of the folder."""
        folder = self.folder
        with suppress(DamagedFile):
            folder._adopt_exports()
        adopt_report(folder.path / "report", say)
        with Ledger(folder.path, "results", say).writing() as draft:
            self.write_files(draft)
            if folder.studies.shows_other_than(self.study):
                Ledger(folder.path / "report" / "explain", "explain").clear()
        if self.is_current:
            folder.studies.forget_exported()

    def write_files(self, folder: Path) -> None:
        manifest = self.manifest
        for name, content in (
            ("study.yml", self.study.as_written()),
            ("versions.yml", manifest.versions),
        ):
            text = yaml.safe_dump(
                content, sort_keys=False, allow_unicode=True, default_flow_style=None
            )
            write_text(folder / name, text)
        rows = [dict(control) | row for control in self.controls for row in control.subjects]
        write_csv(folder / "controls.csv", pd.DataFrame(rows, columns=_CONTROL_COLUMNS))
        dropped = [row | {"dataset": d.code} for d in manifest.datasets for row in d.dropped]
        write_csv(folder / "dropped.csv", pd.DataFrame(dropped, columns=_DROPPED_COLUMNS))
        write_csv(folder / "results.csv", self.results)
        self.predictions.to_parquet(folder / "predictions.parquet", index=False)
        if manifest.study.online:
            write_csv(folder / "online.csv", self.online)
        if manifest.points:
            write_csv(folder / "sweeps.csv", self.sweeps)
        if manifest.study.calibration:
            self.calibrated.to_parquet(folder / "calibration.parquet", index=False)


def _shared_trials(runs: list[Run]) -> Iterator[np.ndarray]:
    """Mark each run's predictions of the trials that no other run drops.

    A run that lacks a fold of a dataset cannot tell which trials it drops, and has no say there.
    """
    tested = [pd.MultiIndex.from_frame(r.predictions.reindex(columns=TRIAL_IDENTITY)) for r in runs]
    whole = []
    for run in runs:
        lacking = {(e.dataset, e.fold) for e in run.missing}
        lacking -= {(e.dataset, e.fold) for e in run.finished}
        whole.append({own.code for own in run.manifest.datasets} - {code for code, _ in lacking})
    for own in tested:
        datasets, pairs = own.get_level_values("dataset"), zip(tested, whole, strict=True)
        yield np.all([own.isin(other) | ~datasets.isin(codes) for other, codes in pairs], axis=0)
