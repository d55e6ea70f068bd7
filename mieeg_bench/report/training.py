"""How the networks were trained, for the methods paragraph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from mieeg_bench.core.shipped import shipped
from mieeg_bench.report.numbers import listed
from mieeg_bench.report.scores import Comparison, arguments_of
from mieeg_bench.store import FoldRecord, PipelineRecord
from mieeg_bench.store.migrations import UNSTATED_TRAINING

_NAMES = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD"}
_SCHEDULES = {"one_cycle": "one cycle of warm-up and cosine decay", "cosine": "cosine decay"}
_ADAPTATIONS = {
    "batch_norm": "the batch-norm statistics of all their unlabelled trials (Li et al., 2018)",
    "mcc": "minimum class confusion on all their unlabelled trials (Jin et al., 2020)",
    "t_time": "T-TIME's update on their earlier unlabelled trials (Li et al., 2024)",
}


def training_method(comparison: Comparison) -> Iterator[str]:
    """Describe the training once for all networks that share it."""
    groups, rates, mirrored = defaultdict(list), [], []
    for record in comparison.records:
        name, settings = record.name, UNSTATED_TRAINING | arguments_of(record)
        if "max_epochs" in settings and "validation" in settings:
            fits = [fit for scores in comparison.datasets for fit in scores.fits.get(name, ())]
            solver, details = _part(settings["solver"]), ", ".join(_details(settings, fits))
            groups[f"{solver} ({details}) for {_length(settings, fits)}"].append(name)
            if settings["mirror_mean"] and "mirror" in record.augment and len(record.steps) == 1:
                mirrored.append(name)
            if settings["lr"] == "auto" and fits:
                rates.append(f"{name}: {_range(fit.settled['lr'] for fit in fits)}")
    for text, names in groups.items():
        yield f"{listed(names)} trained with {text}."
    yield from _adaptation_method(comparison.records)
    if mirrored:
        yield f"{listed(mirrored)} predicted from the mean over each trial and its mirror image."
    if rates:
        yield f"The peak learning rates were set without test trials ({'; '.join(rates)})."


def adaptation_of(record: PipelineRecord) -> dict[str, Any]:
    """Return the `name` under a pipeline's `adapt` with its arguments, or nothing."""
    adapt = arguments_of(record).get("adapt") or {}
    return adapt if isinstance(adapt, dict) else {"name": adapt}


def _adaptation_method(records: list[PipelineRecord]) -> Iterator[str]:
    groups = defaultdict(list)
    for record in records:
        if adapt := adaptation_of(record):
            groups[adapt["name"], _part(adapt).removeprefix(adapt["name"])].append(record.name)
    for (method, arguments), names in groups.items():
        if method in _ADAPTATIONS:
            how = _ADAPTATIONS[method] + arguments
            yield f"A copy of {listed(names)} was adapted to each tested person by {how}."
        else:
            yield f"{listed(names)} used the adaptation {method}{arguments}."


def model_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the network's settings among the arguments of a pipeline's last step."""
    return arguments.get("model") or {}


def shipped_model(name: str) -> dict[str, Any]:
    """Return the network's settings in the shipped pipeline of this name, if there is one."""
    path = shipped("pipelines").get(name)
    steps = yaml.safe_load(path.read_bytes())["pipeline"] if path else [{}]
    return model_of(steps[-1].get("parameters", {}))


def _details(settings: dict[str, Any], fits: list[FoldRecord]) -> Iterator[str]:
    if settings["lr"] != "auto":
        yield f"learning rate {settings['lr']:g}"
    schedule = _part(settings["schedule"])
    if schedule != "constant":
        yield _SCHEDULES.get(schedule, f"schedule {schedule}")
    yield f"batches of up to {settings['batch_size']}"
    if settings.get("weight_decay"):
        yield f"weight decay {_part(settings['weight_decay'])}"
    if settings["loss"] != "CrossEntropyLoss":
        yield f"loss {_part(settings['loss'])}"
    if settings["label_smoothing"]:
        yield f"label smoothing {settings['label_smoothing']:g}"
    if settings["class_weights"]:
        yield f"class weights: {settings['class_weights']}"
    shift = max((fit.settled.get("time_shift", 0) for fit in fits), default=0)
    if shift:
        yield f"random shifts of up to {100 * shift:g} % of a trial"
    if any(fit.settled.get("sign_flip") for fit in fits):
        yield "random changes of sign"
    mixing = [fit.settled["channel_mixing"] for fit in fits if fit.settled.get("channel_mixing")]
    if mixing and settings["channel_mixing"] == "auto":
        yield (
            f"random mixing of the channels at strength {max(mixing):g} in the {len(mixing)} of "
            f"{len(fits)} fits that began to memorise, as held-out training trials showed"
        )
    elif mixing:
        yield f"random mixing of the channels at strength {max(mixing):g}"


def _length(settings: dict[str, Any], fits: list[FoldRecord]) -> str:
    """Say how long training went on, and which weights it kept."""
    held_out, averaged = settings["validation"], settings["weight_averaging"]
    if settings["max_epochs"] == "auto":
        length = f"{_range(fit.steps or 0 for fit in fits)} optimiser steps"
    else:
        length = f"{'at most ' if held_out else ''}{settings['max_epochs']} epochs"
    if held_out:
        return (
            f"{length}, keeping the epoch with the lowest loss on {100 * held_out:g} % of the "
            "training data, held out"
        )
    if averaged:
        return f"{length}, averaging the weights of the last {100 * averaged:g} %"
    return f"{length}, keeping the last epoch"


def _part(part: Any) -> str:
    if not isinstance(part, dict):
        return _NAMES.get(str(part).lower(), str(part))
    arguments = [f"{key} {value}" for key, value in part.items() if key != "name"]
    return " with ".join(filter(None, [_part(part.get("name", "")), " and ".join(arguments)]))


def _range(values: Iterable[float]) -> str:
    ordered = sorted(values) or [0]
    return " to ".join(dict.fromkeys(f"{edge:g}" for edge in (ordered[0], ordered[-1])))
