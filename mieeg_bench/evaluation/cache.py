"""Each subject's trials and features as files, computed once and mapped by every worker."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.datasets import fetching
from mieeg_bench.evaluation.keys import code_digest, digest
from mieeg_bench.files import atomic
from mieeg_bench.signal.electrodes import canonical_order
from mieeg_bench.signal.features import Features
from mieeg_bench.signal.trials import TrialInfo, Trials, pick_channels, with_features
from mieeg_bench.study.datasets import Source


@dataclass(frozen=True)
class SubjectTrials:
    """One subject's cached trials. `table` has a row for each, and `key` covers their content."""

    subject: Any
    key: str
    info: TrialInfo
    table: pd.DataFrame
    checksums: list[str]
    dropped: list[dict[str, Any]]
    flat: list[dict[str, Any]]
    folder: Path

    def path(self, features: Features | None) -> Path:
        if features is None:
            return self.folder / f"{self.key}.npy"
        form = digest(type(features).__name__, asdict(features), code_digest("signal"))  # type: ignore[call-overload]
        return self.folder / f"{self.key}-{form}.npy"

    def prepare(self, features: Features | None) -> None:
        if not self.path(features).exists():
            plain = Trials(np.load(self.path(None)), self.info)
            _save(self.path(features), with_features(plain, features))


def load_subject(source: Source, subject: Any, folder: Path, download: bool) -> SubjectTrials:
    with fetching(source.dataset, subject, download):
        collected = source.paradigm.collect(source.dataset, [subject])
    trials, labels, table = collected.joined()
    names = trials.info.ch_names
    trials = pick_channels(trials, [names[index] for index in canonical_order(names)])
    table = table.assign(trial=np.arange(len(table)), label=labels)
    table = table[["subject", "session", "run", "trial", "onset", "label"]]
    info = trials.info
    assert info is not None
    checksums = [digest(trial) for trial in np.asarray(trials)]
    key = digest(checksums, table.to_dict("list"), info.ch_names, info.sfreq)
    loaded = SubjectTrials(
        subject, key, info, table, checksums, collected.dropped, collected.flat, folder
    )
    if not loaded.path(None).exists():
        _save(loaded.path(None), trials)
    return loaded


def _save(path: Path, values: np.ndarray) -> None:
    with atomic(path) as partial:
        np.save(partial, np.ascontiguousarray(values))
