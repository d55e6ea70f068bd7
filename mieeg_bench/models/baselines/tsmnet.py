"""spd-learn's TSMNet, with one SPD batch norm for each person."""

import torch
from braindecode.models.base import EEGModuleMixin
from spd_learn import models
from spd_learn.functional import sym_to_upper
from torch import Tensor, nn

from mieeg_bench.models import spd
from mieeg_bench.models.layers.spd import expm, matrix_function

_REMEMBERED = 50  # trials of a person
_KARCHER_STEPS = 5
_EPSILON = 1e-5
_SMALLEST = 1e-12  # eigenvalue


class TSMNet(EEGModuleMixin, nn.Module):
    """From "SPD domain-specific batch normalization to crack interpretable unsupervised domain
    adaptation in EEG" (Kobler et al., 2022). The sizes are named as in spd-learn.

    Parameters
    ----------
    n_people : int
        The number of training people. One more norm is kept for the tested person, which
        `adapt: batch_norm` fits.
    """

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
        n_people: int = 1,
        n_temp_filters: int = 4,
        temp_kernel_length: int = 25,
        n_spatiotemp_filters: int = 40,
        n_bimap_filters: int = 20,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        stock = models.TSMNet(
            self.n_chans,
            n_temp_filters,
            temp_kernel_length,
            n_spatiotemp_filters,
            n_bimap_filters,
            n_outputs=self.n_outputs,
        )
        self.cnn, self.covpool, self.spdnet = stock.cnn, stock.covpool, stock.spdnet
        self.spdbnorm = PersonNorm(n_bimap_filters, n_people + 1)
        self.final_layer = stock.head

    def forward(self, x: Tensor, person: Tensor | None = None) -> Tensor:
        """Map trials (batch, channels, times) to logits, by default as a tested person's."""
        if person is None:
            person = torch.full((len(x),), len(self.spdbnorm.n_seen) - 1, device=x.device)
        matrices = self.spdnet(self.covpool(self.cnn(x[:, None])))
        return self.final_layer(sym_to_upper(self.spdbnorm(matrices, person)).to(x.dtype))


class PersonNorm(nn.Module):
    """SPD momentum batch norm for each person, and the matrix logarithm after it.

    With a person's Fréchet mean G and variance v, it maps X to w · log(G^-½ X G^-½) / √(v + ε).
    Only the spread w is learned, and shared. A batch may hold a single trial of a person, so
    training too normalises with the running statistics. They move by `momentum`, or else by the
    batch's share of the person's last 50 trials.
    """

    running_mean: Tensor
    running_var: Tensor
    n_seen: Tensor

    def __init__(self, size: int, n_people: int) -> None:
        super().__init__()
        self.momentum: float | None = None
        self.log_spread = nn.Parameter(torch.zeros(()))
        self.register_buffer("running_mean", torch.eye(size).double().repeat(n_people, 1, 1))
        self.register_buffer("running_var", torch.ones(n_people).double())
        self.register_buffer("n_seen", torch.zeros(n_people, dtype=torch.int64))

    def forward(self, matrices: Tensor, person: Tensor) -> Tensor:
        """Map SPD matrices (batch, size, size) and their people (batch,) to tangent matrices."""
        people, member = person.unique(return_inverse=True)
        if self.training:
            tangent, variance = self._track(matrices.double(), people, member)
        else:
            mean, variance = self._statistics(people)
            tangent = _log_at(mean, member, matrices.double())
        return tangent * (self.log_spread.exp() * (variance + _EPSILON).rsqrt())[member, None, None]

    def _statistics(self, people: Tensor) -> tuple[Tensor, Tensor]:
        """Return these people's means and variances. One who is unknown gets the others' mean."""
        mean, variance, known = self.running_mean[people], self.running_var[people], self.n_seen > 0
        if known.any():
            mean[~known[people]] = self.running_mean[known].mean(0)
            variance[~known[people]] = self.running_var[known].mean()
        return mean, variance

    def _track(self, matrices: Tensor, people: Tensor, member: Tensor) -> tuple[Tensor, Tensor]:
        """Move the statistics towards the batch's, and return its tangents and the variances."""
        is_member = nn.functional.one_hot(member).T.double()  # (people, batch)
        counts = is_member.sum(1)

        def mean_of(values: Tensor) -> Tensor:
            return torch.tensordot(is_member / counts[:, None], values, 1)

        mean, n_seen = self.running_mean[people], self.n_seen[people]
        if (is_new := n_seen == 0).any():
            with torch.no_grad():
                fitted = mean_of(matrices)
                for _ in range(_KARCHER_STEPS):
                    fitted = _exp_at(fitted, mean_of(_log_at(fitted, member, matrices)))
                mean[is_new] = fitted[is_new]
        share = (counts / (n_seen + counts).clamp(max=_REMEMBERED)).clamp(max=1)
        if self.momentum is not None:
            share = torch.where(is_new, 1.0, self.momentum).to(share)
        tangent = _log_at(mean, member, matrices)
        step = share[:, None, None] * mean_of(tangent)
        tangent = tangent - step[member]  # as at the moved mean, to first order
        variance = self.running_var[people].lerp(mean_of(tangent.square().sum((1, 2))), share)
        with torch.no_grad():
            self.running_mean[people], self.running_var[people] = _exp_at(mean, step), variance
            self.n_seen[people] += counts.long()
        return tangent, variance


def _log_at(means: Tensor, member: Tensor, matrices: Tensor) -> Tensor:
    """log(G^-½ X G^-½), for each matrix X and its person's mean G."""
    whitening = matrix_function(means, _power(-0.5))[member]
    return matrix_function(whitening @ matrices @ whitening, _logarithm)


def _exp_at(means: Tensor, tangents: Tensor) -> Tensor:
    """G^½ exp(T) G^½, which undoes `_log_at`."""
    root = matrix_function(means, _power(0.5))
    return root @ expm(tangents) @ root


def _power(exponent: float) -> spd.EigenvalueMap:
    def power(eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
        positive = eigenvalues.clamp(min=_SMALLEST)
        return positive**exponent, exponent * positive ** (exponent - 1)

    return power


def _logarithm(eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
    positive = eigenvalues.clamp(min=_SMALLEST)
    return positive.log(), 1 / positive
