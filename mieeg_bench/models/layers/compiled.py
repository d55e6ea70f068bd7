"""What the layers that are compiled for the CPU share."""

from pathlib import Path

import numpy as np

from mieeg_bench.signal.lanes import compiler

LOG2_E = float(np.log2(np.e))

_INLINED = ("compiled.py", "jacobi.py", "vectors.py")  # into the kernels of other files

compiled = compiler(
    map(Path(__file__).with_name, _INLINED), fastmath={"reassoc", "contract", "nsz"}
)


@compiled
def exp2(x: np.float32) -> np.float32:
    """Return 2ˣ for x ≤ 1, to float32 precision. A call to the C library would not vectorise."""
    floor = np.float32(-64)  # weights below 2⁻⁶⁴ vanish in any sum, and subnormals are slow
    x = floor if x < floor else x
    whole = np.rint(x)
    rest = x - whole
    # Chebyshev interpolant of 2ˣ on [-1/2, 1/2].
    value = np.float32(0.000154614447) * rest + np.float32(0.00134004282)
    value = value * rest + np.float32(0.00961805668)
    value = value * rest + np.float32(0.0555032723)
    value = value * rest + np.float32(0.240226509)
    value = value * rest + np.float32(0.693147207)
    value = value * rest + np.float32(1)
    return value * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
