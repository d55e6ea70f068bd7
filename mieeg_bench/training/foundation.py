"""The input on which braindecode's foundation models were pretrained, by their authors' account."""

from dataclasses import dataclass, replace
from fractions import Fraction

import torch
from torch import Tensor, nn

from mieeg_bench.core.trials import TrialInfo


@dataclass(frozen=True)
class NativeInput:
    """`unit` is the microvolts of a 1, or how each trial is scaled by itself."""

    sfreq: float
    unit: float | str
    has_own_cap: bool = False  # to which braindecode interpolates
    patch: int = 1  # samples. What is left over at a trial's end is cut off

    def info(self, given: TrialInfo) -> TrialInfo:
        """Return what the given trials become at this rate, in whole patches."""
        n_times = round(given.n_times * self.sfreq / given.sfreq)
        return replace(
            given, sfreq=self.sfreq, n_times=n_times // self.patch * self.patch or n_times
        )


NATIVE = {
    "BENDR": NativeInput(256, "peak", True),
    "BIOT": NativeInput(200, "95th percentile", True),
    "CBraMod": NativeInput(200, 100, patch=200),
    "CodeBrain": NativeInput(200, 100, patch=200),
    "EEGDINO": NativeInput(200, 100, patch=200),
    "EEGPT": NativeInput(256, 1000, True),
    "Labram": NativeInput(200, 100, True, 200),
    "LUNA": NativeInput(256, "z-score", patch=40),
    "REVE": NativeInput(200, "z-score"),
    **dict.fromkeys(
        ("SignalJEPA_Contextual", "SignalJEPA_PostLocal", "SignalJEPA_PreLocal"),
        NativeInput(128, 1),
    ),
}
# These have no stated input here, and get the study's trials as they are.
FOUNDATION_MODELS = {*NATIVE, "SignalJEPA", "STEEGFormer", "MVPFormer", "ZUNA"}


@dataclass(frozen=True)
class ToNativeInput:
    """A hook that resamples and scales each batch of a study's microvolts."""

    native: NativeInput
    given: TrialInfo

    def __call__(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        from torchaudio.functional import resample

        ratio = Fraction(self.native.sfreq / self.given.sfreq).limit_denominator(1000)
        x = resample(inputs[0], ratio.denominator, ratio.numerator)
        x = x[..., : self.native.info(self.given).n_times]
        match self.native.unit:
            case "z-score":
                return nn.functional.layer_norm(x, x.shape[-1:])
            case "95th percentile":
                return x / (torch.quantile(x.abs(), 0.95, -1, keepdim=True) + 1e-8)
            case "peak":
                return x / (x.abs().amax((1, 2), keepdim=True) + 1e-8)
        return x / float(self.native.unit)
