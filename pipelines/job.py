"""The plan of one build: its files, its shards, and where its work is kept."""

import dataclasses
import math
from collections.abc import Iterable

from . import package
from .corpus.publish import pending_folder, pending_root, prepare_output, refuse_replacing_inputs
from .crawl.inputs import MAX_WEB_FILES, WEB_LANES, Inputs, PathLike
from .crawl.source import Source
from .errors import UsageError
from .named.pins import pin
from .named.url_lists import find_url_lists
from .recipe import Recipe
from .storage import Folder, folder_at
from .work_folder import DEFAULT_NAME, WorkFolder

MAX_SHARDS = 1024
PARTITION_BYTES = 64 * 2**20
# Bytes of keys for each byte of gzipped input, or of a list of URLs: upper ends for an ordinary crawl.
URL_KEY_SHARE, LIST_KEY_SHARE = 0.04, 1.0

_AFTER_THE_SCAN = {
    *("name", "allow_urls", "dedup", "span_sentences", "validation_one_in", "mask_emails", "mask_ips"),
    *("near_duplicates", "shingle_words", "minhash_bands", "minhash_band_size"),
}
_FILTERS = {
    *("english_only", "min_english_probability", "languages", "min_language_probability"),
    *("bad_words", "bad_word_share", "gopher_quality", "gopher_repetition"),
    *("decontaminate", "contamination_words"),
}


def text_key_share(recipe: Recipe) -> float:
    """Text that was not cleaned has many more lines."""
    return 0.15 if recipe.clean_lines or recipe.dedup == "none" else 1.5


def list_key_bytes(recipe: Recipe) -> int:
    return round(LIST_KEY_SHARE * sum(source.weight for source in find_url_lists(recipe)))


@dataclasses.dataclass(frozen=True)
class Settings:
    output: Folder
    work: WorkFolder
    recipe: Recipe
    overwrite: bool
    keep_work: bool
    keep_rejected: float

    @staticmethod
    def of(
        output: PathLike,
        work: PathLike | None,
        recipe: Recipe,
        overwrite: bool,
        keep_work: bool,
        keep_rejected: float = 0,
    ) -> Settings:
        folder = folder_at(output)
        if not 0 <= keep_rejected <= 1:
            raise UsageError(f"--keep-rejected takes a fraction from 0 to 1, not {keep_rejected}.")
        if overwrite and not folder.is_local:
            raise UsageError(f"--overwrite is for local disks. Build into a new folder beside {folder}.")
        work_folder = WorkFolder(folder_at(work) if work else folder / DEFAULT_NAME, folder)
        settings = Settings(folder, work_folder, pin(recipe), overwrite, keep_work, float(keep_rejected))
        if keep_work and settings.must_delete_scans:
            raise UsageError(
                f"The recipe masks addresses, and --keep-work would leave unmasked pages in {folder}. "
                "Add a --work folder outside the output."
            )
        return settings

    @property
    def staging(self) -> Folder:
        """The part of the work folder that is this output's alone."""
        return self.work.own

    @property
    def must_delete_scans(self) -> bool:
        """Scans hold pages before masking, so none may stay in a finished corpus that masks."""
        return self.recipe.masks and self.work.lies_in_output

    def shared_folders(self) -> list[Folder]:
        """A hidden place in the output and one in the work folder. Both go when the build is done."""
        return [pending_root(self.output), self.staging]

    def find_sources(self, inputs: Inputs) -> list[Source]:
        sources = inputs.find_sources(self.output)
        refuse_replacing_inputs(self.output, (source.location for source in sources))
        return sources

    def scan_ids(self, sources: Iterable[Source]) -> list[str]:
        """Each names one input and all that shapes its scan, and nothing else."""
        later = _AFTER_THE_SCAN if self.recipe.filter_before_dedup else _AFTER_THE_SCAN | _FILTERS
        shaping = {name: value for name, value in self.recipe.as_dict().items() if name not in later}
        pins = [pin for pin in self.recipe.pins.digests if pin[0] not in later]
        rules = package.digest(package.code_digest(), shaping, pins, self.keep_rejected)
        return [package.digest(rules, source.location, source.size, source.stamp) for source in sources]


@dataclasses.dataclass(frozen=True)
class Job:
    settings: Settings
    build_id: str
    files: int
    url_partitions: int
    text_partitions: int
    spares_server: bool
    index_parts: int

    @property
    def recipe(self) -> Recipe:
        return self.settings.recipe

    @property
    def shards(self) -> int:
        return min(self.files, MAX_SHARDS)

    @property
    def scans(self) -> Folder:
        return self.settings.work.scans

    @property
    def staging(self) -> Folder:
        """For all that depends on every input."""
        return self.settings.staging / "builds" / self.build_id

    @property
    def pending(self) -> Folder:
        return pending_folder(self.settings.output, self.build_id)


@dataclasses.dataclass(frozen=True)
class Task:
    """One input file, on its way through the graph."""

    job: Job
    number: int
    source: Source
    scan_id: str
    key_seconds: float = 0

    @property
    def lane(self) -> int:
        """Files of one lane are scanned one after another."""
        is_limited = self.source.is_on_web and self.job.spares_server
        return self.job.files + self.number % WEB_LANES if is_limited else self.number

    @property
    def shard(self) -> int:
        return self.number * self.job.shards // self.job.files


def plan_tasks(sources: list[Source], settings: Settings, min_partitions: int) -> list[Task]:
    """Makes the folders ready. The largest file comes first, so that workers end together."""
    scan_ids = settings.scan_ids(sources)
    recipe = settings.recipe
    build_id = package.digest(
        scan_ids, [source.name for source in sources], recipe.as_dict(), recipe.pins.digests
    )
    settings.work.check_place(recipe.masks)
    prepare_output(settings.output, build_id, settings.overwrite, settings.work.staging)
    settings.work.claim(scan_ids, build_id)

    def partitions(share: float, more_bytes: int = 0, least: int = min_partitions) -> int:
        key_bytes = sum(source.weight for source in sources) * share + more_bytes
        return max(least, math.ceil(key_bytes / PARTITION_BYTES))

    # More files than a sample has can only come from a server of the user's own.
    spares_server = sum(source.is_on_web for source in sources) <= MAX_WEB_FILES
    # The index is part of the corpus, so its division must not depend on the number of workers.
    index_parts = partitions(URL_KEY_SHARE / 4, least=1)
    shuffles = partitions(URL_KEY_SHARE, list_key_bytes(recipe)), partitions(text_key_share(recipe))
    job = Job(settings, build_id, len(sources), *shuffles, spares_server, index_parts)
    tasks = [Task(job, number, *file) for number, file in enumerate(zip(sources, scan_ids, strict=True))]
    return sorted(tasks, key=lambda task: -task.source.weight)
