"""Signal code: arrays in, arrays out."""

from mieeg_bench.signal.kplv import kplv
from mieeg_bench.signal.mvmd import mvmd
from mieeg_bench.signal.regions import assign_regions

__all__ = ["assign_regions", "kplv", "mvmd"]
