"""Finding and building what `adapt` names, and telling what it uses of the tested person."""

import inspect
from typing import Any

from torch import nn

from mieeg_bench.core.access import Access
from mieeg_bench.core.schema import checked, whole
from mieeg_bench.errors import InputError, blaming, check_known, did_you_mean
from mieeg_bench.training.adaptation_methods import METHODS
from mieeg_bench.training.asking import OFFERED, asked_by
from mieeg_bench.training.parts import find_part, name_and_arguments, taken_by

_FROM_THE_FIT = ("network", "n_classes", "n_people")
_HOOKS = ("before_predicting", "after_trial")


def find_adaptation(adapt: Any) -> tuple[Any, dict[str, Any]]:
    """Return the class that `adapt` names, or None, and the arguments beside it."""
    name, arguments = name_and_arguments("adapt", "none" if adapt is None else adapt)
    if name == "none":
        return None, {}
    if isinstance(name, str) and "." not in name and name not in METHODS:
        hint = did_you_mean(name, [*METHODS, "none"])
        raise InputError(f'There is no adaptation "{name}". {hint} Name your own as module.Class.')
    kind = METHODS.get(name) or find_part("adapt", adapt)[0]
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError("adapt must be a subclass of torch.nn.Module.")
    if not has_term(kind) and not any(hasattr(kind, hook) for hook in _HOOKS):
        raise InputError(f"{kind.__name__} does nothing. Define forward, {' or '.join(_HOOKS)}.")
    for parameter in _required(kind.forward):
        check_known(parameter, OFFERED["adapt"][1], f"{kind.__name__}.forward can get no")
    known = inspect.signature(kind).parameters.keys() - _FROM_THE_FIT
    for argument in arguments:
        check_known(argument, sorted(known), f"{kind.__name__} has no argument")
    return kind, arguments


def adaptation_arguments(adapt: Any) -> dict[str, Any]:
    """Return all arguments of what `adapt` names, as stated or by default."""
    kind, stated = find_adaptation(adapt)
    parameters = inspect.signature(kind).parameters.values() if kind else ()
    free = (p for p in parameters if p.name not in _FROM_THE_FIT and p.default is not p.empty)
    return {p.name: p.default for p in free} | stated


def _required(method: Any) -> list[str]:
    _, *parameters = inspect.signature(method).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [p.name for p in named if p.default is p.empty]


def has_term(kind: Any) -> bool:
    """Tell whether an adaptation's class adds a term to the loss."""
    return kind.forward is not nn.Module.forward


def build_adaptation(adapt: Any, network: nn.Module, n_classes: int, n_people: int) -> Any:
    """Return the adaptation for this network, or None."""
    kind, arguments = find_adaptation(adapt)
    if kind is None:
        return None
    offered = dict(zip(_FROM_THE_FIT, (network, n_classes, n_people), strict=True))
    with blaming("adapt"):
        try:
            adaptation = kind(**taken_by(kind, offered) | arguments)
        except TypeError as error:
            raise InputError(f"it cannot be built: {error}. Correct its arguments.") from None
        if set(adaptation.parameters()) & set(network.parameters()):
            raise InputError(
                f"{kind.__name__} keeps layers of the network, but each person gets a copy of "
                "that. Name `network` among the parameters of its `forward`."
            )
        if getattr(adaptation, "steps", None) is not None:
            checked("steps", adaptation.steps, *whole(1))
    return adaptation


def trains_with_target(network: type[nn.Module], loss: Any, adapt: Any) -> bool:
    """Tell whether a training's steps take the tested person's trials."""
    kinds = {
        "network": network,
        "loss": find_part("loss", loss)[0],
        "adapt": find_adaptation(adapt)[0],
    }
    return any("target" in asked_by(kind, role) for role, kind in kinds.items())


def access_of(network: type[nn.Module], loss: Any, adapt: Any) -> Access:
    """Return which of the tested person's trials a prediction depends on, beside its own."""
    kind, _ = find_adaptation(adapt)
    if trains_with_target(network, loss, adapt) or hasattr(kind, "before_predicting"):
        return "unlabelled"
    return "causal" if hasattr(kind, "after_trial") else "none"
