"""What a dry run prints."""

from collections import Counter

import pandas as pd

from mieeg_bench.evaluation.changes import account
from mieeg_bench.evaluation.dataset_plan import DatasetPlan, features_for
from mieeg_bench.evaluation.describe import describe
from mieeg_bench.evaluation.duration import describe_duration
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.evaluation.resources import cache_bytes, store_bytes, worker_bytes
from mieeg_bench.evaluation.search_checks import check_space
from mieeg_bench.places import format_bytes
from mieeg_bench.signal.trials import TrialInfo
from mieeg_bench.store import RunFolder
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.study.spaces import Values, count_candidates


def describe_plan(plan: Plan, folder: RunFolder) -> str:
    parts = [f"{plan.study.name}: {plan.study.evaluation.name}, {', '.join(plan.recipes)}"]
    for dataset in plan.datasets.values():
        parts.append("\n".join([_trials(dataset), *dataset.remarks()]))
        parts.append(_folds(plan, dataset, folder))
    if plan.study.search is not None:
        parts.append(_search(plan, folder))
    if plan.datasets:
        needs = (
            f"Estimated needs: {format_bytes(worker_bytes(plan))} of memory for each job, "
            f"{format_bytes(cache_bytes(plan))} of disk for the cache, and "
            f"{format_bytes(store_bytes(plan, plan.to_do(folder)))} more in the run folder."
        )
        duration = describe_duration(plan, plan.to_do(folder))
        parts.append("\n".join([*account(folder, describe(plan)), needs, *duration]))
    return "\n\n".join([*parts, *plan.absent])


def _folds(plan: Plan, dataset: DatasetPlan, folder: RunFolder) -> str:
    code, n_fits = dataset.source.dataset.code, len(plan.recipes) * len(plan.study.seeds)
    done = Counter(e.fold for e in plan.entries if e.dataset == code and folder.has_fold(e.key))
    rows = [
        {"fold": number, "train": len(train), "test": len(test), "done": f"{done[number]}/{n_fits}"}
        | {
            f"tested {column}s": " ".join(map(str, dataset.table[column].iloc[test].unique()))
            for column in ("subject", "session")
        }
        for number, (train, test) in enumerate(dataset.folds)
    ]
    table = pd.DataFrame(rows).to_string(index=False, max_rows=120, max_colwidth=40)
    return f"{len(rows)} folds, split: {dataset.split}\n{table}"


def _search(plan: Plan, folder: RunFolder) -> str:
    counts = {name: count_candidates(recipe) for name, recipe in plan.recipes.items()}
    lines = [
        f"{name} searches {counts[name]} candidates: "
        + "; ".join(f"{key} {_values(values)}" for key, values in recipe.space.items())
        for name, recipe in plan.recipes.items()
    ]
    for code, dataset in plan.datasets.items():
        kinds = dict.fromkeys(f"{count} by {unit}" for unit, count in dataset.inner_folds)
        lines.append(f"Inner folds on {code}: {', or '.join(kinds)}.")
    if plan.datasets:
        to_do = plan.to_do(folder)
        inner = sum(
            counts[e.pipeline] * plan.datasets[e.dataset].inner_folds[e.fold][1] for e in to_do
        )
        lines.append(f"The search adds {inner:,} inner fits to the {len(to_do):,} fits to do.")
    return "\n".join(lines)


def _values(values: Values) -> str:
    if isinstance(values, list):
        return " or ".join(map(str, values))
    return f"{values['low']:g} to {values['high']:g}{' (log)' if values['log'] else ''}"


def _trials(plan: DatasetPlan) -> str:
    info, table = plan.info, plan.table
    counts = pd.crosstab([table["subject"], table["session"]], table["label"])
    counts = counts.reindex(columns=plan.source.classes, fill_value=0).rename_axis(columns=None)
    if plan.dropped:
        dropped = pd.DataFrame(plan.dropped).groupby(["subject", "session"]).size()
        counts["(dropped)"] = dropped.reindex(counts.index, fill_value=0)
    return (
        f"{plan.source.dataset.code}: {len(table):,} trials of {len(info.ch_names)} channels × "
        f"{info.n_times} samples at {info.sfreq:g} Hz\nChannels: {' '.join(info.ch_names)}\n"
        f"{counts.reset_index().to_string(index=False)}"
    )


def describe_absent(source: Source, recipes: list[Recipe], reason: str) -> str:
    """Check what can be checked of a dataset whose files are absent."""
    paradigm, unchecked = source.paradigm, "Its trials and folds"
    if paradigm.channels:
        start, end = paradigm.window(source.dataset)
        n_times = round((end - start) * paradigm.resample)
        info = TrialInfo(tuple(paradigm.channels), paradigm.resample, n_times)
        for recipe in recipes:
            features_for(recipe, info, len(source.classes))
            check_space(recipe, info, len(source.classes))
    else:
        unchecked += ", and whether the networks fit them,"
    return (
        f"{source.dataset.code}: {len(source.subjects)} subjects, classes "
        f"{', '.join(source.classes)}. Not all of its files are here.\n{reason}\n"
        f"{unchecked} are unchecked."
    )
