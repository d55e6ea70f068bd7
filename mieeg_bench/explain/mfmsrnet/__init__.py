"""What MFMSRNet learned: its attention to bands, and the connectivity that it fuses."""

from collections.abc import Iterator

from mieeg_bench.explain.mfmsrnet.by_class import band_attention, small_world
from mieeg_bench.explain.mfmsrnet.links import strongest_links
from mieeg_bench.explain.mfmsrnet.matrices import bands_and_fused, region_connectivity
from mieeg_bench.explain.mfmsrnet.sample import sample_of
from mieeg_bench.explain.saved_models import Analysis, Explained


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the analyses that this variant and its channels allow."""
    sample = sample_of(explained)
    for make in band_attention, region_connectivity, strongest_links, small_world, bands_and_fused:
        if analysis := make(sample):
            yield analysis
