"""The sample crawl that ships in the package, written out as WET files."""

import io
import tomllib
import uuid
from pathlib import Path

from warcio.warcwriter import WARCWriter

from ..errors import UsageError
from ..package import ASSETS


def write_sample(folder: Path) -> list[Path]:
    archives: dict[Path, io.BytesIO] = {}
    for page in tomllib.loads((ASSETS / "sample_crawl.toml").read_text("utf-8"))["page"]:
        archive = archives.setdefault(folder / f"sample-{page['file']:05d}.warc.wet.gz", io.BytesIO())
        body, writer = (page["text"] * page.get("repeat", 1)).encode(), WARCWriter(archive)
        record_id = uuid.uuid5(uuid.NAMESPACE_URL, page["url"] + page["date"])
        headers = {"WARC-Date": page["date"], "WARC-Record-ID": f"<{record_id.urn}>"}
        writer.write_record(
            writer.create_warc_record(
                page["url"], "conversion", io.BytesIO(body), len(body), "text/plain", headers
            )
        )
    for path, archive in archives.items():
        if path.exists() and path.read_bytes() != archive.getvalue():
            raise UsageError(f"{path} exists and differs from the sample. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, archive in archives.items():
        path.write_bytes(archive.getvalue())
    return sorted(archives)
