"""A network by its name and arguments. braindecode is imported only when one is needed."""

import dataclasses
import inspect
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import mne
import torch
from torch import nn

from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.core.imports import import_object
from mieeg_bench.core.trials import Features, TrialInfo
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.training.devices import choose_device
from mieeg_bench.training.foundation import NATIVE, NativeInput, ToNativeInput
from mieeg_bench.training.rehearsal import refusing, rehearse

_FROM_THE_DATA = {"n_chans", "n_outputs", "n_times", "sfreq", "chs_info", "input_window_seconds"}
_FEWEST_TO_INTERPOLATE = 4


class Needs(NamedTuple):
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
    _needs: dict[Any, Needs] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def kind(self) -> type[nn.Module]:
        if not isinstance(name := self.network, str):
            return name
        if "." in name:
            return import_object(*name.rsplit(".", 1))
        if name not in (known := registry()):
            raise InputError(f'There is no network "{name}". {did_you_mean(name, known)}')
        return known[name]

    @property
    def native(self) -> NativeInput | None:
        return NATIVE.get(self.network) if self.adapts and isinstance(self.network, str) else None

    def own_arguments(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a saved model's arguments that do not describe its data."""
        known = set(inspect.signature(self.kind.__init__).parameters) - _FROM_THE_DATA
        # braindecode stores classes, such as an activation, by their path.
        plain = {
            k: v.rpartition(".")[2] if "activation" in k and isinstance(v, str) else v
            for k, v in stored.items()
        }
        return {k: v for k, v in plain.items() if k in known and not str(v).startswith("torch.")}

    def head(self, module: nn.Module, info: TrialInfo, n_classes: int) -> set[str]:
        """Return the names of the final layer's weights, and of all that depend on the classes."""
        with torch.random.fork_rng([]):
            wider = self.build(info, n_classes + 1).state_dict()
        return {
            name
            for name, value in module.state_dict().items()
            if name.startswith(("final_layer.", "interpolation_layer."))
            or value.shape != wider[name].shape
        }

    @property
    def reads_features(self) -> bool:
        return hasattr(self.kind, "features_type")

    def device(self, wanted: str) -> str:
        return choose_device(wanted, wanted == "mps" and getattr(self.kind, "needs_float64", False))

    def check(self) -> None:
        """Refuse unknown arguments, which a network with `**kwargs` might drop in silence."""
        network, arguments = self.kind, self.arguments
        parameters = inspect.signature(network.__init__).parameters
        known = set(parameters) - {"self", "args", "kwargs"}
        for name, value in arguments.items():
            if name in _FROM_THE_DATA:
                raise InputError(f'"{name}" follows from the trials. Leave it out.')
            if name not in known:
                options = sorted(known - _FROM_THE_DATA)
                raise InputError(
                    f'{network.__name__} has no argument "{name}". {did_you_mean(name, options)}'
                )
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
        return module.features if self.reads_features else None

    def build(self, info: TrialInfo, n_classes: int) -> nn.Module:
        """Build the network, or refuse with the reason if it does not fit the trials."""
        from braindecode.models.base import EEGModuleMixin
        from braindecode.models.util import interpolated_models_dict

        from mieeg_bench.models.shortcuts import speed_up

        self.check()
        network, arguments, given = self.kind, self.arguments, info
        if native := self.native if info.sfreq else None:
            info = native.info(info)
            if native.has_own_cap and len(info.ch_names) < _FEWEST_TO_INTERPOLATE:
                raise InputError(
                    f"{self.network} interpolates to a cap of its own, which takes at least "
                    f"{_FEWEST_TO_INTERPOLATE} electrodes. Use more, or a model such as CBraMod."
                )
            if native.has_own_cap:
                name = f"Interpolated{self.network}".replace("Labram", "LaBraM")
                network = interpolated_models_dict[name]
        parameters = inspect.signature(network.__init__).parameters
        from_data = {
            "n_chans": len(info.ch_names),
            "n_outputs": n_classes,
            "n_times": info.n_times,
            "sfreq": info.sfreq or None,
            "chs_info": standard_info(info.ch_names, info.sfreq or 1.0)["chs"],
        }
        settings = {key: value for key, value in from_data.items() if key in parameters}
        if isinstance(info.features, getattr(network, "features_type", ())):
            # The paradigm's settings need not be stated again.
            fields = dataclasses.fields(info.features)  # type: ignore[arg-type]
            settings |= {field.name: getattr(info.features, field.name) for field in fields}
        for key, value in arguments.items():
            is_activation = "activation" in key and isinstance(value, str) and hasattr(nn, value)
            settings[key] = getattr(nn, value) if is_activation else value
        # Networks with features check their own sizes, and their first stage is slow.
        if issubclass(network, EEGModuleMixin) and not self.reads_features:
            rehearse(network, settings, info, n_classes)
        with refusing(network, info), mne.use_log_level("error") if native else nullcontext():
            module = speed_up(network(**settings))
        if native:
            module.register_forward_pre_hook(ToNativeInput(native, given))
        return module
