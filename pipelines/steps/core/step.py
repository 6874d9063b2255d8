"""The two kinds of step. A step is a frozen object that holds its settings, its drop reasons and its logic.

The graph, the funnel, the manifest, `explain`, the report and the reference all derive from what a step
declares here. docs/guides/write-a-step.md goes through an example of each kind.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import pyarrow as pa

from ...errors import UsageError
from ...inputs.source import Piece
from ...storage import absolute
from ...text.kernel import Ints, Mask, Words
from ...text.languages import Language
from ...text.rows import Rows
from .batch import Batch
from .declarations import check_class_body
from .file_hashes import content_hash
from .keys import Duplicates, Keys, find_originals
from .matches import Match
from .reasons import Line, Reason
from .settings import Settings

_STEPS_PACKAGE = __name__.removesuffix("core.step")


def name_of_class(class_name: str) -> str:
    """Return a step's name, which is that of its class in snake case."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name).lower()


class Step(Settings):
    """What both kinds have in common. Most steps set only `reasons`, and override none of these methods."""

    name: ClassVar[str]
    reasons: ClassVar[tuple[Reason, ...]] = ()
    # The reasons for which it drops lines, each of which it also counts in the group `lines`.
    line_reasons: ClassVar[tuple[Reason, ...]] = ()
    # The setting that `--set STEP=VALUE` gives. If its default is empty, the user must give it.
    main_setting: ClassVar[str] = ""

    # What it may change. A build stages pages again only after a step that says so.
    rewrites_text: ClassVar[bool] = False
    adds_columns: ClassVar[tuple[str, ...]] = ()
    sets_shard_keys: ClassVar[tuple[str, ...]] = ()
    # What it looks at. A page step that needs no text may come before `extractor`.
    needs_text: ClassVar[bool] = True
    needs_url: ClassVar[bool] = False
    # Whether it also looks at the text that earlier steps cut. See `note_text_as_read`.
    needs_text_as_read: ClassVar[bool] = False
    # A build refuses to go on if no input and no earlier step has one of these columns.
    needs_columns: ClassVar[tuple[str, ...]] = ()
    # Whether it hides personal data. It is then applied to rejected pages and to every quotation too.
    masks: ClassVar[bool] = False
    # The one language that it keeps, for the dataset card.
    keeps_language: ClassVar[str] = ""
    # What users of the corpus should know of it, also for the card.
    caveat: ClassVar[str] = ""
    # Whether it may drop good text in other languages. See `advice_for_language`.
    made_for_english: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        check_class_body(cls)
        cls.name = name_of_class(cls.__name__)

    @classmethod
    def is_own(cls) -> bool:
        """Say whether it is a user's own step, and not one of c4forge."""
        return not cls.__module__.startswith(_STEPS_PACKAGE)

    @classmethod
    def reference(cls) -> str:
        """Return what a recipe calls it: its name, or `module:Class` for a user's own."""
        return f"{cls.__module__}:{cls.__name__}" if cls.is_own() else cls.name

    @property
    def runs_own_code(self) -> bool:
        """Whether it runs code of the user's, which must never happen when a corpus is merely opened."""
        return bool(self.own_definitions() or self.user_modules())

    def all_reasons(self) -> tuple[Reason, ...]:
        """Return the drop reasons. Override this where they depend on the settings."""
        return self.reasons

    def all_line_reasons(self) -> tuple[Reason, ...]:
        return self.line_reasons

    def all_added_columns(self) -> tuple[str, ...]:
        return self.adds_columns

    def added_column_types(self) -> dict[str, pa.DataType]:
        """Return the types of the columns that it adds, where known. They serve if no page shows them."""
        return {}

    def all_needed_columns(self) -> tuple[str, ...]:
        return self.needs_columns

    @property
    def changes_pages(self) -> bool:
        """Whether it does more than drop pages."""
        return bool(self.rewrites_text or self.all_added_columns() or self.sets_shard_keys)

    # Loading a recipe

    def tidied(self, folder: Path) -> Self:
        """Return the step with its settings in their usual form, and with absolute paths."""
        return self.with_paths(lambda path: absolute(path, folder))

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        """Return the step with its inherited settings filled in, or refuse an order that cannot work."""
        return self

    @property
    def lacks_main_setting(self) -> bool:
        return bool(self.main_setting) and getattr(self, self.main_setting) in ("", ())

    # Starting a build

    def check(self) -> None:
        """Raise a `UsageError` if the step could not run. This is called once, before any work."""

    def check_column_types(self, types: Mapping[str, pa.DataType]) -> None:
        """Raise a `UsageError` if the step needs a field that the unified columns of the inputs lack."""

    def files_read(self) -> list[str]:
        """Return the files and folders that it reads in place. Override this for any not in its settings."""
        shared = self.shared_files().values()
        return [path for path in self.paths() if path not in shared]

    def shared_files(self) -> dict[str, str]:
        """Return the path or URL of each file that workers need on their own disk, by a name for it.

        The driver fetches and hashes them before `check`. The step then finds each with `local_file(name)`.
        """
        return {}

    def content_hashes(self) -> dict[str, str]:
        """Return a hash or a version of all besides the settings that shapes the result.

        Staged work is used again only if these are the same. The default covers `files_read`.
        """
        return {path: content_hash(path) for path in map(absolute, self.files_read())}

    def own_definitions(self) -> list[object]:
        """Return the user's classes and functions that it holds. They are sent to the workers."""
        return [type(self)] if self.is_own() else []

    def user_modules(self) -> list[str]:
        """Return the user's Python modules that its settings name. Their source is sent to the workers."""
        return []

    def repeats(self, earlier: Step) -> bool:
        """Say whether the step gives the result that an earlier one gave, for a page that has not changed."""
        return self == earlier and not self.rewrites_text and not self.all_added_columns()

    def note_text_as_read(self, pages: Batch) -> None:
        """Keep what the step needs of `pages.text_as_read`, with `pages.add_notes`.

        A build calls this at the end of its first pass, if the step runs in a later one.
        """

    # Auditing a corpus

    def fixed_facts(self) -> dict[str, dict[str, int]]:
        """Return the facts that `apply` would record. This is called only if no page reached the step."""
        return {}

    def remarks(self, facts: Mapping[str, Mapping[str, int]]) -> list[str]:
        """Return what the user should know at the end of a build, from the facts that the step recorded."""
        return []

    def quote_matches(self, source: str, matches: Collection[Match]) -> dict[Match, str]:
        """Read the text of some items that the step found, from one of its files."""
        return {}

    def advice_for_language(self, language: Language) -> str:
        """Say how to keep text in this language, or nothing if the step suits it as it is set."""
        return ""

    def judge_lines(self, text: str) -> list[Line]:
        """Return each line of a page with the reason for which the step drops it, for `explain`."""
        return []

    def quote(self, text: str, positions: Sequence[int]) -> list[str]:
        """Return the text at each of the positions that the step recorded for its cuts."""
        lines = text.split("\n")
        return [lines[position] for position in positions]

    def cut_reach(self) -> int:
        """Return how far apart the positions of two cuts may be for `explain` to show them as one."""
        return 0

    def values_seen(self, page: Batch) -> dict[str, object]:
        """Return the values by which it judges a batch of one page, for `explain`."""
        return {}

    def still_holds(self, later: Sequence[Step]) -> bool:
        """Say whether each finished document must still pass the step, in spite of these later ones."""
        is_text_changed = self.needs_text and any(step.rewrites_text for step in later)
        is_key_changed = any(set(step.sets_shard_keys) & set(self.sets_shard_keys) for step in later)
        # A column that it looked at may have been replaced, masked or left out of the shards.
        uses_columns = self.all_added_columns() or self.all_needed_columns()
        return not (self.rewrites_text or is_text_changed or is_key_changed or uses_columns)

    def find_problems(self, documents: Batch, later: Sequence[Step]) -> dict[str, Mask]:
        """Return further checks for `verify --deep`: each problem, with the documents that have it."""
        return {}

    def as_dict(self) -> dict[str, Any]:
        """Return the step as a recipe file has it. Settings that it inherits are left out."""
        return {"step": self.reference()} | {
            name: value for name, value in self.values().items() if value is not None
        }

    def missing_main_setting(self) -> UsageError:
        if self.is_own():
            return self.missing_setting(self.main_setting)
        return UsageError(f"The step {self.name} needs a list of yours. Add --set {self.name}=FILE.")

    @classmethod
    def missing_setting(cls, name: str) -> UsageError:
        return UsageError(f"The step {cls.name} needs a value for {name}. Add --set {cls.name}.{name}=VALUE.")


class PageStep(Step):
    """A step that looks at one batch of pages at a time."""

    def apply(self, pages: Batch) -> Batch:
        """Return the batch with some pages dropped or changed. The same pages must give the same result."""
        raise NotImplementedError


class FrozenPages(NamedTuple):
    """Says where a step's frozen pages are, and what to read of them."""

    # Anything that a build takes as its inputs.
    inputs: tuple[str, ...]
    # None stands for the recipe's, or for `text` in a corpus.
    text_field: str | None
    columns: tuple[str, ...]


class CorpusStep(Step):
    """A step that compares pages across the whole input, through keys.

    A build collects the `keys` of every batch, and brings those with equal hashes together. `resolve`
    chooses the originals among them. `apply` then gets each batch again, with its duplicates.
    """

    # Set this if the step changes no text and drops few pages. The page steps that follow then run without
    # waiting for it, which saves staging the text in between. Its `apply` gets a batch with no text or URLs.
    later_steps_run_ahead: ClassVar[bool] = False
    # Set this if a page's outcome does not depend on the other pages. It can then share a round of keys.
    judges_pages_alone: ClassVar[bool] = False
    # What `verify --deep` says of a URL whose `unique_keys` repeat.
    repeat_problem: ClassVar[str] = "occurs more than once"

    def keys(self, pages: Batch) -> Keys:
        raise NotImplementedError

    def resolve(self, hashes: Words, ranks: Words) -> Ints:
        """Return the number of each key's original. That of a key which is kept is its own number.

        It is called on parts of each file's keys, and then on those that were kept, from all files. So a key
        that is a duplicate among some keys must also be one among all of them.
        """
        return find_originals(hashes, ranks)

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        raise NotImplementedError

    @property
    def counts_copies(self) -> bool:
        """Whether originals learn how many copies they have. Clusters and `duplicates.copies` need that."""
        return False

    @property
    def forms_clusters(self) -> bool:
        """Whether pages that are linked by duplicates, even through other pages, all have one original."""
        return False

    def needed_duplicates(self, duplicates: Rows) -> Rows:
        """Leave out those of a file's duplicates that would change nothing, to save memory."""
        return duplicates

    @property
    def frozen(self) -> FrozenPages | None:
        """The pages besides the input whose `keys` beat all others, if it has any."""
        return None

    def outside_pieces(self) -> list[Piece]:
        """Return the parts of other files than the input that keys come from. Each is one task."""
        return []

    def outside_hashes(self, piece: Piece, url_cut_marks: tuple[str, ...]) -> Iterator[Words]:
        """Yield the hashes of one such part. A page's key with one of these hashes is a duplicate."""
        raise NotImplementedError

    def key_bytes_per_input_byte(self, earlier: Sequence[Step]) -> float:
        """Return a generous estimate for a gzipped crawl, from which the number of partitions follows."""
        return 0.04

    def unique_keys(self, documents: Batch, later: Sequence[Step]) -> Keys | None:
        """Return keys whose hashes never repeat, in spite of these later steps, for `verify --deep`."""
        return None
