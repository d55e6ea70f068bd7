"""The networks. Importing them enters each in braindecode's registry under its class name."""

from braindecode.models.util import models_dict

from mieeg_bench.models.mbft import MBFT
from mieeg_bench.models.mfmsrnet import MFMSRNet
from mieeg_bench.models.rmfnet import RMFNet

__all__ = ["MBFT", "MFMSRNet", "RMFNet"]

models_dict.update({network.__name__: network for network in (MBFT, MFMSRNet, RMFNet)})
