"""How kernels are compiled, and the array types that they take.

A kernel never allocates: its caller hands it the arrays to fill. That lets Numba leave out
reference counting, which would cost more than most of these functions do.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ..package import cache_folder

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Numba adds a signed and an unsigned number as floats, so kernels widen what they load with this.
signed = cast(Callable[[Any], int], np.int64)

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls, and keeps it for later runs."""
    folder = cache_folder()
    if folder is None or numba.config.BOUNDSCHECK:
        return cast(Function, numba.njit(**_OPTIONS)(function))
    # Numba notices a change only in a kernel's own file. Our folder is named after all of them.
    users_setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_setting


def helper(function: Function) -> Function:
    """Compiles a function that only kernels call."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper so small, or so hot, that a call would cost more than its body."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))
