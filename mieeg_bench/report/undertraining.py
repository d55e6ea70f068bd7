"""What the findings say of networks that were not trained enough."""

from collections.abc import Mapping

from mieeg_bench.report.numbers import listed

_LONGER = "Leave `max_epochs` and `patience` to the common recipe, or raise them."
_WORDINGS = {
    "cut short": ("trained for a small part of the common recipe's length", _LONGER),
    "did not fit": (
        "did not fit the training trials",
        "Train for more epochs, or with another `lr`. The trials may also hold too little for it.",
    ),
    "still improving": ("had not stopped improving when training ended", "Raise `max_epochs`."),
    "kept first epoch": (
        "kept the first epoch, which had the lowest validation loss",
        "Lower `lr`, or use the common recipe with `validation: 0`.",
    ),
}


def undertraining_findings(signs: Mapping[str, list[str]]) -> list[str]:
    """Name each network under its first sign, whose cure comes before the others'."""
    if not signs:
        return []
    sentences = [
        f"Undertrained, so that the score may show the training and not the network: "
        f"{listed(list(signs))}."
    ]
    for sign, (what, cure) in _WORDINGS.items():
        if names := [name for name, own in signs.items() if own[0] == sign]:
            sentences.append(f"{listed(names)} {what}. {cure}")
    return sentences
