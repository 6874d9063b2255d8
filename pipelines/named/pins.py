"""Checks the files and modules that a recipe names, and notes what they hold, so that a change is noticed."""

import collections
import contextlib
import dataclasses
import hashlib
import io
from importlib import metadata
from typing import Any, cast

from .. import package
from ..crawl.source import open_location
from ..errors import UsageError
from ..notices import notify
from ..recipe import DOMAINS, FIELDS, FILES, YOUR_FILE, Pins, Recipe
from ..rules.cld3 import require_cld3
from ..storage import STORES, check_url, scheme_of, with_tilde
from .domain_lists import load_domains
from .own_modules import gather_modules
from .url_lists import check_url_list, find_url_lists


def named_files(recipe: Recipe) -> dict[str, list[str]]:
    """By field."""
    values = recipe.as_dict()
    return {
        name: [value] if isinstance(value, str) else list(value)
        for name, value in values.items()
        if (kind := FIELDS[name].metadata["kind"]) is FILES or (kind is DOMAINS and isinstance(value, str))
    }


def published_fields(recipe: Recipe) -> dict[str, Any]:
    """Return the recipe's fields for the manifest, with ~ for the home folder in their paths."""
    fields = recipe.as_dict()
    for name, locations in named_files(recipe).items():
        short = tuple(map(with_tilde, locations))
        fields[name] = short[0] if isinstance(fields[name], str) else short
    return fields | {"rule_folder": with_tilde(recipe.rule_folder)}


def pin(recipe: Recipe) -> Recipe:
    digests = {}
    for name, locations in named_files(recipe).items():
        if YOUR_FILE in locations:
            raise UsageError(f"The recipe {recipe.name} needs a list of yours. Add --set {name}=FILE.")
        for location in locations:
            if scheme_of(location):
                check_url(location, STORES)
            if name != "allow_urls":
                with open_location(location) as file:
                    digests[location] = hashlib.file_digest(
                        cast(io.BufferedReader, file), "sha256"
                    ).hexdigest()
    if recipe.allow_urls:
        # They may hold gigabytes, so they are known by size and time, as inputs are.
        sources = find_url_lists(recipe, notify)
        for source in sources:
            check_url_list(source)
        digests["allow_urls"] = package.digest([dataclasses.astuple(source) for source in sources])
    for location in recipe.decontaminate:
        from .evaluation_files import read_passages  # Slow to load, and the workers wait for this.

        # A file that cannot be read is refused now, and not when a worker needs it.
        collections.deque(read_passages(location), 0)
    if recipe.languages:
        require_cld3()
    # Another version of one of these may give another text or verdict.
    libraries = ["trafilatura", "lxml", "w3lib", *["cld3-py"] * bool(recipe.languages)]
    for library in libraries + ["tldextract"] * bool(recipe.allow_domains or recipe.block_domains):
        with contextlib.suppress(metadata.PackageNotFoundError):
            digests[f"version:{library}"] = metadata.version(library)
    shipped, code_digests = gather_modules(recipe)
    pinned = dataclasses.replace(recipe, pins=Pins(tuple((digests | code_digests).items()), shipped))
    for listed in (pinned.block_domains, pinned.allow_domains):
        load_domains(listed, pinned.pins)
    return pinned
