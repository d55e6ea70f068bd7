"""What can go wrong with a recording after a model was trained: lost electrodes, noise, a shift."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
from scipy.fft import irfft, rfft
from scipy.spatial.transform import Rotation

from mieeg_bench.core.digests import digest
from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.cleaning import HEAD_CENTRE, mixing_matrix
from mieeg_bench.preprocessing.settings import TrialSettings

_FEWEST_TO_SHIFT = 8  # electrodes


@dataclass(frozen=True)
class Disturbance:
    """A sweep's `test.<kind>` at one `amount`. `band` is what the trials were filtered to."""

    kind: str
    amount: float
    draw: int
    band: tuple[float | None, float | None]

    def check(self, ch_names: Sequence[str]) -> None:
        """Refuse channels to which it cannot happen."""
        n_chans = len(ch_names)
        if self.kind.endswith("_channels") and self.amount >= n_chans:
            raise InputError(f"the trials have {n_chans} channels. Lose {n_chans - 1} at most.")
        if self.kind in ("interpolated_channels", "cap_shift"):
            for name, position in zip(ch_names, _positions(ch_names), strict=True):
                if not np.nan_to_num(position).any():
                    raise InputError(
                        f'the place of channel "{name}" is unknown. Give it its 10-05 name with '
                        "`rename`, or leave it out."
                    )
        if self.kind == "cap_shift" and n_chans < _FEWEST_TO_SHIFT:
            raise InputError(
                f"{n_chans} electrodes cannot tell the signal between them, and a shift needs "
                f"{_FEWEST_TO_SHIFT}. Sweep it in a study of the denser caps."
            )

    def __call__(self, values: np.ndarray, info: TrialInfo, subject: object) -> np.ndarray:
        """Return a changed copy of all trials (trials, channels, times) of one subject.

        What is random follows from the subject and the draw alone. So a larger amount loses the
        same electrodes and more, or moves the cap further in the same direction.
        """
        rng, names = np.random.default_rng(int(digest(str(subject), self.draw), 16)), info.ch_names
        if self.kind == "noise":
            return with_noise(values, self.amount, self.band, info.sfreq, rng)
        if self.kind == "cap_shift":
            mixing = shift_matrix(names, self.amount, rng.uniform(0, 2 * np.pi))
        else:
            lost = rng.permutation(names)[: int(self.amount)].tolist()
            mixing = np.diag(~np.isin(names, lost))
            if self.kind == "interpolated_channels":
                mixing = _interpolating(standard_info(names), lost)
        return mixing.astype(values.dtype) @ values


def with_noise(
    values: np.ndarray,
    size: float,
    band: tuple[float | None, float | None],
    sfreq: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Add to each channel its own Gaussian noise, which is white within the band.

    Its RMS is `size` times the median RMS of a channel in a trial.
    """
    n_times, noisy = values.shape[-1], np.array(values)
    low, high = round((band[0] or 0) * n_times / sfreq), round((band[1] or sfreq) * n_times / sfreq)
    bins = np.arange(n_times // 2 + 1)
    passed = (low <= bins) & (bins <= high)
    gain = size * np.median([trial.std(-1) for trial in values]) / np.sqrt(passed.mean())
    for trial in noisy:  # one at a time, since windows are many
        trial += gain * irfft(passed * rfft(rng.standard_normal(trial.shape)), n_times)
    return noisy


def shift_matrix(ch_names: Sequence[str], centimetres: float, direction: float) -> np.ndarray:
    """Return what the electrodes record (rows) of what they would record in their places.

    The cap turns about the head's centre, until its top has moved so far in `direction`, which is
    0 to the right and π/2 to the nose. A spline smooths even where nothing moves. So only its
    change between the old and the new places is added to the signal.
    """
    n_chans, old = len(ch_names), _positions(ch_names) - HEAD_CENTRE
    angle = centimetres / 100 / np.linalg.norm(old, axis=1).mean()
    new = Rotation.from_rotvec(angle * np.array([-np.sin(direction), np.cos(direction), 0])).apply(
        old
    )
    info = mne.create_info(3 * n_chans, 1.0, "eeg")
    for channel, position in zip(info["chs"], np.vstack([old, old, new]), strict=True):
        channel["loc"][:3] = position + HEAD_CENTRE
    _, at_old, at_new = np.split(_interpolating(info, info.ch_names[n_chans:])[:, :n_chans], 3)
    return np.eye(n_chans) + at_new - at_old


def _positions(ch_names: Sequence[str]) -> np.ndarray:
    return np.array([channel["loc"][:3] for channel in standard_info(ch_names)["chs"]])


def _interpolating(info: mne.Info, names: list[str]) -> np.ndarray:
    return mixing_matrix(info, TrialSettings(bad_channels={"all": names}))
