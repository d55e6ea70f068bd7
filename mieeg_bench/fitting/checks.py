"""What can be refused of a pipeline before it is trained."""

import warnings

import numpy as np

from mieeg_bench.core.trials import TrialInfo, Trials, with_features
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.leaks import find_seen
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.spaces import count_candidates, extremes, with_settings
from mieeg_bench.training.augmentation import Augmentation
from mieeg_bench.training.domains import takes_domains

# Trials of noise for each class. The second count clears a value that merely needs more trials.
_FEW, _MANY = 6, 150


def check_pipeline(spec: PipelineSpec, info: TrialInfo, source: Source) -> None:
    """Refuse a pipeline that cannot be fitted to trials of this form and the source's classes."""
    classes, dataset = source.classes, source.code
    with blaming(f"augment on {dataset}"):
        Augmentation(spec.augment, classes, info.ch_names)
    spec.features(info, len(classes))
    with blaming(f"search on {dataset}"):
        _check_space(spec, info, len(classes))
    with blaming(f"pipeline {spec.name} on {dataset}"):
        if spec.weights and len(spec.steps) == 1:
            spec.classifier().assemble(info, np.array(classes)).start_from_weights()
        if spec.network and len(spec.steps) == 1 and spec.classifier().adapt:
            spec.classifier().assemble(info, np.array(classes)).new_adaptation()
        estimator = spec.build()
        if takes_domains(getattr(estimator, "estimator", estimator)) and (
            spec.augment or spec.param_grid
        ):
            raise InputError(
                "a step that takes each trial's person allows no `param_grid` and no `augment`. "
                "Give this pipeline `augment: none`, and use `search` to tune it."
            )


def check_unseen(spec: PipelineSpec, dataset: SplitDataset) -> None:
    """Refuse weights that were trained on a tested person, by name or by the signal itself."""
    if spec.weights is None:
        return
    source, seen = dataset.source, spec.weights.seen
    tested = dataset.trials.take(np.unique(np.concatenate([test for _, test in dataset.folds])))
    named = [one for one in tested.table["subject"].unique() if seen & {*source.aliases(one)}]
    for subject in named or find_seen(tested, seen)["subject"]:
        raise InputError(
            f"pipeline {spec.name}: its weights were trained on subject {subject} of "
            f"{source.code}, whom this study tests. Train them on other people."
        )
    if not seen and spec.weights.card.get("training", {}).get("dataset") == source.code:
        raise InputError(
            f"pipeline {spec.name}: its weights were trained on {source.code}, and do not say on "
            "whom. Train them again."
        )


def _check_space(spec: PipelineSpec, info: TrialInfo, n_classes: int) -> None:
    """Refuse a choice, or an end of a range, that the pipeline cannot take for such trials."""
    if not spec.space or _refusal(with_settings(spec, {}), info, n_classes, _FEW):
        return  # a pipeline that cannot be fitted to noise at all tells nothing about a value
    for key, values in spec.space.items():
        if key.startswith("training."):
            continue
        for value in extremes(values):
            changed = with_settings(spec, {key: value})
            reason = _refusal(changed, info, n_classes, _FEW)
            if reason:
                reason = _refusal(changed, info, n_classes, _MANY)
            if reason:
                raise InputError(
                    f"pipeline {spec.name}: space: {key} cannot be {value!r}. "
                    f"Give a `space` without it. The cause: {reason}"
                )


def budget_warnings(specs: list[PipelineSpec]) -> list[str]:
    """Return a line for each pipeline that cannot spend the whole budget."""
    return [
        f"{spec.name} tries {count_candidates(spec)} of the {spec.search.candidates} candidates, "
        "as its `space` holds no more."
        for spec in specs
        if spec.search and count_candidates(spec) < spec.search.candidates
    ]


def _refusal(spec: PipelineSpec, info: TrialInfo, n_classes: int, n_each: int) -> str | None:
    """Networks check their arguments when they are built, and other steps when they are fitted."""
    try:
        with warnings.catch_warnings(action="ignore"):
            estimator = spec.build()
            if spec.network is None:
                y = np.tile(np.arange(n_classes), n_each)
                shape = len(y), len(info.ch_names), info.n_times
                noise = Trials(np.random.default_rng(0).normal(size=shape), info)
                estimator.fit(with_features(noise, spec.filter_bank), y)
            elif spec.is_plain_network:
                spec.network.build(info, n_classes)
    except Exception as error:
        return str(error) or type(error).__name__
    return None
