"""RMF-Net's attention, its modes, and their fractal measures."""

from collections.abc import Iterator

from mieeg_bench.explain.rmfnet.attention import mode_weights, region_attention
from mieeg_bench.explain.rmfnet.fractals import fractals_by_class, fractals_by_method
from mieeg_bench.explain.rmfnet.modes import mode_spectra, mode_tsne
from mieeg_bench.explain.rmfnet.sample import draw_sample
from mieeg_bench.explain.saved_models import Analysis, Explained


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the analyses that this variant of the network allows."""
    sample = draw_sample(explained)
    if len(sample.regions) > 1 and not sample.attention.empty:
        yield region_attention(sample)
    if sample.modes is not None:
        yield mode_spectra(sample, sample.modes)
        yield mode_weights(sample)
        yield mode_tsne(sample, sample.modes)
        yield fractals_by_method(sample, sample.modes)
    yield fractals_by_class(sample)
