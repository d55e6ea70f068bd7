"""The scores of one run, or of several that share a protocol but for the evaluation."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any, NoReturn

import pandas as pd

from mieeg_bench.core.access import Access
from mieeg_bench.core.schema import natural_key
from mieeg_bench.errors import InputError
from mieeg_bench.report.protocol import admits_eye_movement, protocol_text, trials_noun
from mieeg_bench.report.scores import (
    Comparison,
    Part,
    Scores,
    known_access,
    of_dataset,
    whole_subjects,
)
from mieeg_bench.stats.chance import default_metric
from mieeg_bench.stats.metrics import METRICS, Metric, metric_named
from mieeg_bench.stats.verdicts import Predictions
from mieeg_bench.store import DatasetRecord, PipelineRecord, Run
from mieeg_bench.store.migrations import UNSTATED_TRAINING, differ_in_undivided_code
from mieeg_bench.study import Study

_SETTINGS = {"steps", "param_grid", "augment", "space", "filter_bank", "align", "centres_features"}
_SHARED = ("search", "online")
_BY_EVALUATION = ("calibration", "match_channels")  # which not every evaluation can use
_NOT_SHARED = ("classes", "channels", "tmax", "bad_channels", "align")  # by dataset or pipeline


def from_runs(
    runs: list[Run], metric: str | None = None, reference: str | None = None
) -> Comparison:
    """Pool the runs of each evaluation, or refuse those of different protocols.

    `metric` and `reference` are those of `mieeg-bench report`.
    """
    skipped = [skip for run in runs for skip in run.manifest.skipped]
    runs = [each for run in runs for each in run.by_evaluation]
    by_dataset: dict[str, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    firsts: dict[str, Run] = {}
    for run in runs:
        evaluation = run.manifest.study.evaluation.name
        _require_same_study(runs[0], run, _SHARED)
        _require_same_study(firsts.setdefault(evaluation, run), run, _BY_EVALUATION)
        for dataset in run.manifest.datasets:
            by_dataset[dataset.code][evaluation].append((run, dataset))
    predicted = []
    for by_evaluation in by_dataset.values():
        _require_same_task([parts[0] for parts in by_evaluation.values()])
        for parts in by_evaluation.values():
            _require_same_trials(parts)
            predicted.append((parts, _predictions(parts)))
    chosen = metric_named(metric or default_metric(p.chance.unequal for _, p in predicted))
    datasets = [_scores(parts, predictions, chosen) for parts, predictions in predicted]
    values = pd.concat([scores.rows[chosen.name] for scores in datasets])
    if len(values) and values.isna().all():
        raise InputError(f"--metric: no finished fold has a {chosen.name}. Choose another.")
    planned = str(runs[0].manifest.study.reference)
    return Comparison(
        name=", ".join(dict.fromkeys(str(run.manifest.study.name) for run in runs)),
        datasets=datasets,
        metric=chosen,
        reference=reference or planned,
        planned_reference=reference in (None, planned),
        bases=_bases(runs),
        runs=runs,
        skips=sorted(
            {
                str(skip)
                for skip in skipped
                if skip.evaluation not in by_dataset.get(skip.dataset, ())
            }
        ),
    )


def _require_same_study(first: Run, second: Run, keys: tuple[str, ...]) -> None:
    def protocol(study: Study) -> dict[str, Any]:
        trials = {key: value for key, value in study.trials if key not in _NOT_SHARED}
        return trials | {key: getattr(study, key) for key in keys}

    _require_same(first, second, protocol(first.manifest.study), protocol(second.manifest.study))


def _require_same_task(parts: list[Part]) -> None:
    """A dataset's evaluations stand under one name. Only matching it with others may change it."""
    facts = {"classes", "channels", "n_times"}
    alone = [
        (run, dataset.model_dump(include=facts)) for run, dataset in parts if not dataset.others
    ]
    for (first, one), (second, other) in pairwise(alone):
        _require_same(first, second, one, other)


def _dataset_protocol(run: Run, dataset: DatasetRecord) -> dict[str, Any]:
    evaluation = run.manifest.study.evaluation
    facts = dataset.model_dump(include={"classes", "channels", "n_times", "split", "others"})
    if evaluation.trains_on_other_subjects:
        facts["subjects"] = dataset.subjects
    return dict(evaluation) | facts


def _require_same(first: Run, second: Run, one: dict[str, Any], other: dict[str, Any]) -> None:
    for key in one | other:
        if one.get(key) != other.get(key):
            values = f"{one.get(key)!s:.80} and {other.get(key)!s:.80}"
            _refuse(first, second, f"they differ in {key} ({values}). Report each by itself.")


def _refuse(first: Run, second: Run, reason: str) -> NoReturn:
    raise InputError(f"{first.folder.path} and {second.folder.path} cannot be pooled: {reason}")


def _bases(runs: list[Run]) -> dict[str, str]:
    """Return each variant's base, and refuse one name for two pipelines."""
    seen: dict[str, Any] = {}
    declared: dict[Any, set[Any]] = defaultdict(set)  # by evaluation, which calibration goes by
    for run in runs:
        for pipeline in run.manifest.pipelines:
            owner, first = seen.setdefault(pipeline.name, (run, pipeline))
            accesses = declared[pipeline.name, run.manifest.study.evaluation.name]
            accesses |= {pipeline.test_access} - {None}
            if _settings(first) != _settings(pipeline) or len(accesses) > 1:
                _refuse(
                    owner,
                    run,
                    f"{pipeline.name} has other settings in each. Give one of them another `name`.",
                )
            if owner.study != run.study and _has_other_code(owner, first, run, pipeline):
                _refuse(
                    owner,
                    run,
                    f"the code of {pipeline.name}, or a file that it uses, differs between them. "
                    "Run the earlier one again, or give one of them another `name`.",
                )
    return {name: p.base for name, (_, p) in seen.items() if p.base in seen and p.base != name}


def _settings(pipeline: PipelineRecord) -> dict[str, Any]:
    settings = pipeline.model_dump(include=_SETTINGS)
    last = settings["steps"][-1]
    last["parameters"] = UNSTATED_TRAINING | last.get("parameters", {})
    return settings


def _has_other_code(run: Run, pipeline: PipelineRecord, other: Run, twin: PipelineRecord) -> bool:
    if pipeline.own_code is None or twin.own_code is None:
        return differ_in_undivided_code(pipeline, twin, run.manifest, other.manifest)
    one, two = (_files_read(each, pipeline.name) for each in (run, other))
    return pipeline.own_code != twin.own_code or any(
        not (one[name] <= two[name] or two[name] <= one[name]) for name in one.keys() & two.keys()
    )


def _files_read(run: Run, pipeline: str) -> dict[str, set[str | None]]:
    """Return the checksums by file name, since the runs may come from different machines."""
    found = defaultdict(set)
    for entry in run.finished:
        read = run.records[entry.key].files_read
        if read and entry.pipeline == pipeline:
            for path, checksum in read.checksums.items():
                found[PureWindowsPath(path).name].add(checksum)  # which knows both separators
    return found


def _require_same_trials(parts: list[Part]) -> None:
    protocol = _dataset_protocol(*parts[0])
    keys: dict[str, tuple[Run, str]] = {}
    for run, dataset in parts:
        _require_same(parts[0][0], run, protocol, _dataset_protocol(run, dataset))
        for subject, key in dataset.trial_keys.items():
            owner, first = keys.setdefault(subject, (run, key))
            fact = f"the trials of subject {subject}"
            _require_same(owner, run, {fact: first}, {fact: key})


def _predictions(parts: list[Part]) -> Predictions:
    dataset = parts[0][1]
    tables = [of_dataset(run.predictions, dataset.code) for run, _ in parts]
    return Predictions(tables, dataset.split, dataset.order)


def _scores(parts: list[Part], predictions: Predictions, metric: Metric) -> Scores:
    run, dataset = parts[0]
    entries = [e for r, _ in parts for e in r.manifest.entries if e.dataset == dataset.code]
    planned = {(entry.pipeline, entry.key) for entry in entries}
    finished = {(e.pipeline, e.key) for r, _ in parts for e in r.finished}
    subjects = sorted(
        sorted({str(t.subject) for _, record in parts for t in record.tested}), key=natural_key
    )
    n_trials = predictions.trials.groupby("subject").size()
    seeds = sorted({entry.seed for entry in entries})
    study = run.manifest.study.model_copy(update={"seeds": seeds})
    records = {p.name: p for r, _ in parts for p in r.manifest.pipelines}
    protocols = (protocol_text(study, record, list(records.values())) for _, record in parts)
    scores = Scores(
        code=dataset.code,
        rows=_subject_rows(parts),
        metrics=list(METRICS.values()),
        pipelines=list(records),
        subjects=pd.DataFrame({"n_trials": n_trials}, subjects),
        metric=metric,
        chance=pd.DataFrame({name: predictions.chance.levels(name) for name in METRICS}, subjects),
        unequal=predictions.chance.unequal,
        evaluation=study.evaluation.name,
        split=dataset.split,
        alignments={name: record.align for name, record in records.items()},
        test_access={name: _test_access(parts, name) for name in records},
        trained_on=" + ".join(dataset.trained_on),
        protocol=" ".join(dict.fromkeys(protocols)),
        warnings=list(dict.fromkeys(text for _, record in parts for text in record.warnings)),
        simulated=dataset.simulated,
        eye_movement=admits_eye_movement(study, dataset),
        n_folds=Counter(name for name, _ in planned),
        missing_folds=Counter(name for name, _ in planned - finished),
        runs=parts,
        predictions=predictions,
    )
    n_tested = n_trials.sum()
    if len(parts) == 1 and planned == finished and n_tested < dataset.n_trials:
        scores.protocol += f" The scores are of {n_tested:,} {trials_noun(study)}."
    scores.verdicts = predictions.verdicts(scores.values, metric.name)
    return scores


def _test_access(parts: list[Part], pipeline: str) -> Access | None:
    pair = parts[0][1].code, pipeline
    return known_access([run.test_access[pair] for run, _ in parts if pair in run.test_access])


def _subject_rows(parts: list[Part]) -> pd.DataFrame:
    """Count each seed once, and keep a subject only with the seeds that any of the runs planned."""
    planned = {
        (pipeline, str(tested.subject), seed, tested.session)
        for run, dataset in parts
        for pipeline, seed in {(entry.pipeline, entry.seed) for entry in run.manifest.entries}
        for tested in dataset.tested
    }
    names = ["pipeline", "subject", "seed"]
    results = pd.concat([of_dataset(run.results, dataset.code) for run, dataset in parts])
    sessions = results.drop_duplicates([*names, "session"])[[*names, *METRICS]]
    n_planned = Counter(key[:2] for key in planned)
    return whole_subjects(sessions.astype(dict.fromkeys(METRICS, float)), n_planned)
