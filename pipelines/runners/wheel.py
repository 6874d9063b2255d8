"""Packs the c4forge that is running into a wheel, however it was installed."""

import base64
import contextlib
import hashlib
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from .. import package

# The extras that steps and readers use. The others serve only the machine that submits a job, or the trainer.
_WORKER_EXTRAS = ("html", "hub", "multilingual")
_WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: c4forge\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_own_wheel(folder: Path) -> Path:
    """Write the wheel. It requires the versions that are installed here, so workers write the same bytes."""
    name = f"c4forge-{package.version()}"
    files = _package_files()
    files[f"{name}.dist-info/METADATA"] = _metadata().encode()
    files[f"{name}.dist-info/WHEEL"] = _WHEEL_FILE.encode()
    record_path = f"{name}.dist-info/RECORD"
    files[record_path] = _record(files, record_path).encode()

    wheel = folder / f"{name}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return wheel


def _package_files() -> dict[str, bytes]:
    """Return the content of each file of the package, by its path in the wheel."""
    files = {}
    for path in sorted(package.ROOT.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            files[f"c4forge/{path.relative_to(package.ROOT.parent).as_posix()}"] = path.read_bytes()
    return files


def _metadata() -> str:
    lines = ["Metadata-Version: 2.1", "Name: c4forge", f"Version: {package.version()}"]
    for requirement in _worker_requirements():
        distribution = requirement.partition("[")[0]
        # An extra that is not installed here is not wanted there.
        with contextlib.suppress(metadata.PackageNotFoundError):
            lines.append(f"Requires-Dist: {requirement}=={metadata.version(distribution)}")
    return "".join(f"{line}\n" for line in lines)


def _worker_requirements() -> Iterator[str]:
    """Yield what a worker needs, without versions, such as `numpy` or `urllib3[brotli,zstd]`."""
    for line in metadata.requires("c4forge") or []:
        extra = re.search(r'extra == "(.+?)"', line)
        if not extra or extra[1] in _WORKER_EXTRAS:
            yield re.split(r"[^\w.,\[\]-]", line)[0]


def _record(files: dict[str, bytes], record_path: str) -> str:
    """Return the wheel's list of its files. The list names itself too, with no hash."""
    lines = [f"{path},sha256={_hash(content)},{len(content)}\n" for path, content in files.items()]
    return "".join(lines) + f"{record_path},,\n"


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
