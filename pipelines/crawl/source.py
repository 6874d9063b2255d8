"""One input file, wherever it lies."""

import dataclasses
from typing import BinaryIO

from ..errors import UsageError
from ..storage import RemoteFolder, scheme_of
from .compression import looks_like_archive

# For a file whose server was not asked: about what Common Crawl's WET files weigh.
USUAL_BYTES = 125 * 10**6


@dataclasses.dataclass(frozen=True)
class Source:
    location: str
    name: str
    size: int | None = None
    # Changes whenever the content may have.
    stamp: str = ""
    # Its path in a crawl's list, if it came from one.
    listed_as: str = ""

    @property
    def weight(self) -> int:
        return USUAL_BYTES if self.size is None else self.size

    @property
    def is_on_web(self) -> bool:
        return scheme_of(self.location).startswith("http")

    def open(self) -> BinaryIO:
        return open_location(self.location)

    def check_is_archive(self, file: BinaryIO) -> None:
        if not file.read(1):
            raise UsageError(f"{self.location} is empty. Download it again, or leave it out.")
        if not looks_like_archive(file):
            raise UsageError(
                f"{self.location} is no WET archive (plain, gzip or zstd): it has no WARC record. "
                "Leave it out, with a glob such as '*.wet.gz' if it lies among the others."
            )


def open_location(location: str) -> BinaryIO:
    if scheme_of(location).startswith("http"):
        from .web import open_url  # Local builds need not load an HTTP client.

        return open_url(location)
    folder, _, name = location.rpartition("/")
    try:
        return RemoteFolder(folder).open(name) if scheme_of(location) else open(location, "rb")
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise UsageError(f"Cannot read {location}: {cause}.") from None
