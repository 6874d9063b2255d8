"""Keeps compiled kernels between runs.

Numba's own cache misses a change in a helper's file, compiles again wherever the package is unpacked,
needs a folder that it can write, and trusts a damaged file. This one has none of those faults.
"""

import contextlib
import enum
import functools
import hashlib
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from .. import package
from ..storage import Folder

_LIBRARIES = {"builtins", "llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):  # type: ignore[misc]
    """Holds one file for each signature of a kernel: a checksum, and then Numba's compiled form."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function = function
        self.options = options

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = _folder().read(self._name(signature, context.codegen()))
        except OSError:
            return None
        checksum = stored[:_CHECKSUM_BYTES]
        content = stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Such code holds addresses in this process.
        if compiled.library.has_dynamic_globals:
            return
        content = serialize.dumps(compiled._reduce())
        checksum = hashlib.sha256(content).digest()
        # A full or read-only disk is no reason to stop.
        with contextlib.suppress(OSError):
            _folder().write(self._name(signature, compiled.codegen), checksum + content)

    def _name(self, signature: Any, codegen: Any) -> str:
        """Return a file name that changes with the kernel's source, its types, the compiler and the CPU."""
        # A signature prints a named tuple without its module, which the stored form refers to.
        modules = [getattr(kind, "instance_class", type).__module__ for kind in signature]
        compiler = [numba.__version__, sys.version_info[:2], codegen.magic_tuple(), self.options]
        key = package.digest(source_digest(self.function), str(signature), modules, compiler)
        return f"{self.function.__name__}-{key}.kernel"


def _folder() -> Folder:
    return Folder(str(package.cache_root() / "kernels"))


def source_digest(function: Callable[..., Any]) -> str:
    """Return a digest of a function's file, and of each function and constant that it reaches by name."""
    return package.digest(list(_describe(function, set())))


def _describe(value: Any, seen: set[int]) -> Iterator[str]:
    """Yield strings that change if the value does. A function's cover all that the function uses."""
    # These attributes unwrap a kernel, an intrinsic and a function under `functools.cache`.
    for wrapped in ("py_func", "_defn", "__wrapped__"):
        value = getattr(value, wrapped, value)
    if isinstance(value, types.FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        if id(value) not in seen and not _is_library(value.__module__):
            seen.add(id(value))
            yield package.file_hash(Path(value.__code__.co_filename))
            for used in _values_used(value):
                yield from _describe(used, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, enum.EnumType):
        yield repr(value.__members__)
    elif isinstance(value, type):
        yield f"{value.__module__}.{value.__qualname__}{getattr(value, '_fields', '')}"
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, int | float | str | bytes | range | np.generic):
        yield repr(value)


def _values_used(function: types.FunctionType) -> Iterator[Any]:
    """Yield the globals that a function names, also through a module, and its defaults and closure."""
    names = _names_in(function.__code__)
    for name in names:
        value = function.__globals__.get(name)
        if not isinstance(value, types.ModuleType):
            yield value
        elif not _is_library(value.__name__):
            yield from (vars(value).get(attribute) for attribute in names)
    yield function.__defaults__
    yield from (cell.cell_contents for cell in function.__closure__ or ())


@functools.cache
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    """Return the global names and attributes that some code uses, also in the functions nested in it."""
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return (*code.co_names, *(name for function in inner for name in _names_in(function)))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
