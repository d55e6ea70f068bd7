"""A network by its name and arguments. braindecode is imported only when one is needed."""

import inspect
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import mne
import torch
from torch import nn

from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.core.imports import import_object
from mieeg_bench.core.trials import Features, TrialInfo
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.training.asking import with_defaults
from mieeg_bench.training.devices import choose_device
from mieeg_bench.training.foundation import NATIVE, NativeInput, ToNativeInput

_FROM_THE_DATA = {"n_chans", "n_outputs", "n_times", "sfreq", "chs_info", "input_window_seconds"}
_FROM_THE_DATA |= {"n_people"}
_FEWEST_TO_INTERPOLATE = 4
_FAILURES = ValueError, TypeError, RuntimeError, AssertionError, LookupError, ArithmeticError
_LONGER = "Use a longer window or a higher sampling rate."
# The warnings with which braindecode's networks shrink, pad, crop or drop a part, and the cures.
_CURES = {
    r"n_times \(\d+\) is smaller than the minimum required \(\d+\)": _LONGER,
    r"patch_size \(\d+\) > n_times \(\d+\)": _LONGER,
    r"Time dimension \(\d+\) is not divisible by \w+ \(\d+\)": (
        "Change the window or the rate, or set that argument to a divisor under `model`."
    ),
    r"Got \d+ bands, different from \d+ amount of kernels": "Give one kernel size for each band.",
    r"\w+: chs_info has no usable electrode locations": "Use standard electrode names.",
}


class Needs(NamedTuple):
    """What a network takes for some trials."""

    features: Features | None  # what it reads in place of plain trials
    n_bytes: int  # of its weights


def registry() -> dict[str, type[nn.Module]]:
    """Return braindecode's networks and ours, by name."""
    from mieeg_bench.models import models_dict

    return models_dict


@dataclass(frozen=True)
class NetworkSpec:
    """A class, a name in braindecode's registry or `module.Class`, with the network's arguments."""

    network: str | type[nn.Module]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    adapts: bool = True  # whether a foundation model gets the input that it was pretrained on
    n_people: int = 1  # whom it trains on
    _needs: dict[Any, Needs] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def kind(self) -> type[nn.Module]:
        """The network's class."""
        if not isinstance(name := self.network, str):
            return name
        if "." in name:
            return import_object(*name.rsplit(".", 1))
        if name not in (known := registry()):
            raise InputError(f'There is no network "{name}". {did_you_mean(name, known)}')
        return known[name]

    @property
    def native(self) -> NativeInput | None:
        """The input of a foundation model's pretraining, if it is to get that."""
        return NATIVE.get(self.network) if self.adapts and isinstance(self.network, str) else None

    def stored_arguments(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a saved model's arguments that do not describe its data."""
        known, arguments = _parameters(self.kind).keys() - _FROM_THE_DATA, {}
        for name, value in stored.items():
            if "activation" in name and isinstance(value, str):  # stored by its class's path
                value = value.rpartition(".")[2]
            if name in known and not str(value).startswith("torch."):
                arguments[name] = value
        return arguments

    def head(self, module: nn.Module, info: TrialInfo, n_classes: int) -> set[str]:
        """Return the names of the final layer's weights, and of those for each class or person."""
        with torch.random.fork_rng([]):
            with_more_people = replace(self, n_people=self.n_people + 1)
            wider = with_more_people.build(info, n_classes + 1).state_dict()
        return {
            name
            for name, value in module.state_dict().items()
            if name.startswith(("final_layer.", "interpolation_layer."))
            or value.shape != wider[name].shape
        }

    @property
    def reads_features(self) -> bool:
        """Whether the network has a fixed first stage, which can be computed in advance."""
        return hasattr(self.kind, "features_type")

    def device(self, wanted: str) -> str:
        """Return the device on which this network runs, if the user asks for `wanted`."""
        device = choose_device(wanted)
        if device == "mps" and getattr(self.kind, "needs_float64", False):  # which that GPU lacks
            return "cpu"
        return device

    def check(self) -> None:
        """Refuse unknown arguments, which a network with `**kwargs` might drop in silence."""
        parameters = _parameters(self.kind)
        for name, value in self.arguments.items():
            if name in _FROM_THE_DATA:
                raise InputError(f'"{name}" follows from the trials. Leave it out.')
            if name not in parameters:
                options = sorted(parameters.keys() - _FROM_THE_DATA)
                hint = did_you_mean(name, options) if options else "Name it in its `__init__`."
                raise InputError(f'{self.kind.__name__} has no argument "{name}". {hint}')
            if isinstance(parameters[name].default, bool) and not isinstance(value, bool):
                raise InputError(f"{name} must be true or false, not {value!r}.")

    def needs(self, info: TrialInfo, n_classes: int) -> Needs:
        """Build the network once for such plain trials, which also checks that it fits them."""
        if (key := (info, n_classes)) not in self._needs:
            module = self.build(info, n_classes)
            n_bytes = sum(getattr(state, "nbytes", 0) for state in module.state_dict().values())
            self._needs[key] = Needs(self.features_of(module), n_bytes)
        return self._needs[key]

    def features_of(self, module: Any) -> Features | None:
        """Return the first stage of the built network."""
        return module.features if self.reads_features else None

    def build(self, info: TrialInfo, n_classes: int) -> nn.Module:
        """Build the network, or refuse with the reason if it does not fit the trials."""
        from braindecode.models.base import EEGModuleMixin
        from braindecode.models.util import interpolated_models_dict

        from mieeg_bench.models.shortcuts import speed_up

        self.check()
        network, given = self.kind, info
        native = self.native if info.sfreq else None
        if native:
            info = native.info(info)
        if native and native.has_own_cap:
            if len(info.ch_names) < _FEWEST_TO_INTERPOLATE:
                raise InputError(
                    f"{self.network} interpolates to a cap of its own, which takes at least "
                    f"{_FEWEST_TO_INTERPOLATE} electrodes. Use more, or a model such as CBraMod."
                )
            name = f"Interpolated{self.network}".replace("Labram", "LaBraM")
            network = interpolated_models_dict[name]
        from_data = {
            "n_chans": len(info.ch_names),
            "n_outputs": n_classes,
            "n_times": info.n_times,
            "n_people": self.n_people,
            "sfreq": info.sfreq or None,
            "chs_info": standard_info(info.ch_names, info.sfreq or 1.0)["chs"],
        }
        settings = {key: value for key, value in from_data.items() if key in _parameters(network)}
        if isinstance(info.features, getattr(network, "features_type", ())):
            # The paradigm's settings need not be stated again.
            settings |= vars(info.features)
        for key, value in self.arguments.items():
            is_activation = "activation" in key and isinstance(value, str) and hasattr(nn, value)
            settings[key] = getattr(nn, value) if is_activation else value
        _require_arguments(network, settings, from_data)
        # Networks with features check their own sizes, and their first stage is slow.
        if issubclass(network, EEGModuleMixin) and not self.reads_features:
            _rehearse(network, settings, info, n_classes, self.n_people)
        with _refusing(network, info), mne.use_log_level("error") if native else nullcontext():
            module = with_defaults(speed_up(network(**settings)), self.n_people)
        if native:
            module.register_forward_pre_hook(ToNativeInput(native, given))
        return module


def _parameters(network: type[nn.Module]) -> dict[str, inspect.Parameter]:
    """Return the arguments that a network names, so neither `self` nor `*args` and `**kwargs`."""
    _, *parameters = inspect.signature(network.__init__).parameters.values()
    return {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _require_arguments(
    network: type[nn.Module], settings: Mapping[str, Any], from_data: Mapping[str, Any]
) -> None:
    for name, parameter in _parameters(network).items():
        if parameter.default is parameter.empty and name not in settings:
            raise InputError(
                f'{network.__name__} needs "{name}". Give it under `model`, or rename it to one '
                f"of those that the study fills in: {', '.join(from_data)}."
            )


@contextmanager
def _refusing(network: type[nn.Module], info: TrialInfo) -> Iterator[None]:
    """Raise an `InputError` where the network fails, or warns that it alters itself or a trial."""
    try:
        with warnings.catch_warnings():
            for pattern in _CURES:
                warnings.filterwarnings("error", message=pattern)
            yield
    except Warning as warning:
        for pattern, cure in _CURES.items():
            if reason := re.match(pattern, str(warning)):
                raise InputError(f"{network.__name__}: {reason[0]}. {cure}") from None
        raise
    except InputError:
        raise
    except _FAILURES as error:
        raise InputError(
            f"{network.__name__} cannot be built with these arguments for "
            f"{len(info.ch_names)} channels and {info.n_times} samples: {error}"
        ) from error


def _rehearse(
    network: type[nn.Module],
    settings: Mapping[str, Any],
    info: TrialInfo,
    n_classes: int,
    n_people: int,
) -> None:
    """Pass two trials of noise through a spare copy, leaving the random state as it was."""
    with (
        torch.random.fork_rng([]),
        torch.no_grad(),
        mne.use_log_level("warning"),  # some warn through MNE, which a higher level silences
        warnings.catch_warnings(action="ignore"),
        _refusing(network, info),
    ):
        spare = with_defaults(network(**settings), n_people).eval()
        logits = spare(torch.randn(2, len(info.ch_names), info.n_times))
    if not isinstance(logits, torch.Tensor) or logits.shape != (2, n_classes):
        found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
        raise InputError(
            f"{network.__name__} returns {found} for 2 trials of {n_classes} classes, not one "
            "score a trial and class. Change its arguments under `model`, or choose another."
        )
