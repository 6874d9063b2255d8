"""Divides a job's inputs into tasks, shards and partitions, and names what each task stages."""

import dataclasses
import math
from collections.abc import Sequence

from .. import package
from ..corpus.layout import training_shard_of
from ..corpus.publish import pending_folder, prepare_output
from ..inputs.inputs import MAX_WEB_FILES, WEB_CONNECTIONS
from ..inputs.source import Piece, Source
from ..inputs.summary import FrozenInput
from ..recipes.recipe import Recipe
from ..steps.core import CorpusStep
from ..storage import Folder
from .frozen import FrozenFile
from .job import Job
from .planner import Pass

MAX_SHARDS = 1024
PARTITION_BYTES = 64 * 2**20
# Bytes of the URL index for each byte of an ordinary gzipped crawl, at most.
_INDEX_SHARE = 0.01


@dataclasses.dataclass(frozen=True)
class Layout:
    """What follows from the whole list of inputs. Every task carries it."""

    # A digest of all the inputs, the frozen ones too, and one of the whole build.
    inputs_id: str
    build_id: str
    files: int
    frozen_files: int
    # For each pass, the number of partitions that its keys go to.
    partitions: tuple[int, ...]
    index_parts: int
    # Whether files on a web server are read over only a few connections.
    spares_server: bool
    # The files of a validation split come last, and those that hold no other rows need no training shard.
    training_shards: int
    has_language_shards: bool
    # The corpora whose shards are among the inputs.
    parents: tuple[str, ...]

    @property
    def shards(self) -> int:
        return min(self.files, MAX_SHARDS)

    def group_before_last_pass(self, file: int, source: Source, one_pass: Pass) -> int:
        if one_pass.number == 0 and source.is_on_web and self.spares_server:
            return self.files + self.frozen_files + file % WEB_CONNECTIONS
        return file

    def pending(self, job: Job) -> Folder:
        """Return the folder in which the new corpus is written."""
        return pending_folder(job.output, self.build_id)

    def staging(self, job: Job) -> Folder:
        """Return the folder for what the last pass stages."""
        return job.work.builds / self.build_id


@dataclasses.dataclass(frozen=True)
class FileTask:
    """One input file, on its way through all the passes."""

    layout: Layout
    number: int
    source: Source
    # Packed column types. A pass sends those of the file, and each round returns those of all the files.
    columns: bytes = b""
    # The names of the file's columns before any step ran.
    read_columns: tuple[str, ...] = ()
    # Whether the first pass has left it to the last one to read the file.
    is_unread: bool = False

    @property
    def shard(self) -> int:
        return training_shard_of(self.number, self.layout.files, self.layout.shards)

    def group_in(self, one_pass: Pass) -> int:
        """Return the group in which a pass gets the file. One worker takes a group's files in turn."""
        if one_pass.is_last:
            return self.shard
        return self.layout.group_before_last_pass(self.number, self.source, one_pass)

    def staged_name(self, job: Job, pass_number: int) -> str:
        """Return the name of what a pass stages for the file. It changes with all that shapes the result."""
        if pass_number == 0:
            return package.digest(job.pass_digests[0], _identity(self.source))
        # From here on, a file's pages depend on those of all the others.
        return package.digest(job.pass_digests[pass_number], self.layout.inputs_id, self.number)


@dataclasses.dataclass(frozen=True)
class OutsideTask:
    """A part of a file besides the inputs, from which a corpus step takes keys."""

    layout: Layout
    number: int
    step: int
    piece: Piece

    def group_in(self, _pass: Pass) -> int:
        return self.number


@dataclasses.dataclass(frozen=True)
class FrozenTask:
    """One file of a frozen corpus. After it has given its keys, it takes its summary on to the manifest."""

    layout: Layout
    # It follows those of the inputs.
    number: int
    step: int
    source: Source
    summary: FrozenInput | None = None

    def group_in(self, one_pass: Pass) -> int:
        if one_pass.is_last:
            return self.number % self.layout.shards
        return self.layout.group_before_last_pass(self.number, self.source, one_pass)

    def staged_name(self, job: Job) -> str:
        identity = job.prepared.frozen_identity(self.step, is_shard=bool(self.source.parent))
        return package.digest(package.code_digest(), identity, _identity(self.source))


Task = FileTask | FrozenTask | OutsideTask


def plan_tasks(job: Job, sources: list[Source], min_partitions: int) -> list[Task]:
    """Prepare the folders and return the tasks, largest file first so that workers finish together."""
    layout = _layout(job, sources, min_partitions)
    files = [FileTask(layout, number, source) for number, source in enumerate(sources)]
    frozen = [
        FrozenTask(layout, number, file.step, file.source)
        for number, file in enumerate(job.frozen_files, start=len(files))
    ]
    job.work.check_place(job.recipe.masks)
    prepare_output(job.output, layout.build_id, job.overwrite, job.work.staging)
    staged_names = [task.staged_name(job, one_pass.number) for task in files for one_pass in job.passes[:-1]]
    staged_names += [task.staged_name(job) for task in frozen]
    job.work.claim(staged_names, layout.build_id)

    to_read: list[FileTask | FrozenTask] = [*files, *frozen]
    tasks: list[Task] = [*sorted(to_read, key=lambda task: -task.source.weight)]
    for number, step, _ in job.recipe.placed_steps:
        for piece in step.outside_pieces() if isinstance(step, CorpusStep) else []:
            # Their numbers follow those of the files and of the groups that read from the web.
            tasks.append(OutsideTask(layout, len(tasks) + WEB_CONNECTIONS, number, piece))
    return tasks


def _layout(job: Job, sources: list[Source], min_partitions: int) -> Layout:
    frozen = job.frozen_files
    identities = [(source.name, _identity(source)) for source in sources]
    inputs_id = package.digest(identities, [(file.step, _identity(file.source)) for file in frozen])
    web_files = sum(source.is_on_web for source in (*sources, *(file.source for file in frozen)))
    input_bytes = sum(source.weight for source in sources)
    return Layout(
        inputs_id=inputs_id,
        build_id=package.digest(inputs_id, job.pass_digests[-1], job.recipe.as_dict()),
        files=len(sources),
        frozen_files=len(frozen),
        partitions=tuple(
            count_partitions(job.recipe, one, input_bytes, min_partitions, frozen) for one in job.passes
        ),
        index_parts=count_index_parts(input_bytes),
        # More files than a sample has can only come from a server of the user's own.
        spares_server=web_files <= MAX_WEB_FILES,
        training_shards=_count_training_shards(job.recipe, sources),
        has_language_shards=job.recipe.sets("language") or any(source.language for source in sources),
        parents=tuple(dict.fromkeys(source.parent for source in sources if source.parent)),
    )


def _count_training_shards(recipe: Recipe, sources: list[Source]) -> int:
    shards = min(len(sources), MAX_SHARDS)
    if recipe.sets("split"):
        return shards
    training_files = [number for number, source in enumerate(sources) if source.split != "validation"]
    return 1 + training_shard_of(max(training_files, default=0), len(sources), shards)


def _identity(source: Source) -> Sequence[object]:
    return source.location, source.size, source.stamp, source.split, source.language


def expected_key_bytes(recipe: Recipe, one_pass: Pass, input_bytes: int) -> float:
    """Return a generous estimate of the keys that the input's pages give in a pass."""
    steps = [placed.step for placed in recipe.placed_steps]
    share = 0.0
    for number, step, _ in one_pass.keyed:
        assert isinstance(step, CorpusStep)
        share += step.key_bytes_per_input_byte(earlier=steps[: number - 1])
    return share * input_bytes


def outside_bytes(one_pass: Pass) -> int:
    """Return the size of the other files that keys come from. Their hashes take no more than that."""
    steps = [placed.step for placed in one_pass.keyed if isinstance(placed.step, CorpusStep)]
    sources = {piece.source for step in steps for piece in step.outside_pieces()}
    return sum(source.weight for source in sources)


def frozen_key_bytes(one_pass: Pass, frozen: Sequence[FrozenFile]) -> float:
    """Return a generous estimate of the keys that frozen files give in a pass. No step has cleaned those."""
    steps = {number: step for number, step, _ in one_pass.keyed if isinstance(step, CorpusStep)}
    of_this_pass = [file for file in frozen if file.step in steps]
    return sum(steps[file.step].key_bytes_per_input_byte(()) * file.source.weight for file in of_this_pass)


def count_partitions(
    recipe: Recipe, one_pass: Pass, input_bytes: int, least: int, frozen: Sequence[FrozenFile] = ()
) -> int:
    key_bytes = expected_key_bytes(recipe, one_pass, input_bytes)
    key_bytes += outside_bytes(one_pass) + frozen_key_bytes(one_pass, frozen)
    return max(least, math.ceil(key_bytes / PARTITION_BYTES))


def count_index_parts(input_bytes: int) -> int:
    """Return the number of files in the URL index. It is stored, so it must not depend on the workers."""
    return max(1, math.ceil(input_bytes * _INDEX_SHARE / PARTITION_BYTES))
