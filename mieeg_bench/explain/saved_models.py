"""A run's saved models, each with the trials that it was tested on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.pipeline import Pipeline

from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Trials, with_features
from mieeg_bench.datasets import data_folder
from mieeg_bench.errors import InputError
from mieeg_bench.loading.matching import match_sources
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.store import DatasetRecord, Entry, PipelineRecord, Run
from mieeg_bench.store.models import load_model
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.groups import tested_with_others

_SAME = 0.95  # the share of its stored predictions that a model must repeat on changed trials


@dataclass(frozen=True)
class Analysis:
    """A figure, its numbers and one sentence. `name` is part of its files' names."""

    name: str
    caption: str
    table: pd.DataFrame
    figure: Figure


@dataclass(frozen=True)
class SavedFold:
    """One fold. `table` has each trial's subject, session and label, and `y` its class index."""

    model: Pipeline
    trials: Trials
    table: pd.DataFrame
    y: np.ndarray


@dataclass(frozen=True)
class Explained:
    """One pipeline on one dataset."""

    run: Run
    dataset: DatasetRecord
    pipeline: PipelineRecord
    subjects: dict[str, TrialSet]
    trusted: tuple[str, ...] = ()
    left_out: frozenset[str] = frozenset()  # folds, by their keys

    def of_one_structure(self) -> "Explained":
        """Keep the folds whose search chose the most common structure, such as a mode count."""
        structures = {
            key: repr(
                [
                    (name, value)
                    for candidate in self.run.records[key].candidates
                    for name, value in sorted(candidate.settings.items())
                    if candidate.chosen and name.startswith("model.") and type(value) is not float
                ]
            )
            for key in self.saved_folds()
        }
        usual = mode(structures.values())
        return replace(self, left_out=frozenset(k for k, s in structures.items() if s != usual))

    @property
    def align(self) -> str | None:
        return self.run.manifest.study.trials.align

    @property
    def title(self) -> str:
        title = (
            f"{self.pipeline.name}, {self.dataset.code}{' (simulated)' * self.dataset.simulated}"
        )
        if self.align:
            title += f", {self.align} alignment"
        found, planned = len(self.saved_folds()), len(self._own(self.run.manifest.entries))
        return title + f" ({found} of {planned} folds)" * (found < planned)

    def _own(self, entries: list[Entry]) -> list[str]:
        wanted = self.dataset.code, self.pipeline.name, self.run.manifest.study.seeds[0]
        return [e.key for e in entries if (e.dataset, e.pipeline, e.seed) == wanted]

    def saved_folds(self) -> list[str]:
        """Return the first seed's finished folds whose model was saved."""
        finished = [key for key in self._own(self.run.finished) if key not in self.left_out]
        return [key for key in finished if not self.run.records[key].model_not_saved]

    @property
    def network(self) -> str | None:
        """The network's name, if it gets the plain trials."""
        steps = self.pipeline.steps
        return steps[0].get("parameters", {}).get("network") if len(steps) == 1 else None

    def fits(self) -> Iterator[SavedFold]:
        """Yield the finished folds of the first seed, one in memory at a time."""
        for key in self.saved_folds():
            yield self._fit(self.run.folder.fold_path(key))

    def _fit(self, folder: Path) -> SavedFold:
        table = self.run.folder.read_predictions(folder)
        names = table["subject"].astype(str).to_numpy()
        own = [self.subjects[name] for name in dict.fromkeys(names)]
        known = pd.MultiIndex.from_frame(
            (everyone := TrialSet.concat(own)).table[["subject", "trial"]].astype({"subject": str})
        )
        rows = known.get_indexer(list(zip(names, table["trial"], strict=True)))
        now = (tested := everyone.take(rows)).table
        if (differs := (rows < 0) | (now["label"] != table["label"]).to_numpy()).any():
            raise _other_data(names[differs][0])
        changed = [
            n
            for n, key in zip(names, now["content"], strict=True)
            if key != self.dataset.trial_keys.get(n)
        ]
        trials = Trials(tested.load(), tested.info, names)
        model, classes = load_model(folder, self.trusted), np.array(self.dataset.classes)
        # A library's upgrade can change the trials' last digits, which does no harm.
        if changed:
            given = with_features(trials, FilterBank() if self.pipeline.filter_bank else None)
            if np.mean(classes[model.predict(given)] == table["predicted"]) < _SAME:
                raise _other_data(changed[0])
        return SavedFold(model, trials, table, np.searchsorted(classes, table["label"]))


def _other_data(subject: str) -> InputError:
    return InputError(
        f"The trials of subject {subject} are not those that the run tested. "
        "Give the run's --data-dir, or run the study again."
    )


def explained_pipelines(
    run: Run, data_dir: str | Path | None = None, trusted: tuple[str, ...] = ()
) -> Iterator[Explained]:
    """Load the run's trials again. Nothing that its pipelines name is imported."""
    study = run.manifest.study.model_copy(deep=True)
    groups = tested_with_others(study, resolve_datasets(study, run.folder.path))
    for group, dataset in zip(groups, run.manifest.datasets, strict=True):
        tested = {str(session.subject) for session in dataset.tested}
        with data_folder(data_dir), one_quiet_thread():
            source = match_sources(study, group, download=True)[0]
            subjects = {
                str(subject): load_subject(source, subject, download=True)
                for subject in source.subjects
                if str(subject) in tested
            }
        for pipeline in run.manifest.pipelines:
            yield Explained(run, dataset, pipeline, subjects, trusted)
