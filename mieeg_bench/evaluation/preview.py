"""What a dry run prints."""

import pandas as pd

from mieeg_bench.evaluation.plan import DatasetPlan, features_for
from mieeg_bench.signal.trials import TrialInfo
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipelines import Recipe


def describe_trials(plan: DatasetPlan) -> str:
    info, table = plan.info, plan.table
    counts = pd.crosstab([table["subject"], table["session"]], table["label"])
    counts = counts.reindex(columns=plan.source.classes, fill_value=0).rename_axis(columns=None)
    if plan.dropped:
        dropped = pd.DataFrame(plan.dropped).groupby(["subject", "session"]).size()
        counts["(dropped)"] = dropped.reindex(counts.index, fill_value=0)
    return (
        f"{plan.source.dataset.code}: {len(table):,} trials of {len(info.ch_names)} channels × "
        f"{info.n_times} samples at {info.sfreq:g} Hz\nChannels: {' '.join(info.ch_names)}\n"
        f"{counts.reset_index().to_string(index=False)}\n"
        f"{len(plan.folds)} folds, split: {plan.split}"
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
    else:
        unchecked += ", and whether the networks fit them,"
    return (
        f"{source.dataset.code}: {len(source.subjects)} subjects, classes "
        f"{', '.join(source.classes)}. Not all of its files are here.\n{reason}\n"
        f"{unchecked} are unchecked."
    )
