"""How kernels are compiled, and the array types that they take.

A kernel never allocates: its caller hands it the arrays to fill. That lets Numba leave out
reference counting, which would cost more than most of these functions do.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

from .kernel_cache import KernelCache

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
# 64-bit machine words, such as hashes.
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Numba adds a signed and an unsigned number as floats, so kernels widen what they load with this.
signed = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep it for later runs."""
    compiled = numba.njit(**_OPTIONS)(function)
    # Code that was compiled for debugging must not be found by an ordinary run, nor the other way round.
    if not numba.config.BOUNDSCHECK and not numba.config.DISABLE_JIT:
        compiled._cache = KernelCache(function, _OPTIONS)
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into each kernel that calls it. When Python calls it, it runs as plain Python."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper and always inline it. This is for one whose call would cost more than its body."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))
