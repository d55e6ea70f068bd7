"""Eight float64 numbers as one value in compiled code, with `+`, `-` and `*`.

Numba does not reliably vectorise loops that update an array in place. LLVM maps this type to the
registers that the processor has. After changing this file, delete `__pycache__`: numba's cache
does not notice changes outside a function's own file.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

Lanes = Any  # exists only in compiled code

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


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
