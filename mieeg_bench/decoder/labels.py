"""Which class each marker of a new recording stands for."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.decoder.card import Card
from mieeg_bench.errors import InputError, check_known

Labels: TypeAlias = Mapping[str | int, str] | str | Sequence[str] | None


def labels_for(card: Card, events: Labels) -> dict[str, str]:
    """Return the markers' classes: those given, also as `2=left_hand`, or else the training's.

    A public dataset's bare numbers are left out, since another lab gives them another meaning. So
    is an online model's rest, which is all the time between the other cues.
    """
    if events is None:
        labels = {
            key: name
            for name, keys in card.reading.markers.items()
            for key in keys
            if card.reading.has_own_codes or not key.isdigit()
        }
    elif isinstance(events, Mapping):
        labels = {str(key): name for key, name in events.items()}
    else:
        labels = _parsed(events.split(",") if isinstance(events, str) else events, card)
    for name in labels.values():
        check_known(name, card.classes, "--events: the model has no class")
    return {key: name for key, name in labels.items() if name != REST or not card.online}


def _parsed(pairs: Sequence[str], card: Card) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        key, _, name = (part.strip() for part in str(pair).rpartition("="))
        if not key:
            raise InputError(
                f'--events: "{pair}" needs its class, as in {pair}={card.classes[0]}. '
                f"The model has {', '.join(card.classes)}."
            )
        if labels.setdefault(key, name) != name:
            raise InputError(f'--events: "{key}" has two classes. Give each marker one.')
    return labels
