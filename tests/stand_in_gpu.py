"""A device that keeps a GPU's rules and counts what would cost time there. The CPU computes.

Its tensors are torch's meta tensors, which hold no values. Here each one's storage has a twin on
the CPU, on which every operation runs. So code takes the branches that it would take on a GPU.
"""

import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

DEVICE = "meta"
_COPIES = {"_to_copy", "copy_"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # may take indices on the CPU
# CUDA's solvers read a status from the device. The tags mark results that depend on values.
_SOLVERS = {"_linalg_eigh", "_linalg_svd", "_linalg_check_errors", "linalg_matrix_exp"}
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_FREE = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view"}  # and all views


class WrongDevice(AssertionError):
    """An operation that a GPU would refuse. No library takes this for an error of its own."""


class _Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()  # of ("operations" | "copies" | "waits", the operation's name)

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        named, name = named or {}, operation.overloadpacket.__name__
        given = [t for t in _flat((*arguments, *named.values())) if isinstance(t, Tensor)]
        there, wanted = [t for t in given if t.is_meta], named.get("device")
        stays = bool(there) if wanted is None else wanted.type == DEVICE
        if not there and not stays:
            return operation(*arguments, **named)
        for kind in _costs(operation, name, arguments, given, stays):
            self.counts[kind, name] += 1
        twins = {id(t): _twin(t) for t in there}
        named = named | ({} if wanted is None else {"device": torch.device("cpu")})
        if name in _INDEXING and not arguments[0].is_meta:
            raise WrongDevice("A tensor on the CPU was indexed by one on the device.")

        def on_cpu(value):
            return _mapped(value, lambda t: twins.get(id(t), t))

        result = operation(*on_cpu(arguments), **{key: on_cpu(v) for key, v in named.items()})
        if not stays or (name == "copy_" and not arguments[0].is_meta):
            return result
        originals = {id(twins[id(t)]): t for t in there}
        storages = {t.untyped_storage().twin._cdata: t.untyped_storage() for t in there}
        return _mapped(result, lambda t: _on_device(t, originals.get(id(t)), storages))


def _costs(operation, name, arguments, given, stays):
    on_cpu = [t for t in given if not t.is_meta]
    if name in _COPIES and (on_cpu or not stays):
        goes_there = arguments[0].is_meta if name == "copy_" else stays
        return ["copies" if goes_there else "waits"]
    if name in _INDEXING:
        indices = [index for index in arguments[1] if index is not None]
        on_cpu = [t for t in on_cpu if not any(t is index for index in indices)]
        extra = ["copies" for index in indices if not index.is_meta]
        extra += ["waits" for index in indices if index.is_meta and index.dtype == torch.bool]
    else:
        extra = ["waits"] if name in _SOLVERS or _READS_VALUES & set(operation.tags) else []
    if any(t.ndim for t in on_cpu) and any(t.is_meta for t in given):
        raise WrongDevice(f"{operation} got tensors both on the CPU and on the device.")
    return extra if operation.is_view or name in _FREE else ["operations", *extra]


def _flat(values):
    return [part for v in values for part in (v if isinstance(v, list | tuple) else [v])]


def _mapped(value, change):
    if isinstance(value, list | tuple):
        return type(value)(_mapped(part, change) for part in value)
    return change(value) if isinstance(value, Tensor) else value


def _laid_out(tensor, storage, like):
    tensor.set_(storage, like.storage_offset(), like.shape, like.stride())
    torch._C._set_conj(tensor, like.is_conj())
    return tensor


def _twin(tensor):
    return _laid_out(torch.empty(0, dtype=tensor.dtype), tensor.untyped_storage().twin, tensor)


def _on_device(result, original, storages):
    values = result.untyped_storage()
    if (storage := storages.get(values._cdata)) is None:
        storage = torch.UntypedStorage(values.nbytes(), device=DEVICE)
        storage.twin = values
    if original is None:
        return _laid_out(torch.empty(0, dtype=result.dtype, device=DEVICE), storage, result)
    if (original.shape, original.stride()) != (result.shape, result.stride()):
        _laid_out(original.data, storage, result)  # which grows the storage
        original.as_strided_(result.shape, result.stride(), result.storage_offset())
    return original


class _PythonValues(TorchFunctionMode):
    """torch drops the numbers of a list or an array on their way to the meta device."""

    def __torch_function__(self, function, types, arguments=(), named=None):
        named = named or {}
        if function in (torch.tensor, torch.as_tensor) and str(named.get("device")) == DEVICE:
            if not isinstance(arguments[0], Tensor):
                return function(*arguments, **named | {"device": "cpu"}).to(DEVICE)
        elif function in (Tensor.__getitem__, Tensor.__setitem__) and arguments[0].is_meta:
            tensor, index, *value = arguments
            parts = index if isinstance(index, tuple) else (index,)
            index = (torch.as_tensor(p) if isinstance(p, list | np.ndarray) else p for p in parts)
            arguments = (tensor, tuple(index), *value)
        return function(*arguments, **named)


@contextmanager
def stand_in_gpu():
    """Let networks take `device="meta"` inside the block, and yield the running counts."""
    save = torch.save
    patches = {
        "mieeg_bench.training.networks.choose_device": lambda device: device,
        "torch.meta": SimpleNamespace(get_rng_state=lambda _: None),  # it draws from the CPU's
        "torch.save": lambda s, *a, **k: save(tree_map_only(Tensor, Tensor.cpu, s), *a, **k),
        "torch.optim.adam._device_dtype_check_for_fused": lambda _: None,
    }
    with ExitStack() as stack:
        for name, replacement in patches.items():
            stack.enter_context(patch(name, replacement, create=name == "torch.meta"))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*to a meta parameter")
        stack.enter_context(_PythonValues())
        yield stack.enter_context(_Operations()).counts
