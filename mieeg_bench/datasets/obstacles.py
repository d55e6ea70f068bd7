"""What a dataset's facts rule out. Studies are refused by this, and `list` shows it."""

from dataclasses import dataclass

from moabb.datasets.base import BaseDataset

from mieeg_bench.core.facts import Facts
from mieeg_bench.datasets.catalogue import entry_of
from mieeg_bench.datasets.recordings import Epoched
from mieeg_bench.evaluations import EVALUATIONS

_TIMED = ("calibration", "chronological", "causal alignment", "causal access")


@dataclass(frozen=True)
class Obstacle:
    """`cause` continues a sentence that starts with the dataset's name."""

    cause: str
    cure: str


_DISORDER = {
    "by_class": Obstacle(
        "is sorted by class", "This needs the trials' order in time, which is lost. Remove it."
    ),
    "unknown": Obstacle(
        "is not known to be in time order",
        "This needs the trials' order in time. Remove it, or if they are stored in that order, "
        "write `facts: {order: time}` in the dataset's entry.",
    ),
}


def obstacles(dataset: BaseDataset, facts: Facts) -> dict[str, Obstacle]:
    """Return why a dataset allows no such evaluation or mode. No file is read."""
    if len(dataset.event_id) < 2:
        return {
            "any study": Obstacle(
                "has one class", "A decoder needs two, so choose another dataset."
            )
        }
    found = {}
    for name, evaluation in EVALUATIONS.items():
        if evaluation.needs_sessions and facts.sessions == 1:
            found[name] = Obstacle(
                "has one session", f"{name} needs two sessions. Use WithinSession or CrossSubject."
            )
        if evaluation.needs_subjects and len(dataset.subject_list) == 1:
            found[name] = Obstacle("has one subject", "Use WithinSession or CrossSession.")
    if isinstance(dataset, Epoched):
        found["online"] = Obstacle("holds cut trials", "It needs whole recordings.")
    elif not facts.continuous:
        found["online"] = _not_continuous(entry_of(dataset).source)
    if facts.order != "time":
        found |= dict.fromkeys(_TIMED, _DISORDER[facts.order])
    if facts.one_sided:
        found["mirror"] = Obstacle(
            "has one-sided tasks", "Their mirror images are tasks that nobody did. Remove `mirror`."
        )
    return found


def _not_continuous(reason: str) -> Obstacle:
    """Only where the catalogue gives no `reason` can a user know better."""
    if reason:
        cure = "Choose a dataset for which `mieeg-bench list` shows `online`."
        return Obstacle("is not unbroken and fully marked", f"{reason} {cure}")
    return Obstacle(
        "is not known to be unbroken and fully marked",
        "Unmarked imagery would count as rest. If its runs are whole recordings and its "
        "`interval` covers every task, write `facts: {continuous: true}` in its entry.",
    )
