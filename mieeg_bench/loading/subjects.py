"""Each subject's trials as a file, which is made again when a file that it came from changes."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from mieeg_bench.core.cache import cache_folder, is_whole, load_json, save, save_rows
from mieeg_bench.core.digests import digest, source_digest
from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.revisions import revision_digest
from mieeg_bench.core.rows import Rows
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, pick_channels
from mieeg_bench.core.watching import Inputs, note, watching
from mieeg_bench.datasets import MissingData, Recordings, fetching
from mieeg_bench.datasets.notes import DataWarning
from mieeg_bench.errors import blaming
from mieeg_bench.loading.identity import identities, signatures
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.preprocessing.window_views import WindowViews
from mieeg_bench.study.datasets import Source


def load_trials(
    source: Source,
    reporter: Reporter,
    download: bool = True,
    prepared: Mapping[Any, TrialSet] | None = None,
) -> TrialSet:
    """Return the trials of all subjects, of whom some may be `prepared` already.

    None is aligned. The table also has each trial's `checksum`, `fingerprint`, `landmarks` and
    `amplitude`, its `file` where that is known, its source's `order`, and in `content` a digest of
    all trials of its subject.
    """
    found = dict(prepared or {})
    lacking = [subject for subject in source.subjects if subject not in found]
    for subject in reporter.each(lacking, f"Loading {source.code}", len(lacking)):
        found[subject] = load_subject(source, subject, download)
    trials = TrialSet.concat([found[subject] for subject in source.subjects])
    if isinstance(source.dataset, Recordings):  # some subjects were read in other processes
        with blaming(source.code):
            source.dataset.check_markers(trials.notes["markers"])
    return trials


def load_subject(source: Source, subject: Any, download: bool) -> TrialSet:
    """Return a subject's trials, from the cache if it has them."""
    if cached := cached_subject(source, subject):
        return cached
    try:
        return _prepare(source, subject, download=False)  # so that files on disk need no mirror
    except MissingData:
        if not download:
            raise
    return _prepare(source, subject, download=True)


def cached_subject(source: Source, subject: Any) -> TrialSet | None:
    """Return the subject's trials if the cache has them, and no file of theirs has changed.

    No stored numbers can vouch for every reader on every lab's file, so other source reads the
    recordings once more. Fits and features go by the trials' content, and stay if that does.
    """
    stored = load_json(_index_path(source, subject))
    if stored and stored["source"] == source_digest():
        inputs, trials = Inputs(**stored["inputs"]), _from_json(source, stored)
        if inputs.unchanged() and is_whole(trials.files[0]):
            note(inputs)
            return trials
    return None


def _prepare(source: Source, subject: Any, download: bool) -> TrialSet:
    with watching() as inputs, fetching(source.dataset, subject, download):
        if isinstance(source.dataset, Recordings):  # a reader in C raises no audit event
            for path in source.dataset.data_path(subject):
                inputs.add_file(Path(path).absolute())
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # they are stored
            trials = source.preprocessor.load(source.dataset, subject)
    stored = _store(trials, source.settings)
    trials = _from_json(source, stored)
    # No file vouches for simulated signals, or for the state of any object but our own.
    if not source.simulated and (
        source.choice._object is None or isinstance(source.dataset, Recordings)
    ):
        # A loader may skip a file that is absent, so its arrival must count as a change.
        for file in [file for file in inputs.files if Path(file).name != "mne-python.json"]:
            inputs.add_folder(Path(file).parent)
        note(inputs)
        stored |= {"inputs": inputs.model_dump(), "source": source_digest()}
        save(_index_path(source, subject), stored)
    return trials


def _store(trials: TrialSet, settings: TrialSettings) -> dict[str, Any]:
    """Save a subject's trials as they were cut, and return all else that `_from_json` needs."""
    info = trials.info
    cut: Any = trials.arrays[0]
    names = [info.ch_names[position] for position in canonical_order(info.ch_names)]
    stored: dict[str, Any] = {
        "table": trials.table[trials.columns].to_dict("list"),
        "info": [names, info.sfreq, info.n_times],
    }
    has_skipped = cut.shape[0] > len(trials)
    if has_skipped:
        stored["table"]["n_skipped"] = trials.table["n_skipped"].tolist()
    if trials.are_windows:
        cut = cut.with_channels(names)
        layout = _save_windows(cut, stored)
        array = _array_of(stored | layout)
    else:
        array = cut = pick_channels(cut, names)
        layout = {}
    measures = identities(replace(trials, arrays=(array,)), settings)
    stored["checksums"] = measures["checksum"]
    if has_skipped:
        stored["with_skipped"] = digest(cut)
    key = digest(stored)
    if not layout and not is_whole(_path(key)):
        save(_path(key), cut)
    return stored | {"key": key, "file": key, "measures": measures, "notes": trials.notes} | layout


def _save_windows(windows: WindowViews, stored: dict[str, Any]) -> dict[str, Any]:
    """Save their signal, or else the resampled windows: resampling takes longer than a network."""
    name = digest(stored, windows.file, windows.starts, windows.rates)
    is_resampled = (windows.rates != windows.info.sfreq).any()
    if not is_whole(path := _path(name)):
        if is_resampled:
            save_rows(path, windows.shape[0], iter(windows))
        else:
            save(path, windows.file)
    return {"file": name, "starts": None if is_resampled else windows.starts.tolist()}


def _path(name: str) -> Path:
    return cache_folder() / f"{name}.trials.npy"


def _info_of(stored: dict[str, Any]) -> TrialInfo:
    names, sfreq, n_times = stored["info"]
    return TrialInfo(tuple(names), sfreq, n_times)


def _array_of(stored: dict[str, Any]) -> Rows:
    path, starts, info = _path(stored["file"]), stored.get("starts"), _info_of(stored)
    if starts is None:
        return path
    return WindowViews(path, np.array(starts), np.full(len(starts), info.sfreq), info)


def _index_path(source: Source, subject: Any) -> Path:
    dataset = source.dataset
    key = digest(
        [source.choice.name, repr(source.choice.parameters), dataset.code, str(subject)],
        dataset.cache_key(subject) if isinstance(dataset, Recordings) else None,
        repr(source.preprocessor.for_subject(subject)),
        {key: value for key, value in mne.get_config().items() if key.startswith("MNE_DATA")},
        {key: value for key, value in os.environ.items() if key.startswith("MNE_DATA")},
        revision_digest(["reading", "preprocessing"]),
    )
    return cache_folder() / f"{key}.json"


def _from_json(source: Source, stored: dict[str, Any]) -> TrialSet:
    table = pd.DataFrame(stored["table"] | stored["measures"])
    runs = list(table[["subject", "session", "run"]].itertuples(index=False))
    renamed = source.choice.classes
    table = table.assign(
        dataset=source.code,
        person=source.person(table["subject"][0]),
        label=table["label"].map(source.class_name),
        content=digest(stored["key"], renamed) if renamed else stored["key"],
        signature=signatures(table, stored["notes"]),
        file=[source.file_of(*run) for run in runs],
        order=source.facts.order,
    )
    if source.facts.epochs_per_trial > 1:
        places = _place_in_class(pd.DataFrame(stored["table"]), stored["notes"]["dropped"])
        table["whole_trial"] = places // source.facts.epochs_per_trial
    if "cued" in table:
        table["cued"] = table["cued"].map(source.class_name)
    trials = TrialSet.of_subject(_array_of(stored), table, _info_of(stored), stored["notes"])
    return replace(trials, classes=source.classes)


def _place_in_class(trials: pd.DataFrame, dropped: list[dict[str, Any]]) -> np.ndarray:
    """Count, for each trial, the earlier cues of its class in its run. Dropped ones count too."""
    cues = pd.concat([trials, pd.DataFrame(dropped)], ignore_index=True)
    ranks = cues.groupby(["session", "run", "label"])["onset"].rank(method="first")
    return ranks[: len(trials)].to_numpy(int) - 1
