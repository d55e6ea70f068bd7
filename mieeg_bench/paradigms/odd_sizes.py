"""Trials and channels whose size is far from the rest of their run."""

from collections.abc import Iterator, Sequence

import numpy as np

from mieeg_bench.signal.amplitude import trial_amplitude

_FAR = 30  # times
_FAINT = 1e-6  # volts
_FLAT = 1e-5  # of the other channels. Those are named as flat


def dead_trials(trials: np.ndarray) -> np.ndarray:
    """Find trials in which only an amplifier's last bit flickers, or a gap was filled in."""
    sizes = trial_amplitude(trials)
    return sizes < min(_FAINT, np.quantile(sizes, 0.9) / _FAR)


def odd_sizes(trials: np.ndarray, ch_names: Sequence[str]) -> Iterator[str]:
    """Yield a warning for what a median over the whole run would hide."""
    sizes = np.median(trials.std(-1), axis=0)
    usual = np.quantile(sizes, 0.5, method="nearest")
    odd = (sizes > _FAR * usual) | ((sizes < usual / _FAR) & (sizes > _FLAT * usual))
    if usual and odd.any():
        yield (
            f"Over {_FAR} times larger or smaller than the other channels: "
            f"{', '.join(np.array(ch_names)[odd])}. Correct the unit in the file, or list it as a "
            "bad channel"
        )
    sizes = trial_amplitude(trials)
    if (sizes > _FAR * np.quantile(sizes, 0.25, method="lower")).any():
        yield (
            f"Some trials are over {_FAR} times larger than others, so their results mean little. "
            "Mark that span as bad in the file, or set `trials.max_amplitude`"
        )
