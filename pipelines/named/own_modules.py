"""Finds the source of a user's rules, and runs that same source on any worker."""

import ast
import functools
import hashlib
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..recipe import Pins, Recipe

# It travels with every file's task.
MAX_SOURCE_BYTES = 2**20
_IMPORTING = threading.Lock()


def gather_modules(recipe: Recipe) -> tuple[tuple[tuple[str, str, bytes], ...], dict[str, str]]:
    """The modules that workers must be sent, and the SHA-256 of those and of installed ones."""
    found: dict[str, Path] = {}
    for rule in (*recipe.line_rules, *recipe.page_rules):
        module = rule.partition(":")[0]
        _follow(module, _root_of(module, recipe.rule_folder), found)
        if module not in found:
            raise UsageError(f"There is no Python file for the module of the rule {rule}.")
    sources = [
        (name, str(path), path.read_bytes() if path.is_file() else b"")
        for name, path in sorted(found.items())
    ]
    shipped = tuple(source for source in sources if not _is_installed(Path(source[1])))
    if sum(len(code) for _, _, code in shipped) > MAX_SOURCE_BYTES:
        raise UsageError(
            f"The rules and the modules beside them that they import are over {MAX_SOURCE_BYTES >> 20} MiB. "
            "Install them as a package, here and on every worker."
        )
    return shipped, {f"module:{name}": hashlib.sha256(code).hexdigest() for name, _, code in sources}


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


class _Shipped(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self, pins: Pins) -> None:
        self.paths = {name: path for name, path, _ in pins.modules}
        self.sources = {path: code for _, path, code in pins.modules}

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self.paths else None

    def get_filename(self, name: str) -> str:
        return self.paths[name]

    def get_data(self, path: str) -> bytes:
        return self.sources[path]


@functools.lru_cache(1)
def _install(pins: Pins) -> None:
    finder = _Shipped(pins)
    sys.meta_path[:] = [finder, *(other for other in sys.meta_path if not isinstance(other, _Shipped))]
    for name in finder.paths:
        sys.modules.pop(name, None)


def load_rule(rule: str, pins: Pins) -> Callable[[Any], object]:
    module, _, name = rule.partition(":")
    try:
        with _IMPORTING:
            _install(pins)
            function: Callable[[Any], object] = getattr(importlib.import_module(module), name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"The rule {rule} cannot be loaded: {error!r:.300}.") from None
    return function
