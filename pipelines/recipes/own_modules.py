"""Finds the source of a user's rules, and runs that same source on any worker."""

import ast
import hashlib
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError

# The source is part of the job's graph, which may be only so large.
MAX_SOURCE_BYTES = 2**20


class Module(NamedTuple):
    name: str
    path: str
    source: bytes


class Gathered(NamedTuple):
    # Those that are not installed, and so must be sent to the workers.
    to_send: list[Module]
    content_hashes: dict[str, str]


def gather_modules(names: Sequence[str], folder: str) -> Gathered:
    """Find these modules, and those beside them that they import. They are looked for in the folder first."""
    found: dict[str, Path] = {}
    for name in names:
        _follow(name, _root_of(name, folder), found)
        if name not in found:
            raise UsageError(f"There is no Python file for the module {name}.")
    modules = [
        Module(name, str(path), path.read_bytes() if path.is_file() else b"")
        for name, path in sorted(found.items())
    ]
    to_send = [module for module in modules if not _is_installed(Path(module.path))]
    if sum(len(module.source) for module in to_send) > MAX_SOURCE_BYTES:
        raise UsageError(
            f"The rules and the modules beside them that they import are over {MAX_SOURCE_BYTES >> 20} MiB. "
            "Install them as a package, here and on every worker."
        )
    hashes = {f"module:{module.name}": hashlib.sha256(module.source).hexdigest() for module in modules}
    return Gathered(to_send, hashes)


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _root_of(module: str, folder: str) -> Path:
    top = module.partition(".")[0]
    importlib.invalidate_caches()
    spec = importlib.machinery.PathFinder.find_spec(top, [*filter(None, [folder]), os.getcwd()])
    if not spec and top != "__main__":
        spec = importlib.util.find_spec(top)
    if not spec or not (place := next(iter(spec.submodule_search_locations or []), spec.origin)):
        raise UsageError(
            f"There is no module {top} for a rule: not beside the recipe, in this folder or installed."
        )
    return Path(place).parent


def _follow(module: str, root: Path, found: dict[str, Path]) -> None:
    """Adds the module if it lies below the root, with its packages and all that it imports from there."""
    base = root.joinpath(*module.split("."))
    file, package = base.with_name(f"{base.name}.py"), base / "__init__.py"
    path = package if package.is_file() else file
    if module in found or not path.is_file():
        return
    found[module] = path
    parent = module.rpartition(".")[0]
    while parent:
        _follow(parent, root, found)
        # A package need have no file of its own.
        found.setdefault(parent, root.joinpath(*parent.split("."), package.name))
        parent = parent.rpartition(".")[0]
    for name in _imports(path, module if path is package else module.rpartition(".")[0]):
        if not _is_installed(path) or name.partition(".")[0] == module.partition(".")[0]:
            _follow(name, root, found)


def _imports(path: Path, package: str) -> Iterator[str]:
    try:
        for node in ast.walk(ast.parse(path.read_bytes(), path)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    except (SyntaxError, ImportError, ValueError) as error:
        raise UsageError(f"{path} cannot hold a rule: {error}.") from None


class _SentModules(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports modules from the source that came with a job, in place of any file on this machine."""

    def __init__(self) -> None:
        self.by_name: dict[str, Module] = {}
        self.lock = threading.Lock()

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self.by_name else None

    def get_filename(self, name: str) -> str:
        return self.by_name[name].path

    def get_data(self, path: str) -> bytes:
        return next(module.source for module in self.by_name.values() if module.path == path)


_SENT = _SentModules()


def install_modules(modules: Sequence[Module]) -> None:
    """Make these modules importable. If one has changed since an earlier job, all are imported afresh."""
    with _SENT.lock:
        if all(_SENT.by_name.get(module.name) == module for module in modules):
            return
        if _SENT not in sys.meta_path:
            sys.meta_path.insert(0, _SENT)
        for module in modules:
            _SENT.by_name[module.name] = module
            sys.modules.pop(module.name, None)
