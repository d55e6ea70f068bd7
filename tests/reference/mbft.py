"""MI-MBFT layer by layer, from torch's stock modules."""

import torch
from torch import nn
from torch.nn import functional as F

SIZES = {"high": (5, 10), "mid1": (10, 20), "mid2": (20, 40), "low": (40, 80)}

# Parts of a parameter's name in MBFT, and what they are called here.
RENAMED = {
    "initial_features.convolution.": "",
    "initial_features.norm.": "norm.",
    "initial_features.excitation.gate.": "gate.",
    "attention.qkv.": "self_attn.in_proj_",
    "attention.output.": "self_attn.out_proj.",
    "fusion.qkv.": "fusion.in_proj_",
    "fusion.output.": "fusion.out_proj.",
    "attention_norm.": "norm1.",
    "feed_forward.0.": "norm2.",
    "feed_forward.1.": "linear1.",
    "feed_forward.4.": "linear2.",
}


def reference_name(name):
    for theirs, ours in RENAMED.items():
        name = name.replace(theirs, ours)
    return name


class Patches(nn.Module):
    def __init__(self, n_maps, n_times, patch, width):
        super().__init__()
        self.projection = nn.Conv2d(1, width, (n_maps, patch), stride=(1, patch))
        self.positions = nn.Parameter(torch.zeros(n_times // patch, width))

    def forward(self, maps):
        return self.projection(maps[:, None])[:, :, 0].mT.contiguous() + self.positions


def encoder_layer(width, n_heads, drop_prob):
    layer = nn.TransformerEncoderLayer(
        width, n_heads, 4 * width, drop_prob, "gelu", batch_first=True, norm_first=True
    )
    layer.self_attn.dropout = 0.0  # as in MBFT; it also lets torch use its fused attention
    return layer


def head(width, n_outputs):
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, n_outputs))


class ReferenceMBFT(nn.Module):
    """Returns every head's logits, (heads, batch, classes), the fused head last."""

    def __init__(
        self,
        n_chans,
        n_outputs,
        n_times,
        temporal_spatial=True,
        excitation=True,
        excitation_ratio=4,
        branches=tuple(SIZES),
        depth=3,
        branch_heads=5,
        fusion_attention=True,
        fusion_heads=8,
        branch_losses=True,
        drop_prob=0.5,
    ):
        super().__init__()
        self.temporal = self.gate = self.fusion = None
        n_maps = 16 if temporal_spatial else n_chans
        if temporal_spatial:
            self.temporal = nn.Conv2d(1, 40, (1, 50))
            self.spatial = nn.Conv2d(40, 16, (n_chans, 1))
            self.norm = nn.BatchNorm2d(16)
            self.dropout = nn.Dropout(drop_prob)
        if excitation:
            hidden = max(1, n_maps // excitation_ratio)
            self.gate = nn.Sequential(
                nn.Linear(n_maps, hidden), nn.ReLU(), nn.Linear(hidden, n_maps), nn.Sigmoid()
            )
        self.branches, self.branch_classifiers = nn.ModuleDict(), nn.ModuleDict()
        for name in branches:
            patch, width = SIZES[name]
            layers = [encoder_layer(width, branch_heads, drop_prob) for _ in range(depth)]
            self.branches[name] = nn.Sequential(Patches(n_maps, n_times, patch, width), *layers)
            if branch_losses:
                self.branch_classifiers[name] = head(width, n_outputs)
        if fusion_attention:
            self.fusion = nn.MultiheadAttention(80, fusion_heads, batch_first=True)
        self.final_layer = head(80, n_outputs)

    def copy_weights(self, model):
        """Take an MBFT's weights. Fails unless both have the same ones."""
        own = self.state_dict()
        state = {reference_name(name): value for name, value in model.state_dict().items()}
        self.load_state_dict({name: value.view_as(own[name]) for name, value in state.items()})
        return self

    def forward(self, x):
        if self.temporal is not None:
            x = self.spatial(self.temporal(F.pad(x, (24, 25))[:, None]))
            x = self.dropout(F.elu(self.norm(x)))[:, :, 0]
        if self.gate is not None:
            x = x * self.gate(x.mean(2))[:, :, None]
        logits, rows = [], []
        for name, branch in self.branches.items():
            mean = branch(x).mean(1)
            rows.append(F.interpolate(mean[:, None], size=80, mode="linear"))
            if name in self.branch_classifiers:
                logits.append(self.branch_classifiers[name](mean))
        stack = torch.cat(rows, dim=1)
        if self.fusion is not None:
            stack, _ = self.fusion(stack, stack, stack, need_weights=False)
        return torch.stack([*logits, self.final_layer(stack.mean(1))])
