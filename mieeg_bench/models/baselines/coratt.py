"""CorAtt-MIX: self-attention among the correlation matrices of a trial's segments."""

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn

from mieeg_bench.models.checks import check_length, check_option
from mieeg_bench.models.layers.spd import expm, floored_logm

FORMS = ("released", "intended")

_DESIGN_SFREQ, _KERNEL = 125, 12
_SPATIAL_MAPS, _MAPS = 22, 20
_SEGMENTS = 3
_MIN_TIMES = 2 * _MAPS * _SEGMENTS  # a segment needs well more samples than there are maps
_RIDGE = 1e-5


class CorAtt(EEGModuleMixin, nn.Module):
    """Correlation attention network, with the log-scaled and the off-log geometry (MIX).

    From "A Correlation Manifold Self-Attention Network for EEG Decoding". It needs `sfreq`: the
    temporal kernel lasts about 0.1 s at every rate. For T samples::

        convolutions   22 spatial filters, then 20 temporal ones       (batch, 20, about T)
                       the correlations of three segments              (batch, 3, 20, 20)
                       attention among their logarithms                (batch, 3, 20, 20)
        final_layer    linear, on the lower triangles of the off-log   (batch, classes)

    Parameters
    ----------
    form : "released" or "intended"
        The authors' code transposes the attention weights, and rescales the attention's output in
        place of its exponential. "released" does the same, and "intended" does neither.
    """

    n_chans: int
    n_outputs: int
    n_times: int
    sfreq: float
    needs_float64 = True

    def __init__(
        self,
        n_chans: int | None = None,
        n_outputs: int | None = None,
        n_times: int | None = None,
        sfreq: float | None = None,
        chs_info: list[dict] | None = None,
        input_window_seconds: float | None = None,
        *,
        form: str = "released",
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        check_option("form", form, FORMS)
        check_length("CorAtt", self.n_times, _MIN_TIMES)
        self.form = form
        kernel = round(_KERNEL * self.sfreq / _DESIGN_SFREQ)
        self.convolutions = nn.Sequential(
            nn.Conv1d(self.n_chans, _SPATIAL_MAPS, 1),
            nn.BatchNorm1d(_SPATIAL_MAPS),
            nn.Conv1d(_SPATIAL_MAPS, _MAPS, kernel, padding=kernel // 2),
            nn.BatchNorm1d(_MAPS),
        )
        # One free matrix each for the rotation of queries, keys and values.
        self.generators = nn.Parameter(2 * torch.randn(3, _MAPS, _MAPS) - 1)
        self.final_layer = nn.Linear(_SEGMENTS * _MAPS * (_MAPS + 1) // 2, self.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times) to logits (batch, classes)."""
        segments = self.convolutions(x).double().tensor_split(_SEGMENTS, dim=2)
        correlations = torch.stack([_correlation(segment) for segment in segments], dim=1)
        tangent = self._off_log(self._attend(_log_scaled(correlations)))
        rows, columns = torch.tril_indices(_MAPS, _MAPS, device=x.device)
        return self.final_layer(tangent[..., rows, columns].flatten(1).to(x.dtype))

    def _attend(self, logarithms: Tensor) -> Tensor:
        skew = (self.generators - self.generators.mT).double()
        identity = _identity(skew)
        rotations = torch.linalg.solve(identity + skew, identity - skew)[:, None, None]
        queries, keys, values = _off(rotations @ logarithms @ rotations.mT)
        distances = torch.linalg.matrix_norm(queries[:, :, None] - keys[:, None])
        weights = (1 / (1 + distances.log1p())).softmax(2)
        if self.form == "released":
            weights = weights.mT
        return torch.einsum("bij,bjmn->bimn", weights, values)

    def _off_log(self, attended: Tensor) -> Tensor:
        exponential = expm(attended)
        numerator = attended if self.form == "released" else exponential
        return _off(floored_logm(numerator / _deviation_products(exponential)))


def _correlation(segment: Tensor) -> Tensor:
    centred = segment - segment.mean(2, keepdim=True)
    scatter = centred @ centred.mT
    trace = centred.square().sum((1, 2), keepdim=True).clamp(min=torch.finfo(torch.float32).tiny)
    covariance = scatter / trace + _RIDGE * _identity(scatter)
    return covariance / _deviation_products(covariance)


def _log_scaled(correlations: Tensor) -> Tensor:
    """log(diag(x) R diag(x)), with x one damped Newton step from all ones towards R x = 1 / x."""
    with torch.no_grad():
        residual = correlations.sum(-1, keepdim=True) - 1
        step = torch.linalg.solve(correlations + _identity(correlations), residual)
        scales = 1 - step / (1 + (residual.mT @ step).sqrt())
    return floored_logm(scales * correlations * scales.mT)


def _deviation_products(matrices: Tensor) -> Tensor:
    deviations = matrices.diagonal(dim1=-2, dim2=-1).sqrt()
    return deviations[..., :, None] * deviations[..., None, :]


def _off(matrices: Tensor) -> Tensor:
    return matrices * (1 - _identity(matrices))


def _identity(like: Tensor) -> Tensor:
    return torch.eye(_MAPS, dtype=like.dtype, device=like.device)
