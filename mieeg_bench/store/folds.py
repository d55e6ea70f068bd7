"""The finished folds of a run folder, by their keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from mieeg_bench.core.files import atomic
from mieeg_bench.store.damage import write_checksums
from mieeg_bench.store.records import (
    FoldRecord,
)
from mieeg_bench.store.studies import Studies


class FoldStore:
    """A fold's folder appears whole or not at all, and never changes."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._store = self.path / "store"
        self.studies = Studies(self._store)

    def fold_path(self, key: str) -> Path:
        """Return the folder of the fit with this key."""
        return self._store / "folds" / key

    def has_fold(self, key: str) -> bool:
        """Tell whether the fit with this key is finished."""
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
        """Write a fit's record and predictions into the folder from `new_fold`."""
        if calibrated is not None:
            calibrated.to_parquet(fold / "calibration.parquet", index=False)
        (fold / "record.json").write_text(record.model_dump_json(), encoding="utf-8")
        predictions.to_parquet(fold / "predictions.parquet", index=False)

    @staticmethod
    def read_predictions(fold: Path) -> pd.DataFrame:
        """Return a fold's table of test trials."""
        return pd.read_parquet(fold / "predictions.parquet")

    def read_record(self, key: str) -> FoldRecord:
        """Return how the fit with this key went."""
        return FoldRecord.model_validate_json((self.fold_path(key) / "record.json").read_bytes())
