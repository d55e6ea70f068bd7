"""MI-MBFT and its layers."""

from mieeg_bench.models.mbft.network import MBFT

__all__ = ["MBFT"]
