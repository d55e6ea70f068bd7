"""MFMSRNet: phase-locking kernels of several bands, fused and read at three spatial scales."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.models.checks import check_drop_prob, check_option, check_subset
from mieeg_bench.models.spd import BiSRe, ExpEig, Submatrices, UpperTriangles
from mieeg_bench.signal.hemispheres import hemisphere_blocks, hemisphere_order, local_windows
from mieeg_bench.signal.kplv import BANDS, RIDGE, SIGMA, Bands, check_trials
from mieeg_bench.signal.phase_kernels import REFERENCE, PhaseKernels

SCALES = ("whole", "hemispheres", "local")
BAND_ATTENTIONS = ("mlp", "self", "equal")

_WINDOW_SIZE = 5
_ATTENTION_WIDTH = 16
_ATTENTION_HEADS = 2


class MFMSRNet(EEGModuleMixin, nn.Module):
    """Multi-frequency and multi-scale Riemannian network [1].

    It needs `sfreq`, and `chs_info` with standard electrode names. A BiSRe layer is a bilinear map
    as in SPDNet [2], and then a softplus on the eigenvalues. For C channels and B bands:

        features      logarithm of each band's kernel of phase locking    (batch, C, B, C)
        attention     a weight for each band                              (batch, B)
        exp           exponential of the weighted sum of the logarithms   (batch, C, C)
        fused_bisre   two BiSRe layers                                    (batch, C, C)
        branches      whole brain, hemispheres and local windows
                      submatrices, two BiSRe layers, logarithm            (batch, blocks, n, n)
                      upper triangles, joined over the branches           (batch, features)
        final_layer   batch norm, dropout, linear                         (batch, classes)

    The 22 channels of BCI IV 2a give one matrix of size 22, four of size 14 and ten of size 5.
    Channel order and units do not matter. `band_weights(x)` returns the attention to the bands.

    Plain trials are filtered on the CPU in every call, and get no gradient. To do that once, pass
    the network the output of `network.features(trials, ch_names, sfreq)`, as a study and the
    paradigm `PhaseLocking` do.

    Parameters
    ----------
    bands : sequence of (low, high)
        Frequency bands in Hz, one kernel each. The default is 8–13, 13–20, 20–30 and 30–40.
    sigma : float
        Width of the Gaussian kernel.
    ridge : float
        Added to the kernel's diagonal.
    reference : "average" or None
        The reference under which phases are measured. The average removes the phase that all
        channels share through the reference electrode. None keeps the recording's.
    band_attention : "mlp", "self" or "equal"
        How the bands are weighted: by a small perceptron, by two heads of self-attention, or alike.
    bisre_before_fusion : bool
        Give each band its own first two BiSRe layers, in place of two after the fusion.
    scales : sequence of "whole", "hemispheres", "local"
        The branches to use.
    window_size : int or None
        Channels in a local window. None is 5, or all channels if there are fewer.
    window_step : int
        Channels from one local window to the next.
    softplus_beta : float
        Sharpness of the rectifier. It lifts eigenvalues below about 1 / beta. Values from 1e2 to
        1e5 do about equally well.
    bimap_gain : float
        Each bilinear map is the identity plus this multiple of a free matrix. Under Adam that
        scales the map's learning rate. At 1 the maps overfit within a few epochs.
    head_gain : float or None
        Scales what the linear layer reads. None is one over the root of the features' number.
    standardize : bool
        Standardise the tangent features by batch normalisation.
    drop_prob : float
        Dropout on the tangent features.
    activation : type of nn.Module
        Activation in the band attention.

    References
    ----------
    [1] "MFMSRNet: An Interpretable Multi-frequency and Multi-scale Riemannian Network for Motor
    Imagery Decoding".

    [2] Huang and Van Gool (2017), "A Riemannian Network for SPD Matrix Learning", AAAI 31.
    """

    features_type = PhaseKernels
    needs_float64 = True
    order: Tensor
    head_gain: Tensor
    n_chans: int
    n_outputs: int
    sfreq: float

    def __init__(
        self,
        n_chans: int | None = None,
        n_outputs: int | None = None,
        n_times: int | None = None,
        sfreq: float | None = None,
        chs_info: list[dict] | None = None,
        input_window_seconds: float | None = None,
        *,
        bands: Bands = BANDS,
        sigma: float = SIGMA,
        ridge: float = RIDGE,
        reference: str | None = REFERENCE,
        band_attention: str = "mlp",
        bisre_before_fusion: bool = False,
        scales: Sequence[str] = SCALES,
        window_size: int | None = None,
        window_step: int = 2,
        softplus_beta: float = 1e4,
        bimap_gain: float = 0.1,
        head_gain: float | None = None,
        standardize: bool = True,
        drop_prob: float = 0.0,
        activation: type[nn.Module] = nn.ELU,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        if chs_info is None or (sfreq is None and None in (n_times, input_window_seconds)):
            raise InputError(
                "MFMSRNet needs channel names and the sampling rate. Give chs_info=info['chs'] "
                "and sfreq, or fit the classifier on MNE Epochs."
            )
        check_option("band_attention", band_attention, BAND_ATTENTIONS)
        check_subset("scales", scales, SCALES)
        check_drop_prob(drop_prob)
        _check_positive(
            softplus_beta=softplus_beta,
            bimap_gain=bimap_gain,
            head_gain=1 if head_gain is None else head_gain,
        )
        self.features = PhaseKernels(bands, sigma, ridge, reference)
        check_trials(self.n_chans, n_times, self.sfreq, self.features.bands, reference)
        self.ch_names = [channel["ch_name"] for channel in chs_info]
        order = hemisphere_order(self.ch_names)
        self.register_buffer("order", torch.tensor(order), persistent=False)

        def bisre_pair(size: int, logarithm: bool, stack: Sequence[int] = ()) -> nn.Sequential:
            return nn.Sequential(
                BiSRe(size, softplus_beta, bimap_gain, stack),
                BiSRe(size, softplus_beta, bimap_gain, stack, logarithm),
            )

        n_chans, n_bands = self.n_chans, len(self.features.bands)
        self.band_bisre = bisre_pair(n_chans, True, [n_bands]) if bisre_before_fusion else None
        self.attention = BandAttention(n_chans, band_attention, activation)
        self.exp = ExpEig()
        self.fused_bisre = nn.Identity() if bisre_before_fusion else bisre_pair(n_chans, False)

        self.branches = nn.ModuleDict()
        n_features = 0
        for scale in sorted(scales, key=SCALES.index):
            blocks = _blocks(scale, [self.ch_names[i] for i in order], window_size, window_step)
            size = len(blocks[0])
            self.branches[scale] = nn.Sequential(
                OrderedDict(
                    submatrices=Submatrices(blocks, n_chans),
                    bisre=bisre_pair(size, logarithm=True),
                    tangent=UpperTriangles(size),
                )
            )
            n_features += len(blocks) * size * (size + 1) // 2

        self.norm = nn.BatchNorm1d(n_features, affine=False) if standardize else nn.Identity()
        self.dropout = nn.Dropout(drop_prob)
        # Adam moves every weight by about `lr`, so unscaled, one step moves a logit by nearly 1.
        self.register_buffer("head_gain", torch.tensor(float(head_gain or n_features**-0.5)))
        self.final_layer = _zero_linear(n_features, self.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times), or their `features`, to logits (batch, classes)."""
        logarithms = self.band_logarithms(x)
        weights = self.attention(logarithms)
        fused = self.fused_bisre(self.exp((weights[..., None, None] * logarithms).sum(1)))
        tangent = torch.cat([branch(fused) for branch in self.branches.values()], dim=1)
        features = self.dropout(self.norm(tangent.to(self.final_layer.weight.dtype)))
        return self.final_layer(self.head_gain * features)

    def band_weights(self, x: Tensor) -> Tensor:
        """Return each trial's attention to the bands, (batch, bands). Rows sum to one."""
        return self.attention(self.band_logarithms(x))

    def band_logarithms(self, x: Tensor) -> Tensor:
        """Return what is fused: float64 (batch, bands, channels, channels), hemisphere order."""
        if x.ndim == 3:
            trials = x.numpy(force=True)
            x = torch.from_numpy(self.features(trials, self.ch_names, self.sfreq)).to(x.device)
        shape = (self.n_chans, len(self.features.bands), self.n_chans)
        if x.shape[1:] != shape:
            raise InputError(
                f"MFMSRNet takes trials (batch, {self.n_chans}, times) or phase kernels (batch, "
                f"{', '.join(map(str, shape))}), not {tuple(x.shape)}. Give the network and its "
                "paradigm the same channels and bands."
            )
        logarithms = x.index_select(1, self.order).transpose(1, 2).double()
        logarithms = logarithms.gather(3, self.order.expand_as(logarithms))
        return logarithms if self.band_bisre is None else self.band_bisre(self.exp(logarithms))


class BandAttention(nn.Module):
    """Weigh each band by the diagonal and the row means of its logarithm. Weights start equal."""

    def __init__(self, n_chans: int, kind: str, activation: type[nn.Module]) -> None:
        super().__init__()
        self.score: nn.Sequential | None = None
        if kind != "equal":
            self.score = nn.Sequential(
                nn.Linear(2 * n_chans, _ATTENTION_WIDTH),
                activation(),
                *([_SelfAttention()] if kind == "self" else []),
                _zero_linear(_ATTENTION_WIDTH, 1, bias=False),  # softmax ignores a bias
            )

    def forward(self, logarithms: Tensor) -> Tensor:
        """Map (batch, bands, channels, channels) to weights (batch, bands)."""
        if self.score is None:
            return logarithms.new_full(logarithms.shape[:2], 1 / logarithms.shape[1])
        embedding = torch.cat([logarithms.diagonal(dim1=2, dim2=3), logarithms.mean(3)], dim=2)
        scores = self.score(embedding.to(next(self.parameters()).dtype))
        return scores.squeeze(2).double().softmax(1)


class _SelfAttention(nn.Module):
    """Let each band's embedding see the others'."""

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.MultiheadAttention(_ATTENTION_WIDTH, _ATTENTION_HEADS, batch_first=True)

    def forward(self, bands: Tensor) -> Tensor:
        return bands + self.heads(bands, bands, bands, need_weights=False)[0]


def _zero_linear(n_in: int, n_out: int, bias: bool = True) -> nn.Linear:
    """Few trials give few steps, too few to unlearn a random start."""
    layer = nn.Linear(n_in, n_out, bias)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _blocks(scale: str, ch_names: list[str], size: int | None, step: int) -> list[list[int]]:
    n_chans = len(ch_names)
    if scale == "hemispheres":
        return hemisphere_blocks(ch_names)
    if scale == "local":
        return local_windows(n_chans, min(_WINDOW_SIZE, n_chans) if size is None else size, step)
    return [list(range(n_chans))]


def _check_positive(**numbers: float) -> None:
    for name, value in numbers.items():
        if isinstance(value, str) or not 0 < value < torch.inf:
            raise InputError(f"{name} is {value!r}. Give a positive number.")
