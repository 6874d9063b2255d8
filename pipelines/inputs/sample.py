"""The sample crawl that ships in the package, written out as WET files."""

import io
import tomllib
import uuid
from pathlib import Path
from typing import Any

from warcio.warcwriter import WARCWriter

from ..errors import UsageError
from ..package import ASSETS


def write_sample(folder: Path) -> list[Path]:
    """Write the sample's files into the folder, and return their paths."""
    pages = tomllib.loads((ASSETS / "sample_crawl.toml").read_text("utf-8"))["page"]
    archives: dict[Path, io.BytesIO] = {}
    for page in pages:
        path = folder / f"sample-{page['file']:05d}.warc.wet.gz"
        _append_record(archives.setdefault(path, io.BytesIO()), page)

    for path, archive in archives.items():
        if path.exists() and path.read_bytes() != archive.getvalue():
            raise UsageError(f"{path} exists and differs from the sample. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, archive in archives.items():
        path.write_bytes(archive.getvalue())
    return sorted(archives)


def _append_record(archive: io.BytesIO, page: dict[str, Any]) -> None:
    body = (page["text"] * page.get("repeat", 1)).encode()
    # The id is derived from the page, so that the files are the same each time.
    record_id = uuid.uuid5(uuid.NAMESPACE_URL, page["url"] + page["date"])
    writer = WARCWriter(archive)
    record = writer.create_warc_record(
        page["url"],
        "conversion",
        payload=io.BytesIO(body),
        length=len(body),
        warc_content_type="text/plain",
        warc_headers_dict={"WARC-Date": page["date"], "WARC-Record-ID": f"<{record_id.urn}>"},
    )
    writer.write_record(record)
