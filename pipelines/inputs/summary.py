"""What a build found in one input file, as its manifest records it."""

import dataclasses
from collections.abc import Iterable, Sequence

from ..errors import DamageError

_MOST_PLACES_IN_AN_ERROR = 20


@dataclasses.dataclass(frozen=True)
class Damage:
    # In a compressed file, this is where the damaged member begins.
    # Among .txt files, it is the file's number.
    offset: int
    problem: str


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    path: str
    bytes: int
    inflated_bytes: int
    # The number of whole records that are pages.
    records: int
    # The other records, by type.
    other_records: dict[str, int]
    damaged_places: int
    # The first hundred of those places.
    damage: list[Damage]
    # Whether it is a WET or WARC archive, and how many of its pages were HTTP responses.
    is_archive: bool = False
    responses: int = 0
    # The relative paths of the .txt files that were read as this one input. The first lies at `path`.
    text_files: tuple[str, ...] = ()

    @property
    def is_from_common_crawl(self) -> bool:
        """Whether its name or its folder is one of Common Crawl's."""
        return "CC-MAIN-" in self.path or "CC-NEWS" in self.path

    @property
    def file_count(self) -> int:
        return len(self.text_files) or 1

    @property
    def damaged_file_count(self) -> int:
        return self.damaged_places if self.text_files else min(self.damaged_places, 1)

    def describe_damage(self, most: int = 5) -> list[str]:
        """Return a sentence for each of the first few damaged places."""
        lines = [f"{self._place_of(damage)}: {damage.problem}." for damage in self.damage[:most]]
        if more := self.damaged_places - len(lines):
            lines.append(f"{self.path}: {more:,} more damaged places.")
        return lines

    def _place_of(self, damage: Damage) -> str:
        if self.text_files:
            return location_of_text_file(self.path, self.text_files, damage.offset)
        return f"{self.path}, byte {damage.offset:,}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class FrozenInput(Input):
    """A file of a frozen corpus, against which a step compared the input."""

    # The step's place in the manifest's `steps`.
    step: int
    # Whether c4forge wrote it.
    is_shard: bool
    # How many different keys the step made of it.
    key_count: int


def location_of_text_file(first_location: str, paths: Sequence[str], number: int) -> str:
    """Return where a file of a bundle lies, given where the first does."""
    return first_location.removesuffix(paths[0]) + paths[number]


def refuse_damage(inputs: Iterable[Input]) -> None:
    """Raise a `DamageError` that names the damaged places, if there are any."""
    places = [line for file in inputs for line in file.describe_damage()]
    if places:
        advice = "Download the damaged files again, or accept them with allow_damaged=True."
        raise DamageError("\n".join([*places[:_MOST_PLACES_IN_AN_ERROR], advice]))
