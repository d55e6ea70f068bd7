"""MFMSRNet layer by layer: one trial and one matrix at a time, differentiated by plain autograd."""

import torch

from mieeg_bench.signal.hemispheres import hemisphere_blocks, hemisphere_order, local_windows


def on_eigenvalues(matrix, function):
    values, vectors = torch.linalg.eigh((matrix + matrix.T) / 2)
    return vectors @ torch.diag(function(values)) @ vectors.T


def bisre(matrix, layers, band=...):
    for layer in layers:
        weight = torch.eye(len(matrix)) + layer.gain * layer.offset[band]
        matrix = on_eigenvalues(
            weight @ matrix @ weight.T,
            lambda e, beta=layer.beta: torch.logaddexp(beta * e, 0 * e) / beta + 1e-8,
        )
    return matrix


def reference_tangent(model, kernels):
    """Map one trial's kernels (bands, channels, channels) to its tangent features."""
    order = hemisphere_order(model.ch_names)
    names = [model.ch_names[index] for index in order]
    kernels = [kernel[order][:, order] for kernel in kernels]
    if model.band_bisre is not None:
        kernels = [bisre(kernel, model.band_bisre, band) for band, kernel in enumerate(kernels)]
    logs = [on_eigenvalues(kernel, torch.log) for kernel in kernels]

    scores = torch.zeros(len(logs), dtype=torch.float64)
    if model.attention.score is not None:
        embeddings = torch.stack([torch.cat([log.diag(), log.mean(1)]) for log in logs])
        scores = model.attention.score(embeddings[None])[0, :, 0]
    weights = scores.exp() / scores.exp().sum()
    fused = torch.linalg.matrix_exp(sum(a * log for a, log in zip(weights, logs, strict=True)))
    if model.band_bisre is None:
        fused = bisre(fused, model.fused_bisre)

    blocks = {
        "whole": [list(range(len(names)))],
        "hemispheres": hemisphere_blocks(names),
        "local": local_windows(len(names), min(5, len(names)), 2),
    }
    features = []
    for scale, branch in model.branches.items():
        for block in blocks[scale]:
            log = on_eigenvalues(bisre(fused[block][:, block], branch.bisre), torch.log)
            features += [log[row, row:] for row in range(len(block))]
    return torch.cat(features)


def reference_logits(model, kernels):
    """Run the weights of a float64 `model` on kernels (trials, bands, channels, channels)."""
    tangent = torch.stack([reference_tangent(model, trial) for trial in kernels])
    return model.final_layer(model.head_gain * model.dropout(model.norm(tangent)))
