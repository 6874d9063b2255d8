"""Holds every document against the recipe's rules, through the build's own functions."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..corpus.manifest import Manifest, Shard
from ..corpus.shards import read_shard
from ..fates import Fate, Verdict
from ..languages import LANGUAGES
from ..reasons import label_of
from ..recipe import Recipe
from ..rules.cleaning import clean
from ..rules.filters import filter_pages, mask
from ..rules.sentences import count_sentences
from ..rules.urls import is_address, is_validation, name_urls, normalize_urls
from ..storage import Folder
from ..text.texts import Texts

MAX_NAMED = 20


def check_documents(folder: Folder, manifest: Manifest, shards: list[Shard]) -> list[tuple[str, str]]:
    """Pairs of a shard and a problem. Memory peaks at 32 bytes a document, for the URLs' hashes."""
    recipe, problems, hashes = Recipe().changed(manifest.recipe), [], [name_urls([])]
    for shard in shards:
        found, rows = [], 0
        for batch in read_shard(folder, shard):
            urls = batch["url"].to_pylist()
            hashes.append(name_urls(normalize_urls(_captured_urls(batch), recipe)))
            found += list(_broken_rules(Texts.from_arrow(batch["text"]), urls, shard, recipe))
            found, rows = found[:MAX_NAMED], rows + len(urls)
        found += [f"{rows:,} rows where the manifest says {shard.rows:,}"] * (rows != shard.rows)
        problems += [(shard.path, problem) for problem in found]
    names = np.concatenate(hashes).view("S16").ravel()
    names.sort()
    if twice := set(names[1:][names[1:] == names[:-1]][:MAX_NAMED].tolist()):
        for shard in shards:
            for batch in read_shard(folder, shard):
                urls = _captured_urls(batch)
                here = name_urls(normalize_urls(urls, recipe)).view("S16").ravel().tolist()
                repeated = [url for url, name in zip(urls, here, strict=True) if name in twice][:MAX_NAMED]
                problems += [(shard.path, f"{url} occurs more than once") for url in repeated]
    return problems


def _captured_urls(batch: pa.RecordBatch) -> list[str]:
    """Return the URLs that must occur once. Rows of a table with no date or no address may share theirs."""
    urls = batch["url"].filter(batch["timestamp"].is_valid()).to_pylist()
    return list(itertools.compress(urls, is_address(urls)))


def _as_written(recipe: Recipe) -> Recipe:
    """The rules as far as the later steps leave them true, and less those that need the user's files."""
    # Removing a citation can uncover another, which the build left in.
    changes: dict[str, object] = {"citations": [], "numbered_citations": False, "decontaminate": []}
    if recipe.dedup == "sentences":
        changes |= {"end_marks": [], "bad_endings": [], "min_words_per_line": 1}
    if recipe.dedup != "none" or recipe.masks or recipe.clean_lines or recipe.line_rules:
        changes |= {"min_long_lines": 0}
    if recipe.masks or (recipe.filter_before_dedup and recipe.dedup != "none"):
        changes |= {"gopher_quality": False, "gopher_repetition": False}
    return recipe.changed(changes)


def _broken_rules(texts: Texts, urls: list[str], shard: Shard, recipe: Recipe) -> Iterator[str]:
    as_written, compared = _as_written(recipe), normalize_urls(urls, recipe)
    _, fates, lines = clean(texts, as_written)
    # Sentences are counted line by line before dedup. What a cut leaves of them, Punkt may split otherwise.
    if recipe.dedup != "none":
        is_short = count_sentences(texts, recipe.min_sentences) < recipe.min_sentences
        fates[(fates == Fate.TOO_FEW_SENTENCES) & ~is_short] = Fate.KEPT
    details = filter_pages(texts, compared, fates, as_written)
    causes = {
        "in the wrong split": is_validation(compared, recipe) != (shard.split == "validation"),
        **{label_of(Fate(fate).name.lower()): fates == fate for fate in set(fates.tolist()) - {Fate.KEPT}},
        "a line breaks the line rules": lines[:, Verdict.NO_END_MARK : Verdict.KEPT].any(axis=1),
        "an address is not masked": mask(texts, recipe)[1].any(axis=1),
    }
    if shard.language:
        causes["in the shard of another language"] = details != LANGUAGES.index(shard.language)
    for i in np.flatnonzero(np.any(list(causes.values()), axis=0)):
        yield f"{urls[i]}: {next(cause for cause, applies in causes.items() if applies[i])}"
