"""A run folder as a whole: its lock, its studies, and the state of a run in progress."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mieeg_bench.core.files import PARTIAL, read_sealed, remove, write_text
from mieeg_bench.core.ledger import COPIES, Ledger
from mieeg_bench.core.shell import command_line
from mieeg_bench.errors import InputError
from mieeg_bench.store.damage import DamagedFile, damaged_file
from mieeg_bench.store.folds import FoldStore
from mieeg_bench.store.records import (
    ControlRecord,
    Manifest,
)
from mieeg_bench.store.run import DATA_FILES, EXPORTS, Run, adopt_exports

_TAKEN = (*DATA_FILES, "store/controls.json", "store/stamp.json", "store/failures.log")


class RunFolder(FoldStore):
    """The files of a run. A fold's folder appears whole or not at all, and never changes."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.stamp_path = self._store / "stamp.json"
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
            for parent in (".", "store", "store/*", "report/**", f"{COPIES}/**"):
                for leftover in list(self.path.glob(f"{parent}/{PARTIAL}*")):
                    remove(leftover)
            for checkpoint in self._store.glob("checkpoints/*"):
                if self.has_fold(checkpoint.stem):
                    remove(checkpoint)
            yield

    def holds_run(self) -> bool:
        """Tell whether a study was ever started here."""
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
        """Return `manifest`, or None if it is absent or damaged."""
        with suppress(DamagedFile):
            return self.manifest() if self.holds_run() else None
        return None

    def save_manifest(self, manifest: Manifest) -> None:
        """Start a study. The exported results stay until its own replace them."""
        remove(self.stamp_path)
        last = self.last_manifest()
        if last == manifest:
            return
        if last is not None:
            adopt_exports(self)
            self.studies.retire_current(has_results=(self.path / "results.csv").exists())
        self.studies.note_refits(manifest.refits)
        write_text(self.studies.current.manifest_path, manifest.model_dump_json())

    def save_controls(self, controls: list[ControlRecord]) -> None:
        """Store the controls of the current study."""
        self.studies.current.save_controls(controls)

    def outputs(self) -> list[Path]:
        """Return the files that a complete run has made, or has not made for want of a setting."""
        current = self.studies.current
        folds = map(self.fold_path, {entry.key for entry in self.manifest().all_entries})
        return [
            *(current.manifest_path, current.controls_path),
            *(self.path / name for name in EXPORTS),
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

    def checkpoint_path(self, key: str) -> Path:
        """Return where an unfinished fit keeps its state."""
        return self._store / "checkpoints" / f"{key}.pt"

    @classmethod
    def existing(cls, path: str | Path) -> "RunFolder":
        """Return the folder, or refuse one that holds no run that this release can read."""
        folder = cls(path)
        folder.manifest()
        return folder

    def read(self, study: int | None = None) -> Run:
        """Return the study with this number, or else the one whose results stand."""
        self.manifest()
        studies = self.studies
        return Run(self, studies.shown(self.has_fold) if study is None else studies.get(study))

    def unfinished_note(self) -> str:
        """Say why the folder still shows an earlier study."""
        command = command_line("mieeg-bench", "report", self.path, "--study")
        return (
            f"The last study in {self.path} is unfinished, so the earlier results stand. "
            f"To see what it has so far: {command} {len(self.studies.all())}"
        )
