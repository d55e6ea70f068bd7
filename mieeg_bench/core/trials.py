"""An array of trials that knows its channels, since MOABB hands pipelines nothing but arrays."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from mieeg_bench.errors import InputError, check_known


class Features(Protocol):
    """A transform that sees one trial and no label, so that it can be computed once.

    Each is a frozen dataclass whose fields are named as the network's own arguments. Its output is
    float32 with four axes, (trials, channels, ...), which tells it from plain trials.

    `align` whitens the trials that they are computed from. If their class has `is_centred = True`,
    it leaves the trials as they are, and subtracts the features' own mean.
    """

    def __call__(self, x: np.ndarray, ch_names: Sequence[str], sfreq: float) -> np.ndarray:
        """Transform plain trials (trials, channels, times)."""

    def reorder(self, features: np.ndarray, order: Sequence[int]) -> np.ndarray:
        """Return the features that the trials `x[:, order]` would have given."""

    def signal(self, features: np.ndarray) -> np.ndarray | None:
        """Return a view of the plain trials inside `features`, or None if they hold none."""


def is_centred(features: Any) -> bool:
    """Tell whether these features, or those of this class, are aligned by centring them."""
    return getattr(features, "is_centred", False)


class MatrixFeatures:
    """Features (trials, channels, matrices, channels). They hold no signal that could be scaled."""

    def reorder(self, features: np.ndarray, order: Sequence[int]) -> np.ndarray:
        return features.take(order, axis=1).take(order, axis=3)

    def signal(self, features: np.ndarray) -> None:
        return None


@dataclass(frozen=True)
class TrialInfo:
    """What the values mean. `features` is the transform applied to them, None for plain trials.

    `centring` aligns a session's features. Plain trials that have it still await that.
    """

    ch_names: tuple[str, ...]
    sfreq: float
    n_times: int
    features: Features | None = None
    centring: Callable[[np.ndarray], np.ndarray] | None = field(default=None, compare=False)
    is_whitened: bool = field(default=False, compare=False)  # by a paradigm, for any pipeline


class Trials(np.ndarray):
    """Trials (trials, channels, ...) with their `info` and, if known, each trial's subject.

    Both survive pickling, arithmetic and the choice of trials. Whatever else changes the layout
    leaves `info` None, so that names never go with the wrong rows.
    """

    info: TrialInfo | None
    subjects: np.ndarray | None

    def __new__(
        cls, values: np.ndarray, info: TrialInfo, subjects: np.ndarray | None = None
    ) -> "Trials":
        trials = np.asarray(values).view(cls)
        trials.info, trials.subjects = info, subjects
        return trials

    def __array_finalize__(self, source: Any) -> None:
        self.info = self.subjects = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if self.info is not None and array.shape == self.shape:
            return Trials(array, self.info, self.subjects)
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __getitem__(self, index: Any) -> Any:
        values = np.asarray(self)[index]
        if self.info is None or np.ndim(values) != self.ndim:
            return values
        parts = list(index) if isinstance(index, tuple) else [index]
        while parts and (parts[-1] is Ellipsis or _is_everything(parts[-1])):
            parts.pop()
        if len(parts) <= 1:
            subjects = None if self.subjects is None else self.subjects[tuple(parts)]
            return Trials(values, self.info, subjects)
        if len(parts) == 2 and _is_everything(parts[0]) and self.info.features is None:
            names = tuple(np.array(self.info.ch_names)[parts[1]].tolist())
            return Trials(values, replace(self.info, ch_names=names), self.subjects)
        return values

    def gather(self, chosen: np.ndarray) -> np.ndarray:
        """Return a float32 copy of some trials."""
        return np.asarray(self)[chosen].astype(np.float32, order="C", copy=False)

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return self.__array_wrap__(np.asarray(self).astype(*args, **kwargs))

    def copy(self, order: Any = "C") -> Any:
        return self.astype(self.dtype, order=order)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    __copy__ = copy

    def __reduce_ex__(self, protocol: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return Trials, (np.asarray(self), self.info, self.subjects)


def _is_everything(part: object) -> bool:
    return isinstance(part, slice) and part == slice(None)


def channel_indices(wanted: Sequence[str], present: Sequence[str], where: str) -> list[int]:
    """Return the position of each wanted channel, or say that `where` lacks it."""
    return [present.index(check_known(name, present, f"{where} has no channel")) for name in wanted]


def pick_channels(trials: Trials, names: Sequence[str], where: str = "The input") -> Trials:
    """Return the trials with these channels in this order, without a copy if they have them so."""
    info = trials.info
    assert info is not None
    if tuple(names) == info.ch_names:
        return trials
    order = channel_indices(names, info.ch_names, where)
    if info.features is None:
        return trials[:, order]
    if len(order) != len(info.ch_names):
        raise InputError(
            f"{where} has features made from other channels than {', '.join(names)}. "
            "Give the paradigm these channels."
        )
    values = info.features.reorder(np.asarray(trials), order)
    return Trials(values, replace(info, ch_names=tuple(names)), trials.subjects)


def with_features(trials: Trials, features: Features | None) -> Trials:
    """Return the trials in the form that `features` gives, or plain if it is None."""
    info = trials.info
    assert info is not None
    if info.features == features:
        return trials
    if info.features is None and info.centring:
        raise InputError(
            "Features are centred on whole sessions, and these trials no longer know theirs. "
            "Give this pipeline `align: none`."
        )
    if info.is_whitened and is_centred(features):
        warnings.warn(
            f"{type(features).__name__} of whitened trials decode poorly. Give `align` to the "
            "network's own paradigm, which centres them instead.",
            stacklevel=2,
        )
    values = np.asarray(trials)
    plain = values if info.features is None else info.features.signal(values)
    if plain is None:
        raise InputError(
            f"The paradigm computed {info.features}, but the network needs "
            f"{features or 'plain trials'}. Use the network's own paradigm, and state each setting "
            "in one place only."
        )
    if features is not None:
        plain = features(plain.astype(np.float32, copy=False), info.ch_names, info.sfreq)
    return Trials(plain, replace(info, features=features), trials.subjects)


def join_runs(runs: Sequence[tuple[str, Trials]], axis: int = 0) -> Trials:
    """Join runs, given by their names. Channels are matched by name to the first run's."""
    info = runs[0][1].info
    assert info is not None
    for name, run in runs:
        assert run.info is not None
        if run.info.sfreq != info.sfreq:
            raise InputError(f"{name} has another sampling rate than the first run. Resample.")
        if differing := set(run.info.ch_names) ^ set(info.ch_names):
            raise InputError(
                f"{name} and the first run differ in channels {', '.join(sorted(differing))}. "
                "A file lacks them or marks them as bad. List the channels to use, or those to "
                "interpolate as bad."
            )
    picked = [pick_channels(run, info.ch_names) for _, run in runs]
    return Trials(np.concatenate(picked, axis), info)
