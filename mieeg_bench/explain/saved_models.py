"""A run's saved models, each with the trials that it was tested on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.pipeline import Pipeline

from mieeg_bench.core.access import Access
from mieeg_bench.core.imports import look_beside
from mieeg_bench.core.ledger import COPIES
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials, with_features
from mieeg_bench.datasets import data_folder
from mieeg_bench.errors import InputError
from mieeg_bench.loading.features import prepared
from mieeg_bench.loading.matching import match_sources
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.store import DatasetRecord, Entry, PipelineRecord, Run
from mieeg_bench.store.models import load_model, require_trust
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.groups import tested_with_others
from mieeg_bench.training.prediction import PersonalCopy, network_of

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
    """One fold. `table` has each trial's subject, session and label, and `y` its class index.

    `means` are what alignment subtracts from each trial's features, if it centres these.
    """

    model: Pipeline
    trials: Trials
    table: pd.DataFrame
    y: np.ndarray
    filter_bank: bool = False
    means: np.ndarray | None = None
    declared_access: Access | None = None

    @property
    def network(self) -> Any:
        """The model's network, in evaluation mode on the CPU."""
        return self.model[-1].module_.cpu().eval()

    @property
    def info(self) -> TrialInfo:
        """What the network was built for."""
        return self.model[-1].info_

    def predict(self, trials: Trials, rows: np.ndarray) -> np.ndarray:
        """Return the model's class index for plain trials that stand in these rows' places."""
        values = self._as_read(trials, rows).astype(float)
        if self.declared_access in (None, "none"):
            return self.model.predict(values)
        n_classes = self.table.filter(regex="^p_").shape[1]
        return PersonalCopy(self.model, self.declared_access, n_classes).decide(values)[0]

    def _as_read(self, trials: Trials, rows: np.ndarray) -> Trials:
        if self.means is not None:
            return with_features(trials, self.info.features) - self.means[rows]
        return with_features(trials, FilterBank() if self.filter_bank else None)

    @torch.no_grad()
    def collect(
        self, read: Callable[[torch.Tensor], dict], rows: np.ndarray, batch_size: int = 16
    ) -> dict[Any, np.ndarray]:
        """Call `read` on batches of these trials as the network gets them, and join its tensors."""
        batches = self.model[-1].batches(self._as_read(self.trials[rows], rows)).epoch(batch_size)
        results = [read(x) for x, _ in batches]
        return {key: np.concatenate([result[key] for result in results]) for key in results[0]}


@dataclass(frozen=True)
class Explained:
    """One pipeline on one dataset."""

    run: Run
    dataset: DatasetRecord
    pipeline: PipelineRecord
    subjects: dict[str, TrialSet]
    trusted: tuple[str, ...] = ()
    left_out: frozenset[str] = frozenset()  # folds, by their keys

    @property
    def evaluation(self) -> str:
        """The name of the evaluation whose folds these are."""
        return self.run.manifest.study.evaluation.name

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
        """How the pipeline was aligned."""
        return self.pipeline.align

    @property
    def title(self) -> str:
        """The pipeline and the dataset, with all that qualifies their figures."""
        title = f"{self.pipeline.name}, {self.dataset.code}"
        if self.dataset.simulated:
            title += " (simulated)"
        if self.run.study.part is not None:
            title += f", {self.evaluation}"
        if self.align:
            title += f", {self.align} alignment"
        if any(self.run.records[key].adapt_seconds for key in self.saved_folds()):
            title += ", before adapting"
        found, planned = len(self.saved_folds()), len(self._keys(self.run.manifest.entries))
        return title if found == planned else f"{title} ({found} of {planned} folds)"

    def _keys(self, entries: list[Entry]) -> list[str]:
        wanted = self.dataset.code, self.pipeline.name, self.run.manifest.study.seeds[0]
        return [e.key for e in entries if (e.dataset, e.pipeline, e.seed) == wanted]

    def saved_folds(self) -> list[str]:
        """Return the first seed's finished folds whose model was saved."""
        return [
            key
            for key in self._keys(self.run.finished)
            if key not in self.left_out and not self.run.records[key].model_not_saved
        ]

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
        everyone = TrialSet.concat([self.subjects[name] for name in dict.fromkeys(names)])
        known = pd.MultiIndex.from_arrays(
            [everyone.table["subject"].astype(str), everyone.table["trial"]]
        )
        rows = known.get_indexer(list(zip(names, table["trial"], strict=True)))
        tested = everyone.take(rows)
        differs = (rows < 0) | (tested.table["label"] != table["label"])
        if differs.any():
            raise _other_data(names[differs][0])
        classes, model = np.array(self.dataset.classes), load_model(folder, self.trusted)
        if network := network_of(model):
            network.access_ = "none"  # what it learned is explained, and not each person's copy
        declared = {entry.name: entry.test_access for entry in self.run.manifest.study.pipelines}
        fit = SavedFold(
            model,
            Trials(tested.load(), replace(tested.info, centring=None), names),
            table,
            np.searchsorted(classes, table["label"]),
            self.pipeline.filter_bank,
            declared_access=declared.get(self.pipeline.name),
        )
        if tested.info.centring:
            uncentred = np.asarray(with_features(fit.trials, fit.info.features))
            centred = np.asarray(tested.with_features(fit.info.features).load(np.float32))
            fit = replace(fit, means=uncentred - centred)
        changed = tested.table["content"] != [self.dataset.trial_keys.get(name) for name in names]
        # A library's upgrade can change the trials' last digits, which does no harm.
        if changed.any():
            predicted = classes[fit.predict(fit.trials, np.arange(len(table)))]
            if np.mean(predicted == table["predicted"]) < _SAME:
                raise _other_data(names[changed][0])
        return fit


def _other_data(subject: str) -> InputError:
    return InputError(
        f"The trials of subject {subject} are not those that the run tested. "
        "Give the run's --data-dir, or run the study again."
    )


def explained_pipelines(
    run: Run, data_dir: str | Path | None = None, trusted: tuple[str, ...] = ()
) -> Iterator[Explained]:
    """Load the run's trials again. Nothing that it names is imported, unless it is `trusted`."""
    for part in run.by_evaluation:
        yield from _of_evaluation(part, data_dir, trusted)


def _of_evaluation(
    run: Run, data_dir: str | Path | None, trusted: tuple[str, ...]
) -> Iterator[Explained]:
    study = run.manifest.study.model_copy(deep=True)
    study.root = COPIES
    readers = [choice.parameters.get("reader") for choice in study.datasets]
    require_trust(run.folder.path, list(filter(None, readers)), trusted)
    if trusted:
        look_beside(run.folder.path / COPIES)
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
            alignment = Alignment.of(pipeline.align, pipeline.centres_features, study.online)
            aligned = {name: prepared(trials, alignment) for name, trials in subjects.items()}
            yield Explained(run, dataset, pipeline, aligned, trusted)
