"""Each subject's trials and features as files, computed once and mapped by every worker."""

import os
import re
import warnings
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import mne
import numpy as np
import pandas as pd

from mieeg_bench.datasets import Recordings, fetching
from mieeg_bench.datasets.notes import DataWarning
from mieeg_bench.evaluation.cache_files import discard, is_whole, load_json, save
from mieeg_bench.evaluation.cost import timing_path
from mieeg_bench.evaluation.keys import code_digest, digest
from mieeg_bench.files import write_text
from mieeg_bench.places import cache_folder
from mieeg_bench.signal.alignment import align_sessions
from mieeg_bench.signal.amplitude import trial_amplitude
from mieeg_bench.signal.electrodes import canonical_order
from mieeg_bench.signal.features import Features
from mieeg_bench.signal.fingerprints import fingerprints
from mieeg_bench.signal.trials import TrialInfo, Trials, pick_channels, with_features
from mieeg_bench.study.datasets import Source
from mieeg_bench.watching import Inputs, note, watching

_CODE = "evaluation/cache.py", "evaluation/cache_files.py"


@dataclass(frozen=True)
class SubjectTrials:
    """One subject's cached trials. `table` has a row for each, and `key` covers their content."""

    subject: Any
    key: str
    info: TrialInfo
    table: pd.DataFrame
    measures: pd.DataFrame  # each trial's checksum, fingerprint and amplitude
    dropped: list[dict[str, Any]]
    flat: list[dict[str, Any]]
    warnings: list[dict[str, Any]]
    folder: Path

    def path(self, features: Features | None) -> Path:
        if features is None:
            return self.folder / f"{self.key}.trials.npy"
        code = code_digest("signal", *_CODE)
        form = digest(type(features).__name__, asdict(features), code)  # type: ignore[call-overload]
        return self.folder / f"{self.key}-{form}.npy"

    def has(self, features: Features) -> bool:
        timing = timing_path(self.path(features))
        if timing.exists() and not re.fullmatch(rb"\d\.\d{6}e[-+]\d\d", timing.read_bytes()):
            discard(timing)
        return timing.exists() and is_whole(self.path(features))

    def prepare(self, features: Features) -> None:
        if not self.has(features):
            plain = Trials(np.load(self.path(None)), self.info)
            with_features(plain[:1], features)  # compiles any kernel, which is not to be timed
            start = perf_counter()
            values = with_features(plain, features)
            seconds = (perf_counter() - start) / len(plain)
            write_text(timing_path(self.path(features)), f"{seconds:e}")
            save(self.path(features), values)


def load_subject(source: Source, subject: Any, download: bool) -> SubjectTrials:
    """Return a subject's trials, from the cache if no file that they were read from has changed."""
    index = cache_folder() / f"{_request_key(source, subject)}.json"
    if is_whole(index):
        stored = load_json(index)
        inputs, cached = Inputs(**stored["inputs"]), _from_json(subject, stored)
        if inputs.unchanged() and is_whole(cached.path(None)):
            note(inputs)
            return cached
    with watching() as inputs, fetching(source.dataset, subject, download):
        if isinstance(source.dataset, Recordings):  # a reader in C raises no audit event
            for path in source.dataset.data_path(subject):
                inputs.add_file(Path(path).absolute())
        # Trials are measured before alignment, which would make two copies of one differ.
        (unaligned := copy(source.paradigm)).align = None
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # they are stored
            collected = unaligned.collect(source.dataset, [subject])
    trials, labels, table = collected.joined()
    names = [trials.info.ch_names[position] for position in canonical_order(trials.info.ch_names)]
    values = np.asarray(pick_channels(trials, names))
    table = table.assign(trial=np.arange(len(table)), label=labels)
    measures = {
        "checksum": [digest(trial) for trial in values],
        "fingerprint": fingerprints(values, trials.info.sfreq, source.paradigm.filters[0]),
        "amplitude": trial_amplitude(values).tolist(),
    }
    stored = {
        "checksums": measures["checksum"],
        "table": table[["subject", "session", "run", "trial", "onset", "label"]].to_dict("list"),
        "info": [names, trials.info.sfreq, trials.info.n_times],
    }
    if method := source.paradigm.align:
        values = align_sessions(values, table["session"], method)
        stored["aligned"] = digest(values)
    stored |= {"key": digest(stored), "measures": measures, "warnings": collected.warnings}
    stored |= {"dropped": collected.dropped, "flat": collected.flat}
    loaded = _from_json(subject, stored)
    if not is_whole(loaded.path(None)):
        save(loaded.path(None), values)
    if not source.simulated:  # which has no files to vouch for it, and is quickly made
        # A loader may skip a file that is absent, so its arrival must count as a change.
        for file in [file for file in inputs.files if Path(file).name != "mne-python.json"]:
            inputs.add_folder(Path(file).parent)
        note(inputs)
        save(index, stored | {"inputs": inputs.model_dump()})
    return loaded


def _request_key(source: Source, subject: Any) -> str:
    dataset = source.dataset
    return digest(
        [source.choice.name, repr(source.choice.parameters), dataset.code, str(subject)],
        repr(dataset.files_of(subject)) if isinstance(dataset, Recordings) else None,
        repr(vars(source.paradigm) | {"cleaning": source.paradigm.cleaning.for_subject(subject)}),
        {key: value for key, value in mne.get_config().items() if key.startswith("MNE_DATA")},
        {key: value for key, value in os.environ.items() if key.startswith("MNE_DATA")},
        code_digest("datasets", "paradigms", "signal", *_CODE),
    )


def _from_json(subject: Any, stored: dict[str, Any]) -> SubjectTrials:
    names, sfreq, n_times = stored["info"]
    return SubjectTrials(
        subject,
        stored["key"],
        TrialInfo(tuple(names), sfreq, n_times),
        pd.DataFrame(stored["table"]),
        pd.DataFrame(stored["measures"]),
        stored["dropped"],
        stored["flat"],
        stored["warnings"],
        cache_folder(),
    )
