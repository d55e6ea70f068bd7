"""How the networks were trained, for the methods paragraph."""

from collections.abc import Iterable
from typing import Any

import yaml

from mieeg_bench.report.numbers import listed
from mieeg_bench.report.scores import Comparison, arguments_of
from mieeg_bench.store import FoldRecord
from mieeg_bench.store.migrations import UNSTATED_TRAINING
from mieeg_bench.study.files import shipped

_NAMES = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD"}
_SCHEDULES = {"one_cycle": "one cycle of warm-up and cosine decay", "cosine": "cosine decay"}


def training_method(comparison: Comparison) -> list[str]:
    """Describe the training once for all networks that share it."""
    groups: dict[str, list[str]] = {}
    rates = []
    for record in comparison.records:
        name = record.name
        settings = UNSTATED_TRAINING | arguments_of(record)
        if "max_epochs" in settings and "validation" in settings:
            fits = [fit for scores in comparison.datasets for fit in scores.fits.get(name, ())]
            groups.setdefault(_in_words(settings, fits), []).append(name)
            if settings["lr"] == "auto" and fits:
                rates.append(f"{name}: {_range(fit.settled['lr'] for fit in fits)}")
    parts = [f"{listed(names)} trained with {text}." for text, names in groups.items()]
    if rates:
        parts.append(f"The peak learning rates were set without test trials ({'; '.join(rates)}).")
    return parts


def model_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the network's settings among the arguments of a pipeline's last step."""
    return arguments.get("model") or {}


def shipped_model(name: str) -> dict[str, Any]:
    """Return the network's settings in the shipped pipeline of this name, if there is one."""
    path = shipped("pipelines").get(name)
    steps = yaml.safe_load(path.read_bytes())["pipeline"] if path else [{}]
    return model_of(steps[-1].get("parameters", {}))


def _in_words(settings: dict[str, Any], fits: list[FoldRecord]) -> str:
    rate, decay, schedule = settings["lr"], settings.get("weight_decay"), settings["schedule"]
    details = [
        rate != "auto" and f"learning rate {rate:g}",
        schedule != "constant" and _SCHEDULES.get(str(schedule), f"schedule {_part(schedule)}"),
        f"batches of up to {settings['batch_size']}",
        decay and f"weight decay {_part(decay)}",
        settings["loss"] != "CrossEntropyLoss" and f"loss {_part(settings['loss'])}",
        settings["label_smoothing"] and f"label smoothing {settings['label_smoothing']:g}",
        settings["class_weights"] and f"class weights: {settings['class_weights']}",
    ]
    shift = max((fit.settled.get("time_shift", 0) for fit in fits), default=0)
    details.append(shift and f"random shifts of up to {100 * shift:g} % of a trial")
    details.append(any(fit.settled.get("sign_flip") for fit in fits) and "random changes of sign")
    text = f"{_part(settings['solver'])} ({', '.join(filter(None, details))})"
    length = f"{settings['max_epochs']} epochs"
    if settings["max_epochs"] == "auto":
        length = f"{_range(fit.steps or 0 for fit in fits)} optimiser steps"
    if share := settings["validation"]:
        most = "" if settings["max_epochs"] == "auto" else "at most "
        return (
            f"{text} for {most}{length}, keeping the epoch with the lowest loss on "
            f"{100 * share:g} % of the training data, held out"
        )
    if share := settings["weight_averaging"]:
        return f"{text} for {length}, averaging the weights of the last {100 * share:g} %"
    return f"{text} for {length}, keeping the last epoch"


def _part(part: Any) -> str:
    if not isinstance(part, dict):
        return _NAMES.get(str(part).lower(), str(part))
    arguments = [f"{key} {value}" for key, value in part.items() if key != "name"]
    return " with ".join(filter(None, [_part(part.get("name", "")), " and ".join(arguments)]))


def _range(values: Iterable[float]) -> str:
    ordered = sorted(values) or [0]
    return " to ".join(dict.fromkeys(f"{edge:g}" for edge in (ordered[0], ordered[-1])))
