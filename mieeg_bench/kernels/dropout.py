"""Dropout whose mask is a hash of each element's place, compiled for the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.kernels.compiler import Array, compiled

Key = tuple[int, int, int]  # two random words, and the least hash that is kept

_LEVELS = 2**32


def dropout(x: Tensor, rate: float) -> Tensor:
    """Drop elements of `x`, of any shape. One draw from torch's generator decides the mask."""
    first, second = torch.randint(_LEVELS, (2,)).tolist()
    return _Dropout.apply(x, (first, second, int(rate * _LEVELS)), 1 / (1 - rate))


@compiled
def _is_kept(place: int, key: Key) -> bool:
    """Hash in two rounds, so that no mask is a shifted copy of another."""
    return _mix(np.uint32(_mix(np.uint32(place + key[0])) ^ key[1])) >= np.uint32(key[2])


@compiled
def _mix(word: np.uint32) -> np.uint32:
    """MurmurHash3's finaliser. The casts keep Numba from widening to 64 bits."""
    word = np.uint32(np.uint32(word ^ (word >> 16)) * np.uint32(0x85EBCA6B))
    word = np.uint32(np.uint32(word ^ (word >> 13)) * np.uint32(0xC2B2AE35))
    return np.uint32(word ^ (word >> 16))


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, key: Key, scale: float) -> Tensor:
        ctx.mask = key, scale
        y = x.new_empty(x.shape)
        _drop(x.contiguous().numpy(force=True).ravel(), key, np.float32(scale), y.numpy().ravel())
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(gradient, *ctx.mask), None, None


@compiled
def _drop(x: Array, key: Key, scale: np.float32, y: Array) -> None:
    for i in range(len(x)):
        y[i] = x[i] * (scale if _is_kept(i, key) else np.float32(0))
