"""Keeps compiled kernels between runs.

Numba's own cache misses a change in a helper's file, compiles again wherever the package is unpacked,
needs a folder that it can write, and trusts a damaged file. This one has none of those faults.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from .. import package
from ..storage import Folder
from .source_digest import source_digest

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
