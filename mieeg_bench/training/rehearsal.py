"""Turning the ways in which a network fails to fit its trials into one early refusal."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mne
import torch
from torch import nn

from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError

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


@contextmanager
def refusing(network: type[nn.Module], info: TrialInfo) -> Iterator[None]:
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


def rehearse(
    network: type[nn.Module], settings: Mapping[str, Any], info: TrialInfo, n_classes: int
) -> None:
    """Pass two trials of noise through a spare copy, leaving the random state as it was."""
    with (
        torch.random.fork_rng([]),
        torch.no_grad(),
        mne.use_log_level("warning"),  # some warn through MNE, which a higher level silences
        warnings.catch_warnings(action="ignore"),
        refusing(network, info),
    ):
        logits = network(**settings).eval()(torch.randn(2, len(info.ch_names), info.n_times))
    if isinstance(logits, tuple):  # skorch takes the first
        logits = logits[0]
    if not isinstance(logits, torch.Tensor) or logits.shape != (2, n_classes):
        found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
        raise InputError(
            f"{network.__name__} returns {found} for 2 trials of {n_classes} classes, not one "
            "score a trial and class. Change its arguments under `model`, or choose another."
        )
