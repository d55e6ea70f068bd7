"""A dataset's trials, joined with those that train with it. A run and `train` both start here."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mieeg_bench.core.imports import study_folders
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.user_reads import noting_reads
from mieeg_bench.datasets import data_folder
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.loading.checks import data_warnings, describe_reading, losses
from mieeg_bench.study.datasets import Source


@contextmanager
def preparing(study_file: Path, data_dir: str | Path | None) -> Iterator[None]:
    """Resolve and load a study inside the block. Its refusals then name the file."""
    with data_folder(data_dir), blaming(study_file), one_quiet_thread(), noting_reads():
        try:
            yield
        except FileNotFoundError as error:  # the user's code may open a file by a relative name
            for folder in study_folders:
                if (folder / str(error.filename)).exists():
                    raise InputError(f"{error}. Start the command in {folder}.") from error
            raise


@dataclass(frozen=True)
class LoadedDataset:
    """The tested dataset comes first in `sources` and in `trials`. The others only train."""

    sources: list[Source]
    trials: TrialSet  # with the notes of the first. The others' subjects are named as `Dataset/3`
    tested_table: pd.DataFrame  # the rows of the first
    warnings: list[str]  # on the recordings
    dropped: list[dict[str, Any]]  # of all sources
    readings: list[str]  # a line on how each source was read

    @property
    def source(self) -> Source:
        """The tested one."""
        return self.sources[0]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each of `trials`."""
        return self.trials.table

    def cautions(self) -> list[str]:
        """Return what the user should know before training starts."""
        return self.warnings + losses(self.trials)

    def summary(self) -> str:
        """Return how the files were read, and the cautions."""
        return "\n".join(self.readings + self.cautions())


def load_dataset(sources: list[Source], load: Callable[[Source], TrialSet]) -> LoadedDataset:
    """Load sources that `match_sources` has made alike, and check their recordings."""
    parts = list(map(load, sources))
    tested, *others = parts
    joined, dropped = [tested], list(tested.notes["dropped"])
    warnings = data_warnings(sources[0], tested)
    for source, part in zip(sources[1:], others, strict=True):
        prefix = f"{source.code}/"
        dropped += [
            row | {"subject": prefix + str(row["subject"])} for row in part.notes["dropped"]
        ]
        warnings += [
            f"{source.code}: {text}" for text in data_warnings(source, part) + losses(part)
        ]
        table = part.table.assign(subject=prefix + part.table["subject"].astype(str))
        joined.append(replace(part, table=table, notes=defaultdict(list)))
    trials = TrialSet.concat(joined) if others else tested
    readings = list(map(describe_reading, sources, parts))
    return LoadedDataset(sources, trials, tested.table, warnings, dropped, readings)
