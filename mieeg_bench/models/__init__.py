"""The networks. Importing them enters each in braindecode's registry under its class name."""

from braindecode.models.util import models_dict

from mieeg_bench.models.baselines import (
    CorAtt,
    GraphCSPNet,
    MSCFormer,
    TensorCSPNet,
    TSMNet,
    TSSEFFNet,
)
from mieeg_bench.models.mbft.network import MBFT
from mieeg_bench.models.mfmsrnet import MFMSRNet
from mieeg_bench.models.rmfnet.network import RMFNet

__all__ = [
    "MBFT",
    "CorAtt",
    "GraphCSPNet",
    "MFMSRNet",
    "MSCFormer",
    "RMFNet",
    "TSMNet",
    "TSSEFFNet",
    "TensorCSPNet",
]

models_dict.update({name: globals()[name] for name in __all__})
