"""What a dry run prints."""

from collections import Counter
from itertools import starmap

import pandas as pd

from mieeg_bench.core.cache import format_bytes
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.fitting.checks import budget_warnings, check_pipeline
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.jobs.changes import account
from mieeg_bench.jobs.estimates import cache_bytes, estimate_duration, store_bytes, worker_bytes
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.jobs.sweep import sweep_warnings
from mieeg_bench.preprocessing.settings import count_samples
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.store import Entry, RunFolder
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.spaces import Values, count_candidates


def dry_run_text(benchmark: Benchmark, folder: RunFolder) -> str:
    """Describe the trials, the folds, any search, and what is left to do in `folder`."""
    parts, evaluations = list[str](), benchmark.by_evaluation
    to_do = [(each, each.to_do(folder)) for each in evaluations]
    for each, entries in to_do:
        study = each.study
        parts.append(f"{study.name}: {study.evaluation.name}, {', '.join(each.pipelines)}")
        parts += [str(s) for s in benchmark.skipped if s.evaluation == study.evaluation.name]
        for dataset in each.datasets.values():
            trials = "\n".join([_trials(dataset), *dataset.cautions()])
            if trials not in parts:
                parts.append(trials)
            parts.append(_folds(each, dataset, folder))
        if study.search:
            parts.append(_search(each, entries))
    if any(each.datasets for each in evaluations):
        needs = (
            f"Estimated needs: {format_bytes(worker_bytes(benchmark))} of memory for each job, "
            f"{format_bytes(cache_bytes(benchmark))} of disk for the cache, and "
            f"{format_bytes(sum(starmap(store_bytes, to_do)))} more in the run folder."
        )
        duration = estimate_duration(to_do)
        if n_points := sum(len(each.points) for each in evaluations):
            duration.append(f"The sweep's {n_points} points come on top.")
        parts.append("\n".join([*account(folder, manifest_of(benchmark)), needs, *duration]))
    absent = dict.fromkeys(text for each in evaluations for text in each.absent)
    return "\n\n".join([*parts, *sweep_warnings(evaluations[0]), *absent])


def _folds(benchmark: Benchmark, dataset: SplitDataset, folder: RunFolder) -> str:
    code, n_fits = dataset.source.code, len(benchmark.pipelines) * len(benchmark.study.seeds)
    done = Counter(
        e.fold for e in benchmark.entries if e.dataset == code and folder.has_fold(e.key)
    )
    rows = [
        {"fold": number, "train": len(train), "test": len(test), "done": f"{done[number]}/{n_fits}"}
        | {
            f"tested {column}s": " ".join(map(str, dataset.table[column].iloc[test].unique()))
            for column in ("subject", "session")
        }
        for number, (train, test) in enumerate(dataset.folds)
    ]
    table = pd.DataFrame(rows).to_string(index=False, max_rows=120, max_colwidth=40)
    others = f", trained on {', '.join(dataset.trained_on)}" if dataset.trained_on else ""
    return f"{len(rows)} folds, split: {dataset.split}{others}\n{table}"


def _search(benchmark: Benchmark, to_do: list[Entry]) -> str:
    counts = {name: count_candidates(spec) for name, spec in benchmark.pipelines.items()}
    lines = [
        f"{name} searches {counts[name]} candidates: "
        + "; ".join(f"{key} {_values(values)}" for key, values in spec.space.items())
        for name, spec in benchmark.pipelines.items()
    ]
    lines += budget_warnings(list(benchmark.pipelines.values()))
    for code, dataset in benchmark.datasets.items():
        kinds = dict.fromkeys(f"{count} by {unit}" for unit, count in dataset.inner_folds)
        lines.append(f"Inner folds on {code}: {', or '.join(kinds)}.")
    if benchmark.datasets:
        inner = sum(
            counts[e.pipeline] * benchmark.datasets[e.dataset].inner_folds[e.fold][1] for e in to_do
        )
        lines.append(f"The search adds {inner:,} inner fits to the {len(to_do):,} fits to do.")
    return "\n".join(lines)


def _values(values: Values) -> str:
    if isinstance(values, list):
        return " or ".join(map(str, values))
    return f"{values['low']:g} to {values['high']:g}{' (log)' if values['log'] else ''}"


def _trials(dataset: SplitDataset) -> str:
    info, table = dataset.trials.info, dataset.tested_table
    counts = pd.crosstab([table["subject"], table["session"]], table["label"])
    counts = counts.reindex(columns=dataset.source.classes, fill_value=0).rename_axis(columns=None)
    if dropped := dataset.trials.notes["dropped"]:
        n_dropped = pd.DataFrame(dropped).value_counts(["subject", "session"])
        counts["(dropped)"] = n_dropped.reindex(counts.index, fill_value=0)
    return (
        f"{dataset.source.code}: {len(table):,} trials of {len(info.ch_names)} channels × "
        f"{info.n_times} samples at {info.sfreq:g} Hz\nChannels: {' '.join(info.ch_names)}\n"
        f"{counts.reset_index().to_string(index=False)}"
    )


def check_absent(source: Source, specs: list[PipelineSpec], reason: str) -> str:
    """Check what can be checked of a dataset whose files are absent."""
    settings, unchecked = source.settings, "Its trials and folds"
    if settings.channels and settings.sfreq:
        n_times = count_samples(source.preprocessor.seconds, settings.sfreq)
        info = TrialInfo(tuple(settings.channels), settings.sfreq, n_times)
        for spec in specs:
            check_pipeline(spec, info, source)
    else:
        unchecked += ", and whether the networks fit them,"
    return (
        f"{source.code}: {len(source.subjects)} subjects, classes "
        f"{', '.join(source.classes)}. Not all of its files are here.\n{reason}\n"
        f"{unchecked} are unchecked."
    )
