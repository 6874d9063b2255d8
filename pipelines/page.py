"""One page, as users' rules and pipelines see it."""

import dataclasses
import datetime


@dataclasses.dataclass(frozen=True)
class Page:
    url: str
    text: str
    timestamp: datetime.datetime | None = None
    record_id: str = ""
