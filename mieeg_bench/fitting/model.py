"""All that is learned from training trials, for a study's fold and for a saved decoder alike."""

from dataclasses import dataclass
from pathlib import Path

from sklearn.pipeline import Pipeline

from mieeg_bench.core.clock import working_seconds
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.fitting.command_rule import choose_rule
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.fitting.search import choose_settings
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.checkpoint import Checkpoint


@dataclass(frozen=True)
class Fit:
    """A fitted pipeline. `spec` has the settings that a search chose among its `candidates`."""

    spec: PipelineSpec
    pipeline: Pipeline
    candidates: list[CandidateRecord]
    seconds: float  # of the search and of the last fit, in all attempts
    online: Online | None  # of a model of windows, with every part of its rule


def fit_model(
    spec: PipelineSpec,
    train: TrialSet,
    seed: int,
    device: str,
    online: Online | None,
    command_seconds: float,
    state: Path | None = None,
) -> Fit:
    """Search the settings, fit with the best, and choose the command rule.

    The file `state` lets a training go on where it was stopped, and `journal_of(state)` a search.
    """
    spec, candidates = choose_settings(spec, train, seed, device, state and journal_of(state))
    checkpoint, start = Checkpoint(state) if state else None, working_seconds()
    pipeline = fit_pipeline(spec, train, seed, device, checkpoint)
    seconds = working_seconds() - start + sum(candidate.seconds for candidate in candidates)
    if checkpoint:
        seconds += checkpoint.earlier_seconds
    if online:
        online = choose_rule(spec, train, online, command_seconds, seed, device)
    return Fit(spec, pipeline, candidates, seconds, online)


def journal_of(state: Path) -> Path:
    """Return the file in which a search keeps the candidates that it has tried."""
    return state.with_suffix(".search")
