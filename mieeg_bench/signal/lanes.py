"""Eight float64 numbers as one value in compiled code, with `+`, `-` and `*`.

Numba does not reliably vectorise loops that update an array in place. LLVM maps this type to the
registers that the processor has.
"""

import logging
import operator
from collections.abc import Callable, Iterable
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zlib import crc32

from llvmlite import ir
from numba import njit, types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, models, overload, register_model

log = logging.getLogger(__name__)

WIDTH = 8

Lanes = Any  # exists only in compiled code

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (EOFError, UnpicklingError):
            log.warning("A compiled file in %s is damaged. It is made again.", self.cache_path)
            self.flush()
            return None


def compiler(inlined: Iterable[Path] = (Path(__file__),), **options: Any) -> Callable[[Any], Any]:
    """Return `njit` with a cache on disk that a change to any `inlined` file also makes stale.

    Numba looks only at a function's own file, so an upgrade could leave the old kernel in use.
    """
    checksums = [crc32(path.read_bytes()) for path in inlined]

    def decorate(function: Any) -> Any:
        kernel: Any = njit(nogil=True, error_model="numpy", **options)(function)
        kernel._cache = _Cache(function)
        index = kernel._cache._cache_file
        index._source_stamp = index._source_stamp, checksums
        return kernel

    return decorate


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [args[1]])


def _holds_rows(array: Any) -> bool:
    return array.layout == "C" and array.dtype == types.float64


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Return `array[row]` of a contiguous array (rows, WIDTH). Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return (_LANES(array, types.intp), emit) if _holds_rows(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Set `array[row]` of a contiguous array (rows, WIDTH). Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_address(context, builder, signature, args), align=8)

    return (types.void(array, types.intp, _LANES), emit) if _holds_rows(array) else None


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Return the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float64), emit


def _define(operation: Callable, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return _LANES(_LANES, _LANES), emit

    @overload(operation)
    def choose(left: Any, right: Any) -> Callable | None:
        def both(left: Any, right: Any) -> Any:
            return apply(left, right)

        def number_first(left: Any, right: Any) -> Any:
            return apply(spread(left), right)

        return {(_LANES, _LANES): both, (types.float64, _LANES): number_first}.get((left, right))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
