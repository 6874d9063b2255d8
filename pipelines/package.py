"""Facts about the installed package: its data files, its version and its cache."""

import functools
import hashlib
import json
import os
import re
from pathlib import Path

ROOT = Path(__file__).parent
ASSETS = ROOT / "assets"
# Every file that holds a kernel, or a constant that one uses.
_KERNEL_SOURCES = ("text/", "rules/", "dedup/", "crawl/framing.py", "fates.py")
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]+) import", re.MULTILINE)


def asset_lines(name: str) -> list[str]:
    return (ASSETS / name).read_text("utf-8").removesuffix("\n").split("\n")


def digest(*facts: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


@functools.cache
def asset_hashes() -> dict[str, str]:
    """The SHA-256 of each data file that shapes a corpus."""
    paths = sorted([*ASSETS.glob("*/*.t[xs][tv]"), *ASSETS.glob("*.tsv")])
    return {path.relative_to(ASSETS).as_posix(): _sha256(path) for path in paths}


@functools.cache
def code_digest() -> str:
    """Changes with any source or data file, so that nothing made by other code is reused."""
    return digest([_sha256(path) for path in sorted(ROOT.rglob("*.py"))], asset_hashes())


@functools.cache
def version() -> str:
    from importlib import metadata  # Slow to import, and seldom needed.

    return metadata.version("c4forge")


def cache_root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("C4FORGE_CACHE") or Path(home, "c4forge")).absolute()


@functools.cache
def cache_folder(source: str) -> Path | None:
    """Where a source file's compiled kernels and tables are kept between runs. None if it cannot be written.

    It is named after the file and all that it draws on, and not after where the package is installed.
    """
    sources = sorted(_with_imports(Path(source), set()))
    folder = cache_root() / digest(list(map(_sha256, sources)), asset_hashes())
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _with_imports(source: Path, found: set[Path]) -> set[Path]:
    found.add(source)
    for dots, module in _RELATIVE_IMPORT.findall(_content(source).decode()):
        path = source.parents[len(dots) - 1] / f"{module.replace('.', '/')}.py"
        if path not in found and path.relative_to(ROOT).as_posix().startswith(_KERNEL_SOURCES):
            _with_imports(path, found)
    return found


@functools.cache
def _content(path: Path) -> bytes:
    return path.read_bytes()


@functools.cache
def _sha256(path: Path) -> str:
    return hashlib.sha256(_content(path)).hexdigest()
