"""A round of keys for data in memory, which counts as the one file of a build."""

from ..build.frozen import find_frozen_files, read_frozen_keys, refuse_frozen_without_keys
from ..inputs.summary import refuse_damage
from ..recipes.recipe import Recipe
from ..steps.core import Batch, CorpusStep
from ..steps.core.clusters import links_of, resolve_clusters
from ..steps.core.file_answers import FileAnswers, join_answers
from ..steps.core.file_keys import KeyCollector
from ..steps.core.keys import OUTSIDE, OUTSIDE_HASH, FileKeys, resolve_across_files
from ..steps.core.run import resolver_of
from ..text.rows import make_rows

_FILE = 0


def find_answers(recipe: Recipe, step: CorpusStep, batches: list[Batch], location: str) -> FileAnswers:
    """Return the duplicates among all these batches, which must be at the step."""
    collector = KeyCollector(step, location)
    for pages in batches:
        collector.add(pages)
    keys, within = collector.finish()
    outside = [*_listed_keys(recipe, step), *_frozen_keys(recipe, batches[0].step)]

    across = resolve_across_files([FileKeys(_FILE, keys)], outside, resolver_of(step), step.counts_copies)
    answers = join_answers(_FILE, [sent for _, sent in across], within)
    if not step.forms_clusters:
        return answers
    clustered = resolve_clusters([links_of(step, _FILE, answers, keys)], input_files=1)
    return join_answers(_FILE, [sent for _, sent in clustered])


def _listed_keys(recipe: Recipe, step: CorpusStep) -> list[FileKeys]:
    return [
        FileKeys(OUTSIDE, make_rows(OUTSIDE_HASH, len(hashes), hash=hashes))
        for piece in step.outside_pieces()
        for hashes in step.outside_hashes(piece, recipe.url_cut_marks)
    ]


def _frozen_keys(recipe: Recipe, step_number: int) -> list[FileKeys]:
    files = find_frozen_files(recipe, step_number)
    read = [read_frozen_keys(recipe, file) for file in files]
    refuse_damage(keys.summary for keys in read)
    refuse_frozen_without_keys(recipe, (keys.summary for keys in read))
    return [FileKeys(number, keys.rows) for number, keys in enumerate(read, start=_FILE + 1)]
