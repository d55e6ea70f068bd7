"""Reading and writing a run folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import yaml
from filelock import FileLock, Timeout
from pyarrow import parquet
from pydantic import TypeAdapter

from mieeg_bench.errors import InputError
from mieeg_bench.files import PARTIAL, atomic, remove, write_csv, write_text
from mieeg_bench.store.records import FORMAT, ControlRecord, Entry, FoldRecord, Manifest
from mieeg_bench.store.scores import METRICS, score_session

_OUTPUTS = (
    *("results.csv", "predictions.parquet", "calibration.parquet", "controls.csv", "dropped.csv"),
    "report",
)
_EXPORTS = ("study.yml", "versions.yml", *_OUTPUTS)
_DROPPED_COLUMNS = ["dataset", "subject", "session", "run", "onset", "label", "reason"]
_CONTROL_COLUMNS = ["control", "dataset", "subject", "accuracy", "n_trials"]
_CONTROLS = TypeAdapter(list[ControlRecord])
_TRIAL_COLUMNS = ["dataset", "subject", "session", "run", "trial", "pipeline", "seed", "fold"]
_RESULT_COLUMNS = [
    *("score", "time", "samples", "samples_test", "n_classes", "subject", "session", "channels"),
    *("n_sessions", "dataset", "pipeline", "evaluation", "split", "align", "seed", *METRICS),
]


class RunFolder:
    """The files of a run. A fold's folder appears whole or not at all, and never changes."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._store = self.path / "store"
        self._manifest = self._store / "manifest.json"
        self._controls = self._store / "controls.json"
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
        return self._manifest.exists()

    def check_writable(self) -> None:
        """Refuse a folder in which a run would replace something that is not its own."""
        if self._manifest.exists():
            self.manifest()
        elif self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder for the run.")
        elif taken := [name for name in _EXPORTS if (self.path / name).exists()]:
            raise InputError(
                f"{self.path} is no run folder, and a run would replace its {taken[0]}. "
                "Choose another folder."
            )

    def manifest(self) -> Manifest:
        if not self._manifest.exists():
            raise InputError(f"{self.path} holds no run. Name the --out folder of a run.")
        try:
            content = json.loads(self._manifest.read_bytes())
            if content["format"] <= FORMAT:
                return Manifest.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._manifest} is damaged. Copy it again.\n{error}") from None
        raise InputError(
            f"{self.path} has format {content['format']}, and this release reads up to "
            f"{FORMAT}. Upgrade mieeg-bench."
        )

    def save_manifest(self, manifest: Manifest) -> None:
        text = manifest.model_dump_json()
        remove(self._stamp)
        if self.holds_run() and (old := self._manifest.read_text("utf-8")) != text:
            # Earlier fits stay on disk, and this says which study they belong to.
            saved = datetime.fromtimestamp(self._manifest.stat().st_mtime, UTC)
            write_text(self._store / "earlier" / f"{saved:%Y-%m-%dT%H%M%S.%f}.json", old)
            # An interrupted run must not leave the last study's scores beside this study's file.
            remove(self._controls)
            for output in _OUTPUTS:
                remove(self.path / output)
        write_text(self._manifest, text)
        for name, content in (("study.yml", manifest.study), ("versions.yml", manifest.versions)):
            text = yaml.safe_dump(
                content, sort_keys=False, allow_unicode=True, default_flow_style=None
            )
            write_text(self.path / name, text)

    def save_controls(self, controls: list[ControlRecord]) -> None:
        write_text(self._controls, _CONTROLS.dump_json(controls).decode())

    def controls(self) -> list[ControlRecord]:
        exists = self._controls.exists()
        return _CONTROLS.validate_json(self._controls.read_bytes()) if exists else []

    def outputs(self) -> list[Path]:
        """Return the files that a complete run has made, or has not made for want of a setting."""
        made = [self.path / name for name in _EXPORTS if name != "report"]
        return [self._manifest, self._controls, *made, *(self.path / "report").rglob("*.*")]

    def read_stamp(self) -> str | None:
        return self._stamp.read_text("utf-8") if self._stamp.exists() else None

    def write_stamp(self, text: str) -> None:
        write_text(self._stamp, text)

    def checkpoint_path(self, key: str, suffix: str = ".safetensors") -> Path:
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

    def read(self) -> "Run":
        return Run(self)


class Run:
    """A snapshot of the folds that belong to the folder's current study."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.manifest = folder.manifest()
        self.controls = folder.controls()
        self.finished: list[Entry] = []
        self.missing: list[Entry] = []
        for entry in self.manifest.entries:
            (self.finished if folder.has_fold(entry.key) else self.missing).append(entry)

    @cached_property
    def records(self) -> dict[str, FoldRecord]:
        """The record of each finished fold, by its key."""
        return {
            entry.key: FoldRecord.model_validate_json(
                (self.folder.fold_path(entry.key) / "record.json").read_bytes()
            )
            for entry in self.finished
        }

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """One row per test trial, pipeline and seed."""
        return self._trials("predictions.parquet", _TRIAL_COLUMNS)

    @cached_property
    def calibrated(self) -> pd.DataFrame:
        """In a study with `calibration`, one row per later trial, pipeline, seed and `n`."""
        return self._trials("calibration.parquet", [*_TRIAL_COLUMNS, "n"])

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
        evaluation = self.manifest.study["evaluation"]["name"]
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
                    "align": self.manifest.study["trials"].get("align") or "none",
                }
            )
        return pd.DataFrame(rows, columns=_RESULT_COLUMNS)

    def export(self) -> None:
        """Write the data files."""
        rows = [dict(control) | row for control in self.controls for row in control.subjects]
        write_csv(self.folder.path / "controls.csv", pd.DataFrame(rows, columns=_CONTROL_COLUMNS))
        dropped = [row | {"dataset": d.code} for d in self.manifest.datasets for row in d.dropped]
        write_csv(self.folder.path / "dropped.csv", pd.DataFrame(dropped, columns=_DROPPED_COLUMNS))
        write_csv(self.folder.path / "results.csv", self.results)
        with atomic(self.folder.path / "predictions.parquet") as partial:
            self.predictions.to_parquet(partial, index=False)
        if self.manifest.study.get("calibration"):
            with atomic(self.folder.path / "calibration.parquet") as partial:
                self.calibrated.to_parquet(partial, index=False)
