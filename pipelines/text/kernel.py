"""How kernels are declared, and the array types that they take.

A kernel never allocates: its caller hands it the arrays to fill. That lets Numba leave out
reference counting, which would cost more than most of these functions do.

Numba is slow to import, so it is loaded when the first kernel is called. A process that only reads recipes
or hands out work never loads it.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
# 64-bit machine words, such as hashes.
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]
# Numba adds a signed and an unsigned number as floats, so kernels widen what they load with this.
signed = cast(Callable[[Any], int], np.int64)

# The bytes in one vector. A mask with a bit for each leaves half of a 64-bit number for bits that carry over.
BLOCK = 32
# The 32-bit numbers in one vector of `lanes.py`.
LANES = 16

_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Helper(NamedTuple):
    function: Callable[..., Any]
    is_inlined: bool


# The helpers of which Numba has not yet been told.
_new_helpers: list[_Helper] = []
_lock = threading.Lock()


class Kernel:
    """A function that Numba compiles, or loads from the cache, when it is first called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.compiled(*arguments, **keywords)

    @functools.cached_property
    def compiled(self) -> Any:
        import numba

        from .kernel_cache import KernelCache

        with _lock:
            while _new_helpers:
                new = _new_helpers.pop()
                numba.extending.register_jitable(forceinline=new.is_inlined, **_OPTIONS)(new.function)
        compiled = numba.njit(**_OPTIONS)(self.py_func)
        # Code that was compiled for debugging must not be found by an ordinary run, nor the other way round.
        if not numba.config.BOUNDSCHECK and not numba.config.DISABLE_JIT:
            compiled._cache = KernelCache(self.py_func, _OPTIONS)
        return compiled


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep it for later runs. Other kernels cannot call it."""
    return cast(Function, Kernel(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into each kernel that calls it. When Python calls it, it runs as plain Python."""
    _new_helpers.append(_Helper(function, is_inlined=False))
    return function


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper and always inline it. This is for one whose call would cost more than its body."""
    _new_helpers.append(_Helper(function, is_inlined=True))
    return function
