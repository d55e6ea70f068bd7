"""The part of MFMSRNet that learns nothing, and so can be computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.core.trials import MatrixFeatures
from mieeg_bench.errors import InputError
from mieeg_bench.signal.kplv import BANDS, RIDGE, SIGMA, Bands, check_kernel, checked_bands, kplv

REFERENCE = "average"

_CHUNK_TRIALS = 64


@dataclass(frozen=True)
class PhaseKernels(MatrixFeatures):
    """Matrix logarithms of kernel PLV, as float32 (trials, channels, bands, channels).

    Each kernel K = U diag(e) Uᵀ of `kplv`, whose settings these are, becomes U diag(log e) Uᵀ.
    """

    # Whitening mixes the channels, and with them the phases whose locking tells the classes apart.
    is_centred: ClassVar[bool] = True

    bands: Bands = BANDS
    sigma: float = SIGMA
    ridge: float = RIDGE
    reference: str | None = REFERENCE

    def __post_init__(self) -> None:
        check_kernel(self.sigma, self.ridge, self.reference)
        # One spelling, so that equal settings compare, hash and print alike.
        object.__setattr__(self, "bands", checked_bands(self.bands))
        object.__setattr__(self, "sigma", float(self.sigma))
        object.__setattr__(self, "ridge", float(self.ridge))

    def __call__(self, x: np.ndarray, ch_names: Sequence[str], sfreq: float) -> np.ndarray:
        """Transform plain trials (trials, channels, times)."""
        n_chans = len(ch_names)
        if x.ndim != 3 or x.shape[1] != n_chans:
            raise InputError(
                f"The trials have shape {x.shape}. With {n_chans} channel names, "
                f"give (trials, {n_chans}, times)."
            )
        # Working in one order makes even the rounding independent of the order given.
        order = canonical_order(ch_names)
        back = np.argsort(order).tolist()
        features = np.empty((len(x), n_chans, len(self.bands), n_chans), np.float32)
        for start in range(0, len(x), _CHUNK_TRIALS):
            chunk = slice(start, start + _CHUNK_TRIALS)
            trials = np.take(x[chunk], order, axis=1)
            kernels = kplv(trials, sfreq, self.bands, self.sigma, self.ridge, self.reference)
            values, vectors = np.linalg.eigh(kernels)
            if values.min() <= 0:
                raise InputError(f"ridge={self.ridge:g} is lost in rounding. Use {RIDGE}.")
            logarithms = (vectors * np.log(values)[..., None, :]) @ vectors.mT
            features[chunk] = self.reorder(logarithms.swapaxes(1, 2), back)
        return features
