"""Names the code behind a cached result, so that the cache notices any change in it."""

import enum
import functools
import hashlib
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import package

_LIBRARIES = {"builtins", "llvmlite", "numba", "numpy", *sys.stdlib_module_names}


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
