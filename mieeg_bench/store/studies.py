"""The studies that a run folder has held, and which of them its results show."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from mieeg_bench.core.files import PARTIAL, remove, write_text
from mieeg_bench.core.schema import STORED
from mieeg_bench.errors import InputError
from mieeg_bench.store.damage import DamagedFile
from mieeg_bench.store.migrations import with_earlier_defaults
from mieeg_bench.store.records import FORMAT, ControlRecord, Manifest

_CONTROLS = TypeAdapter(list[ControlRecord])
HasFold = Callable[[str], bool]


@dataclass(frozen=True)
class StoredStudy:
    """The two files that describe a study in a run folder."""

    manifest_path: Path
    controls_path: Path
    part: int | None = field(default=None, compare=False)  # the evaluation that `as_written` gives

    def manifest(self) -> Manifest:
        """Read the manifest, or refuse a damaged one or a later format."""
        try:
            content = json.loads(self.manifest_path.read_bytes())
            if content["format"] <= FORMAT:
                return with_earlier_defaults(Manifest.model_validate(content, context=STORED))
        except (ValueError, KeyError, TypeError):
            raise DamagedFile(self.manifest_path) from None
        raise InputError(
            f"{self.manifest_path} has format {content['format']}, and this release reads up to "
            f"{FORMAT}. Upgrade mieeg-bench."
        )

    def as_written(self) -> dict[str, Any]:
        """Return the study with the keys of the release that wrote it, in their order."""
        content = json.loads(self.manifest_path.read_bytes())
        return (content if self.part is None else content["evaluations"][self.part])["study"]

    def controls(self) -> list[ControlRecord]:
        """Read the controls' scores. A run that stopped early has none."""
        try:
            return _CONTROLS.validate_json(self.controls_path.read_bytes())
        except FileNotFoundError:
            return []
        except ValueError:
            raise DamagedFile(self.controls_path) from None

    def save_controls(self, controls: list[ControlRecord]) -> None:
        """Write the controls' scores, whole or not at all."""
        write_text(self.controls_path, _CONTROLS.dump_json(controls).decode())

    def damaged(self) -> list[Path]:
        """Return those of the two files that exist and cannot be read."""
        found = []
        for path, read in (self.manifest_path, self.manifest), (self.controls_path, self.controls):
            try:
                if path.exists():
                    read()
            except DamagedFile:
                found.append(path)
        return found


class Studies:
    """The current study is the last one started. The folds of the earlier ones stay on disk."""

    def __init__(self, store: Path) -> None:
        self.current = StoredStudy(store / "manifest.json", store / "controls.json")
        self._earlier = store / "earlier"
        self._refits = store / "refits"
        self._exported = store / "exported"  # names an earlier study whose results still stand

    def all(self) -> list[StoredStudy]:
        """Return the studies from the first to the current one."""
        names = sorted(path.name for path in self._earlier.glob("*.json"))
        return [*(self._named(n) for n in names if not n.startswith(PARTIAL)), self.current]

    def get(self, number: int) -> StoredStudy:
        """Return a study by its number in `listing`."""
        studies = self.all()
        if not 1 <= number <= len(studies):
            raise InputError(f"--study: choose from 1 to {len(studies)}. `--study 0` lists them.")
        return studies[number - 1]

    def listing(self, has_fold: HasFold) -> list[str]:
        """Return a line on each study."""
        lines, shown = [], self.shown(has_fold)
        for number, study in enumerate(self.all(), start=1):
            with suppress(DamagedFile):
                manifest = study.manifest()
                done = [has_fold(entry.key) for entry in manifest.own_entries]
                name = self._current_name() if study == self.current else study.manifest_path.name
                started = f"{name[:10]} {name[11:13]}:{name[13:15]} UTC"
                pipelines = ", ".join(p.name for p in manifest.by_evaluation[0].pipelines)
                mark = " (shown)" if study == shown else ""
                lines.append(
                    f"{number}: {manifest.study.name}, started {started}, {sum(done)} of "
                    f"{len(done)} fits of {pipelines}{mark}"
                )
        return lines

    def refits(self) -> int:
        """Return how often all fits were forced."""
        return sum(path.name.isdigit() for path in self._refits.glob("*"))

    def note_refits(self, number: int) -> None:
        """Count in empty files, so that no damage can bring back the fits that were forced out."""
        if number:
            write_text(self._refits / str(number), "")

    def exported(self) -> StoredStudy:
        """Return the study that the folder's tables and report were last written for."""
        if not self._exported.exists():
            return self.current
        name, (*earlier, _) = self._exported.read_text("utf-8", "replace"), self.all()
        named = [study for study in earlier if study.manifest_path.name == name]
        return (named or earlier or [self.current])[-1]  # the latest, if the name is damaged

    def shown(self, has_fold: HasFold) -> StoredStudy:
        """Return the current study, unless its gaps would take the place of finished results."""
        exported = self.exported()
        if exported == self.current or exported.damaged():
            return self.current
        old, new = (_finished(study.manifest(), has_fold) for study in (exported, self.current))
        loses = any(new.get(cell, 0) < share for cell, share in old.items())
        return exported if loses and min(new.values(), default=1) < 1 else self.current

    def shows_other_than(self, study: StoredStudy) -> bool:
        """Tell whether the folder's tables were written for other fits than this study's."""
        with suppress(DamagedFile):
            return self.exported().manifest().own_entries != study.manifest().own_entries
        return True

    def retire_current(self, has_results: bool) -> None:
        """Copy the current study to the earlier ones. Any step can be interrupted and repeated."""
        earlier = self._named(self._current_name())
        with suppress(DamagedFile):
            if self.current.controls_path.exists():
                earlier.save_controls(self.current.controls())
        write_text(earlier.manifest_path, self.current.manifest_path.read_text("utf-8"))
        if has_results and self.exported() == self.current:
            write_text(self._exported, earlier.manifest_path.name)
        remove(self.current.controls_path)

    def forget_exported(self) -> None:
        """Note that the folder's tables are now the current study's."""
        remove(self._exported)

    def _current_name(self) -> str:
        started = datetime.fromtimestamp(self.current.manifest_path.stat().st_mtime, UTC)
        return f"{started:%Y-%m-%dT%H%M%S.%f}.json"

    def _named(self, name: str) -> StoredStudy:
        return StoredStudy(self._earlier / name, self._earlier / "controls" / name)


def _finished(manifest: Manifest, has_fold: HasFold) -> dict[tuple[str, ...], float]:
    """Return the share of its fits that each evaluation, dataset and pipeline has."""
    found = defaultdict[tuple[str, ...], list[bool]](list)
    for part in manifest.by_evaluation:
        for entry in part.entries:
            cell = part.study.evaluation.name, entry.dataset, entry.pipeline
            found[cell].append(has_fold(entry.key))
    return {cell: fmean(done) for cell, done in found.items()}
