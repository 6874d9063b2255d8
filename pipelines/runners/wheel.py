"""Packs the c4forge that is running into a wheel, however it was installed."""

import base64
import contextlib
import hashlib
import re
import zipfile
from importlib import metadata
from pathlib import Path

from .. import package

_FOR_WORKERS = re.compile(r'^(?!.*extra ==)|extra == "(html|multilingual)"')


def write_own_wheel(folder: Path) -> Path:
    """Its dependencies are pinned to those installed here, so that workers write the same bytes."""
    version, top = package.version(), f"c4forge/{package.ROOT.name}"
    files = {
        f"{top}/{path.relative_to(package.ROOT).as_posix()}": path.read_bytes()
        for path in sorted(package.ROOT.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    needed = [
        re.split(r"[^\w.,\[\]-]", line)[0]
        for line in metadata.requires("c4forge") or []
        if _FOR_WORKERS.search(line)
    ]
    pins = ""
    for name in needed:
        # An extra that is not installed here is not wanted there.
        with contextlib.suppress(metadata.PackageNotFoundError):
            pins += f"Requires-Dist: {name}=={metadata.version(name.partition('[')[0])}\n"
    info = f"c4forge-{version}.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: c4forge\nVersion: {version}\n{pins}".encode()
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: c4forge\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{name},sha256={_hash(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    wheel = folder / f"c4forge-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return wheel


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
