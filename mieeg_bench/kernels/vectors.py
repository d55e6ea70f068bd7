"""`WIDTH` consecutive numbers as one value in compiled code, with +, - and *.

Numba leaves a loop scalar when it writes to several rows of one array, since they might overlap.
Nothing here checks bounds: arrays are C-contiguous, with a last axis padded to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16


class _Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at `array[index]`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _Vector(array.dtype)(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `array[index]` on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, index, _Vector(array.dtype)), build


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """Return the larger number in each lane, or the right one if either is NaN."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, right), build


@intrinsic
def as_exponent(_: Any, vector: Any) -> Any:
    """Return the float32 numbers whose exponent fields are the lowest bits of these."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(cgutils.int32_t, WIDTH)
        shifted = builder.shl(builder.bitcast(values[0], words), words([23] * WIDTH))
        return builder.bitcast(shifted, values[0].type)

    return vector(vector), build


@intrinsic
def registers(_: Any, like: Any, dims: Any) -> Any:
    """Return room for `len(dims)` vectors. It stays in registers if loops over it are unrolled."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(values[0].type, len(dims)))
        return cgutils.gep_inbounds(builder, room, 0, 0)

    return types.CPointer(like)(like, dims), build


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Return a vector of copies."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(None)
        first = builder.insert_element(empty, values[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, WIDTH)(None))

    return _Vector(number)(number), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of a vector's numbers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for bit in range(WIDTH.bit_length() - 1):
            partners = [lane ^ (1 << bit) for lane in range(WIDTH)]
            order = ir.VectorType(cgutils.int32_t, WIDTH)(partners)
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return vector.dtype(vector), build


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    if kind.layout != "C":
        raise TypeError(f"Vectors need a C-contiguous array, not {kind}.")
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    index = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, context.get_value_type(_Vector(kind.dtype)).as_pointer())


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Vector) and left == right else None

    @lower_builtin(operation, _Vector, _Vector)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
