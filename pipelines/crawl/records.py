"""What every reader gives: batches of records, and a log of what else the file held."""

import dataclasses
from collections import Counter

import numpy as np

from ..corpus.manifest import Damage
from ..text.kernel import Ints, Mask
from ..text.texts import Texts, as_array

# A row with no URL gets this, and then the hash of its text.
NO_URL_SCHEME = "sha256://"
BATCH_RECORDS = 8192
MAX_LISTED_DAMAGE = 100


@dataclasses.dataclass
class Records:
    """A batch of whole text records. Their bodies are not yet known to be UTF-8."""

    bodies: Texts
    urls: list[str]
    dates: list[str]
    record_ids: list[str]
    # Inflating the file from an offset, and skipping so many bytes, leads to each record.
    # In Parquet they are the number of the row group, and of the row in it.
    offsets: Ints
    skips: Ints
    oversize: Mask
    # Whether the body is still an HTTP response, and whether the crawler says that it cut it short.
    is_response: Mask
    is_truncated: Mask

    def part(self, start: int, end: int) -> Records:
        columns = {name: values[start:end] for name, values in vars(self).items() if name != "bodies"}
        return Records(self.bodies.take(np.arange(start, end)), **columns)


@dataclasses.dataclass
class ReadLog:
    """What a file held."""

    text_records: int = 0
    other_records: Counter[str] = dataclasses.field(default_factory=Counter)
    file_bytes: int = 0
    inflated_bytes: int = 0
    damaged_places: int = 0
    damage: list[Damage] = dataclasses.field(default_factory=list)

    def note_damage(self, offset: int, problem: str) -> None:
        self.damaged_places += 1
        if len(self.damage) < MAX_LISTED_DAMAGE:
            self.damage.append(Damage(offset, problem))


def pack(bodies: list[bytes]) -> Texts:
    return Texts.packed(as_array(b"".join(bodies)), np.cumsum([0, *map(len, bodies)], dtype=np.int64))
