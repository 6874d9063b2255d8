"""How kernels are compiled, and the array types that they take.

A kernel never allocates: its caller hands it the arrays to fill. That lets Numba leave out
reference counting, which would cost more than most of these functions do.
"""

import contextlib
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numpy.typing import NDArray

from ..package import cache_folder

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Numba adds a signed and an unsigned number as floats, so kernels widen what they load with this.
signed = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Place(UserProvidedCacheLocator):  # type: ignore[misc]
    """A folder named after the kernel's sources, wherever the package is installed.

    Numba's own choice misses a change in a helper's file, and compiles again in each unpacked environment.
    """

    def get_cache_path(self) -> str:
        return str(cache_folder(self._py_file))

    def get_source_stamp(self) -> int:
        return 0

    @classmethod
    def from_function(cls, function: Any, file: str) -> _Place:
        return cls(function, file)


class _Store(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Place,)


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Store

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it needs for compiling, which takes half a second.
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk is no reason to stop.
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that Python calls, and keeps it for later runs."""
    compiled = numba.njit(**_OPTIONS)(function)
    if (
        cache_folder(function.__code__.co_filename)
        and not numba.config.BOUNDSCHECK
        and not numba.config.DISABLE_JIT
    ):
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that only kernels call."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper so small, or so hot, that a call would cost more than its body."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))
