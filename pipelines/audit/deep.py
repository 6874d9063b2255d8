"""Holds every document against the recipe's rules, through the build's own functions."""

from collections.abc import Iterator

import numpy as np

from ..corpus.manifest import Manifest, Shard
from ..corpus.shards import read_shard
from ..dedup.keys import hash_all
from ..fates import LABELS, Fate, Verdict
from ..recipe import Recipe
from ..rules.filters import filter_pages
from ..rules.lines import clean_pages
from ..rules.sentences import count_sentences
from ..rules.urls import is_validation, normalize_urls
from ..storage import Folder
from ..text.texts import Texts

MAX_NAMED = 20


def check_documents(folder: Folder, manifest: Manifest, shards: list[Shard]) -> list[tuple[str, str]]:
    """Pairs of a shard and a problem. Memory peaks at 32 bytes a document, for the URLs' hashes."""
    recipe, problems, hashes = Recipe().changed(manifest.recipe), [], [hash_all([])]
    for shard in shards:
        found, rows = [], 0
        for batch in read_shard(folder, shard):
            urls = batch["url"].to_pylist()
            hashes.append(hash_all(map(str.encode, normalize_urls(urls, recipe))))
            found += list(_broken_rules(Texts.from_arrow(batch["text"]), urls, shard.split, recipe))
            found, rows = found[:MAX_NAMED], rows + len(urls)
        found += [f"{rows:,} rows where the manifest says {shard.rows:,}"] * (rows != shard.rows)
        problems += [(shard.path, problem) for problem in found]
    names = np.concatenate(hashes).view("S16").ravel()
    names.sort()
    if twice := set(names[1:][names[1:] == names[:-1]][:MAX_NAMED].tolist()):
        for shard in shards:
            for batch in read_shard(folder, shard):
                urls = batch["url"].to_pylist()
                here = hash_all(map(str.encode, normalize_urls(urls, recipe))).view("S16").ravel().tolist()
                repeated = [url for url, name in zip(urls, here, strict=True) if name in twice][:MAX_NAMED]
                problems += [(shard.path, f"{url} occurs more than once") for url in repeated]
    return problems


def _broken_rules(texts: Texts, urls: list[str], split: str, recipe: Recipe) -> Iterator[str]:
    """A rule is checked as far as dedup leaves it true. A line that lost sentences may be short."""
    cuts_lines = recipe.dedup == "sentences"
    # Removing a citation can uncover another, which the build left in.
    as_written = recipe.changed({"citations": [], "numbered_citations": False})
    as_written = as_written.changed(
        {"end_marks": [], "bad_endings": [], "min_words_per_line": 1} if cuts_lines else {}
    )
    _, fates, lines = clean_pages(texts, as_written)
    bad_lines = lines[:, Verdict.NO_END_MARK : Verdict.KEPT].any(axis=1)
    # Sentences are counted line by line before dedup. What a cut leaves of them, Punkt may split otherwise.
    if cuts_lines or recipe.dedup == "lines":
        is_short = count_sentences(texts, recipe.min_sentences) < recipe.min_sentences
        fates[(fates == Fate.TOO_FEW_SENTENCES) & ~is_short] = Fate.KEPT
    filter_pages(texts, fates, recipe)
    misplaced = is_validation(urls, recipe) != (split == "validation")
    for i in np.flatnonzero(bad_lines | misplaced | (fates != Fate.KEPT)):
        cause = (
            "in the wrong split"
            if misplaced[i]
            else LABELS.get(Fate(fates[i]), "a line breaks the line rules")
        )
        yield f"{urls[i]}: {cause}"
