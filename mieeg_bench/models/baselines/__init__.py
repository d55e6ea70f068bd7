"""The comparison networks that braindecode lacks."""

from mieeg_bench.models.baselines.coratt import CorAtt
from mieeg_bench.models.baselines.graph_cspnet import GraphCSPNet
from mieeg_bench.models.baselines.mscformer import MSCFormer
from mieeg_bench.models.baselines.tensor_cspnet import TensorCSPNet
from mieeg_bench.models.baselines.tsmnet import TSMNet
from mieeg_bench.models.baselines.tsseffnet import TSSEFFNet

__all__ = ["CorAtt", "GraphCSPNet", "MSCFormer", "TSMNet", "TSSEFFNet", "TensorCSPNet"]
