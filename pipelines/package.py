"""Facts about the installed package: its data files, its version and its cache."""

import functools
import hashlib
import json
import os
from pathlib import Path

ROOT = Path(__file__).parent
ASSETS = ROOT / "assets"
# Every file that holds a kernel, or a constant that one uses.
_KERNEL_SOURCES = ("text/*.py", "rules/*.py", "dedup/*.py", "crawl/framing.py", "fates.py")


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
def cache_folder() -> Path | None:
    """Where compiled kernels and tables are kept between runs. None if it cannot be written."""
    sources = [path for pattern in _KERNEL_SOURCES for path in sorted(ROOT.glob(pattern))]
    folder = cache_root() / digest(list(map(_sha256, sources)), asset_hashes())
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
