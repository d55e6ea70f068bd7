"""Finding a network by name, checking its arguments and building it for given trials."""

import dataclasses
import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import mne
import torch
from braindecode.models.base import EEGModuleMixin
from braindecode.models.util import models_dict
from torch import nn

import mieeg_bench.models  # noqa: F401  (registers our networks)
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.models.shortcuts import speed_up
from mieeg_bench.signal.trials import TrialInfo
from mieeg_bench.training.misfits import refusing, rehearse

_FROM_THE_DATA = {"n_chans", "n_outputs", "n_times", "sfreq", "chs_info", "input_window_seconds"}


def find_network(name: str | type[nn.Module]) -> type[nn.Module]:
    """Return the class for a name in braindecode's registry, or for `module.Class`."""
    if not isinstance(name, str):
        return name
    if "." in name:
        return import_object(*name.rsplit(".", 1))
    if name not in models_dict:
        raise InputError(f'There is no network "{name}". {did_you_mean(name, models_dict)}')
    return models_dict[name]


def import_object(module_name: str, name: str) -> Any:
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise InputError(
            f'Cannot import "{module_name}": {error}. Install it, or add its folder to PYTHONPATH.'
        ) from error
    if not hasattr(module, name):
        public = [other for other in dir(module) if not other.startswith("_")]
        raise InputError(f'{module_name} has no "{name}". {did_you_mean(name, public)}')
    return getattr(module, name)


def check_arguments(network: type[nn.Module], arguments: Mapping[str, Any]) -> None:
    """Refuse unknown arguments, which a network with `**kwargs` might drop in silence."""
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


def build_network(
    name: str | type[nn.Module], arguments: Mapping[str, Any], info: TrialInfo, n_classes: int
) -> nn.Module:
    """Build a network, or refuse with the reason if it does not fit the trials."""
    network = find_network(name)
    check_arguments(network, arguments)
    parameters = inspect.signature(network.__init__).parameters
    from_data = {
        "n_chans": len(info.ch_names),
        "n_outputs": n_classes,
        "n_times": info.n_times,
        "sfreq": info.sfreq or None,
        "chs_info": _chs_info(info),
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
    if issubclass(network, EEGModuleMixin) and not hasattr(network, "features_type"):
        rehearse(network, settings, info, n_classes)
    with refusing(network, info):
        return speed_up(network(**settings))


def _chs_info(info: TrialInfo) -> list[dict[str, Any]]:
    measurement = mne.create_info(list(info.ch_names), info.sfreq or 1.0, "eeg")
    measurement.set_montage("colin27_1005", match_case=False, on_missing="ignore", verbose="error")
    return measurement["chs"]


def choose_device(device: str, network: str | type[nn.Module] | None = None) -> str:
    """Resolve "auto" to a CUDA GPU if there is one, and refuse a device that is not there.

    Apple's GPU has no float64, so a `network` that needs it gets the CPU in its place.
    """
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.cuda.is_available():
        present.append("cuda")
    if torch.backends.mps.is_available():
        present.append("mps")
    if device not in present:
        reason = f" {why_no_gpu()}" if device.startswith("cuda") and "cuda" not in present else ""
        raise InputError(
            f'There is no device "{device}". Choose from: auto, {", ".join(present)}.{reason}'
        )
    if device == "mps" and network and getattr(find_network(network), "needs_float64", False):
        return "cpu"
    return device


def why_no_gpu() -> str:
    if torch.backends.mps.is_available():
        return "To use Apple's GPU, pass --device mps."
    if not torch.backends.cuda.is_built():  # as PyPI's torch for Windows
        return "This PyTorch has no CUDA. For an NVIDIA GPU, install a CUDA build from pytorch.org."
    return "PyTorch finds no GPU."
