"""A finished corpus, opened for looking up its pages in the index and in the inputs."""

import dataclasses
import functools
from collections.abc import Iterable

from ..corpus.layout import MANIFEST_FILE
from ..corpus.manifest import Manifest
from ..corpus.opening import open_index
from ..corpus.url_index import Place
from ..errors import BuildError, MissingExtraError
from ..inputs.reader import reread_record
from ..inputs.records import Records
from ..recipes.recipe import Recipe
from ..storage import PathLike, absolute, folder_at
from ..text.urls import normalize_urls, without_login
from .clusters import Chains
from .files import PageFile, modified_at, size_of
from .frozen import FrozenPages

# The inflated bytes that may be searched for frozen pages, unless a command says otherwise.
FROZEN_BUDGET_BYTES = 2**30


@dataclasses.dataclass
class PageName:
    """Identifies a page of the inputs, or of a frozen corpus, to the user."""

    input: str
    # Its number among the input's pages, counted from 1.
    record: int
    # None if the input is gone.
    url: str | None
    date: str | None
    record_id: str | None
    is_frozen: bool


class OpenCorpus:
    """Holds a corpus's manifest, recipe and index, and the input records that were read last."""

    def __init__(self, location: PathLike, frozen_budget_bytes: int = FROZEN_BUDGET_BYTES) -> None:
        self.folder = folder_at(location)
        self.manifest = Manifest.read(self.folder)
        recipe = Recipe.from_dict(self.manifest.recipe)
        self.recipe = recipe.replace(steps=tuple(step.with_paths(absolute) for step in recipe.steps))
        self.index = open_index(self.folder, self.manifest)
        self.chains = Chains(self.index)
        self.file = functools.cache(self._file)
        self._frozen_pages = FrozenPages(self.file, frozen_budget_bytes)
        self._input_record = functools.lru_cache(256)(self._read_record)
        self._size_of = functools.cache(size_of)
        self._unreadable_files: set[int] = set()

    def normal_url(self, url: str) -> str:
        return normalize_urls([url], self.recipe.url_cut_marks)[0]

    def record(self, place: Place) -> Records | None:
        """Return a page as it was read, or None if it cannot be found again."""
        return self._frozen_pages.record(place) if self.index.is_frozen(place) else self._input_record(place)

    def fetch_frozen(self, places: Iterable[Place]) -> None:
        """Read those of the pages that are frozen together, since each would cost a pass over its file."""
        self._frozen_pages.fetch(filter(self.index.is_frozen, places))

    def dropping_step(self, place: Place) -> str | None:
        """Return the name of the step that dropped a page, or None if it is in the corpus or is frozen."""
        step = None if self.index.is_frozen(place) else self.index.outcome(place).step
        return None if step is None else self.manifest.steps[step].name

    def name_page(self, place: Place, read: bool = True) -> PageName:
        """Return the page's file and number and, if its record is read, its URL, date and id."""
        record = self.record(place) if read else None
        is_frozen = self.index.is_frozen(place)
        file = self.file(place.file).summary
        if is_frozen:
            # The shards of all corpora have the same names, so only the path tells them apart.
            name = file.path
            text_file = self.file(place.file).text_file_of(place.page)
        else:
            name = file.name
            text_file = file.text_files[self.index.outcome(place).offset] if file.text_files else None
        return PageName(
            input=text_file or name,
            record=1 if text_file else place.page + 1,
            url=without_login(record.urls[0]) if record else None,
            date=record.date_of(0) if record else None,
            record_id=without_login(record.record_ids[0]) if record else None,
            is_frozen=is_frozen,
        )

    def _file(self, number: int) -> PageFile:
        inputs = self.manifest.inputs
        if number < len(inputs):
            return PageFile(inputs[number], self.recipe.options)
        frozen = self.manifest.frozen_inputs[number - len(inputs)]
        options = self.recipe.frozen_options(frozen.step, frozen.is_shard)
        # The index has no URLs by which to know frozen pages. A shard that is built again has the same bytes.
        built_at = None if frozen.is_shard else modified_at(f"{self.folder}/{MANIFEST_FILE}")
        return PageFile(frozen, options, built_at)

    def _read_record(self, place: Place) -> Records | None:
        """Return None if the input is gone, has another size, or no longer has this page in this place."""
        if place.file in self._unreadable_files:
            return None
        (outcome,) = self.index.outcomes([place])
        file = self.manifest.inputs[place.file]
        try:
            # Each .txt file's own size is in the index.
            if not file.text_files and self._size_of(file.path) not in (None, file.bytes):
                return None
            location = absolute(file.path)
            record = reread_record(
                location, outcome.offset, outcome.skip, self.recipe.options, file.text_files
            )
        except MissingExtraError:
            raise
        except BuildError, OSError:
            if not file.text_files:
                self._unreadable_files.add(place.file)
            return None
        is_same_page = record is not None and place in self.index.find(self.normal_url(record.urls[0]))
        return record if is_same_page else None
