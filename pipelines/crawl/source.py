"""One input file, wherever it lies."""

import dataclasses
from typing import BinaryIO

from ..errors import UsageError
from ..storage import RemoteFolder, scheme_of
from .compression import HEAD_BYTES
from .formats import Format, format_of

# For a file whose server was not asked: about what Common Crawl's files weigh.
USUAL_BYTES = {"wet": 125 * 10**6, "warc": 10**9}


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
        usual = USUAL_BYTES["warc" if self.name.endswith(".warc.gz") else "wet"]
        return usual if self.size is None else self.size

    @property
    def is_on_web(self) -> bool:
        return scheme_of(self.location).startswith("http")

    def open(self) -> BinaryIO:
        return open_location(self.location)

    def find_format(self, file: BinaryIO) -> Format:
        """Refuses a file that holds no pages in any form, and says which form it has."""
        if not file.read(1):
            raise UsageError(f"{self.location} is empty. Download it again, or leave it out.")
        if not (found := format_of(file)):
            raise UsageError(
                f"{self.location} is no WET archive, WARC archive, JSON Lines or Parquet file: "
                f"its first {HEAD_BYTES >> 20} MiB holds no WARC record, "
                "and it begins with no line that is a JSON object in UTF-8. "
                "Leave it out, with a glob such as '*.wet.gz' if it lies among the others."
            )
        return found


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
