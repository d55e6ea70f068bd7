"""What the layers that are compiled for the CPU share."""

from pathlib import Path
from typing import Any

import numpy as np

from mieeg_bench.models.layers.vectors import as_exponent, larger, spread
from mieeg_bench.signal.lanes import compiler

LOG2_E = float(np.log2(np.e))

# Chebyshev interpolant of 2ˣ on [-1/2, 1/2], from the highest power down.
_SERIES = (
    0.000154614447,
    0.00134004282,
    0.00961805668,
    0.0555032723,
    0.240226509,
    0.693147207,
    1.0,
)
_FLOOR = -64  # weights below 2⁻⁶⁴ vanish in any sum, and subnormals are slow

_INLINED = ("compiled.py", "jacobi.py", "vectors.py")  # into the kernels of other files

compiled = compiler(
    map(Path(__file__).with_name, _INLINED), fastmath={"reassoc", "contract", "nsz"}
)


@compiled
def exp2(x: np.float32) -> np.float32:
    """Return 2ˣ for x ≤ 1, to float32 precision. A call to the C library would not vectorise."""
    x = np.float32(_FLOOR) if x < np.float32(_FLOOR) else x
    whole = np.rint(x)
    rest, value = x - whole, np.float32(_SERIES[0])
    for power in range(1, len(_SERIES)):
        value = value * rest + np.float32(_SERIES[power])
    return value * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def vector_exp2(x: Any) -> Any:
    """Return `exp2` of each number in a vector."""
    x = larger(spread(np.float32(_FLOOR)), x)
    # Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    shift = spread(np.float32(1.5 * 2**23 + 127))
    shifted = x + shift
    rest, value = x - (shifted - shift), spread(np.float32(_SERIES[0]))
    for power in range(1, len(_SERIES)):
        value = value * rest + spread(np.float32(_SERIES[power]))
    return value * as_exponent(shifted)
