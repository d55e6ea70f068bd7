"""RMF-Net and its layers."""

from mieeg_bench.models.rmfnet.network import RMFNet

__all__ = ["RMFNet"]
