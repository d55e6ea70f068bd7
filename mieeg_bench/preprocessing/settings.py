"""How trials are made. Nothing heavy is imported, so that a mistake is refused without a wait."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from mieeg_bench.core.schema import (
    SOME,
    Names,
    Number,
    Section,
    Subject,
    Text,
    as_list,
    as_listed,
    spelled_as,
)
from mieeg_bench.errors import InputError, check_known

ALIGNMENTS = ("euclidean", "riemannian", "causal-euclidean", "causal-riemannian")
SILENT = 1.01  # a command rule's threshold that no probability reaches


def check_alignment(method: Any) -> str | None:
    """Return one of `ALIGNMENTS` in its usual spelling, or None for no alignment."""
    if method in (None, False, "none"):
        return None
    return check_known(spelled_as(method, ALIGNMENTS), ALIGNMENTS, "unknown alignment")


def is_causal(alignment: str | None) -> bool:
    """Tell whether an alignment uses only the trials so far."""
    return (alignment or "").startswith("causal")


def count_samples(seconds: float, sfreq: float) -> int:
    """Return the samples of a window, wherever it starts. Its end is exclusive."""
    return round(seconds * sfreq)


def samples_to_cut(n_times: int, sfreq: float, rate: float) -> int:
    """Return how many samples of a recording at `rate` give `n_times` at `sfreq`."""
    return math.ceil(n_times * rate / sfreq - 1e-6)


def _by_subject(value: Any) -> Any:
    return value if isinstance(value, dict) else {"all": value}


_Channels = Annotated[list[Text], BeforeValidator(as_list)]


class TrialSettings(Section):
    """A study's `trials`. None leaves a setting to the dataset, or its step out."""

    classes: Names | None = None
    tmin: Number = 0.0
    tmax: Number | None = None
    band: Annotated[list[Number | None], Field(min_length=2, max_length=2)] | None = [4.0, 40.0]
    filter: Literal["causal", "iir", "fir"] = "causal"
    sfreq: Annotated[Number, Field(gt=0, le=10_000)] | None = 250.0
    channels: Names | None = None
    reference: Names | None = None
    notch: Annotated[list[Annotated[Number, Field(gt=1)]], *SOME] | None = None
    bad_channels: Annotated[dict[Subject, _Channels], BeforeValidator(_by_subject)] | None = None
    max_amplitude: Annotated[Number, Field(gt=0)] | None = None
    align: Annotated[str | None, BeforeValidator(check_alignment)] = None

    @property
    def edges(self) -> tuple[float | None, float | None]:
        """The band's ends in Hz. None is an open end."""
        low, high = self.band or (None, None)
        return low, high

    @property
    def highest_edge(self) -> float:
        """The frequency in Hz that a signal must hold for this band."""
        low, high = self.edges
        return high or low or 0

    @property
    def reference_sites(self) -> list[str]:
        """The electrodes of the reference, unless it is the average."""
        return [] if self.reference == ["average"] else self.reference or []

    @property
    def bad_for_all(self) -> list[str]:
        """The channels that are interpolated in every subject."""
        return (self.bad_channels or {}).get("all", [])

    @property
    def named_channels(self) -> dict[str, list[str]]:
        """The channels that each setting names."""
        bads = [name for names in (self.bad_channels or {}).values() for name in names]
        return {
            "channels": self.channels or [],
            "bad_channels": bads,
            "reference": self.reference_sites,
        }

    def changed(self, **values: Any) -> Self:
        """Return a copy with other values, unchecked."""
        return self.model_copy(update=values)

    def for_subject(self, subject: Any) -> Self:
        """Return the settings in which a subject's own bad channels are bad for all."""
        return self.with_bad((self.bad_channels or {}).get(as_listed(subject), []))

    def with_bad(self, channels: list[str]) -> Self:
        """Return the settings for one subject, in whom these channels are bad too."""
        return self.changed(bad_channels={"all": sorted({*self.bad_for_all, *channels})})

    def check(self) -> None:
        low, high = self.edges
        if self.classes and len(self.classes) < 2:
            raise InputError("`classes` needs at least two classes.")
        if self.tmax is not None and self.tmax <= self.tmin:
            raise InputError(f"`tmax` ({self.tmax:g}) must lie after `tmin` ({self.tmin:g}).")
        if (low or 0) < 0 or (high is not None and high <= (low or 0)):
            raise InputError(
                f"`band` must rise from 0 Hz or more, such as [4, 40], not {self.band}."
            )
        if self.sfreq and self.highest_edge >= self.sfreq / 2:
            raise InputError(
                f"`band` reaches {self.highest_edge:g} Hz, but the Nyquist frequency at `sfreq` "
                f"{self.sfreq:g} is {self.sfreq / 2:g} Hz. Lower the band or raise the rate."
            )


class Online(Section):
    """A study's `online`, in seconds. Training chooses the parts of the rule that are None."""

    window: Annotated[Number, Field(ge=0.1, le=30)] = 2.0
    step: Annotated[Number, Field(ge=0.02, le=30)] = 0.25
    false_per_minute: Annotated[Number, Field(ge=0)] = 2.0
    smoothing: Annotated[Number, Field(ge=0)] | None = None
    threshold: Annotated[Number, Field(ge=0, le=SILENT)] | None = None
    dwell: Annotated[Number, Field(ge=0)] | None = None
    refractory: Annotated[Number, Field(ge=0)] | None = None

    @property
    def rule(self) -> dict[str, Any]:
        """The settings by which probabilities become commands."""
        return self.model_dump(include={"smoothing", "threshold", "dwell", "refractory"})

    @property
    def is_silent(self) -> bool:
        """Whether the rule can give no command."""
        return self.threshold is not None and self.threshold > 1

    def check(self) -> None:
        if self.step > self.window:
            raise InputError(
                "`step` is longer than `window`, so samples would be skipped. Shorten it."
            )
