"""Names many pages at once, for the export of duplicates. Each file that holds any of them is read once."""

import dataclasses
import itertools
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..corpus.index import NOT_DROPPED, unpack_places
from ..inputs.inputs import WEB_CONNECTIONS
from ..text.kernel import Ints, Words
from ..text.texts import Texts, arrow_numbers
from ..text.urls import hash_urls, normalize_urls, without_login
from .corpus import OpenCorpus
from .files import PageFile, UnreadableFileError

# The strings of all pages together may pass the 2 GiB that Arrow's plain strings can hold.
_STRINGS = pa.large_string()


@dataclasses.dataclass(frozen=True)
class PageTable:
    """Has a row for each of some packed places, which are in order."""

    places: Ints
    # `input` and `record`, which counts from 1; `url` and `record_id`, which are null for the pages of
    # `unreadable_files`; `is_frozen`; and `dropped_by`, which is the name of a step or null.
    columns: dict[str, pa.Array]
    # The paths of the files that are gone or have changed.
    unreadable_files: list[str]


class _WantedPages(NamedTuple):
    file: PageFile
    pages: Ints
    # The hashes that their URLs had in the build. The index has none for a frozen file.
    url_hashes: Words | None


class _Names(NamedTuple):
    urls: list[pa.Array]
    record_ids: list[pa.Array]
    is_readable: bool = True


def name_pages(corpus: OpenCorpus, places: Ints) -> PageTable:
    """Return the table of some packed places, which must be distinct and in order."""
    input_pages = corpus.index.count_input_pages(places)
    steps = np.full(len(places), NOT_DROPPED, np.int64)
    steps[:input_pages] = corpus.index.dropping_steps(places[:input_pages])
    step_names = Texts.of(step.name for step in corpus.manifest.steps).to_arrow()

    wanted = _by_file(corpus, places, corpus.index.url_hashes(places[:input_pages]))
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, WEB_CONNECTIONS)) as threads:
        names = list(threads.map(lambda one: _read_names(one, corpus.recipe.url_cut_marks), wanted))
    inputs, records = _inputs_and_records(wanted)
    is_frozen = np.arange(len(places)) >= input_pages
    step_numbers = arrow_numbers(steps, pa.int64(), valid=steps != NOT_DROPPED)
    columns = {
        "input": inputs,
        "record": records,
        "url": _joined(part for found in names for part in found.urls),
        "record_id": _joined(part for found in names for part in found.record_ids),
        "is_frozen": arrow_numbers(is_frozen.view(np.uint8), pa.uint8()).cast(pa.bool_()),
        "dropped_by": pa.DictionaryArray.from_arrays(step_numbers, step_names),
    }
    unreadable = [one.file for one, found in zip(wanted, names, strict=True) if not found.is_readable]
    # A frozen file has one number for each step that compared with it.
    return PageTable(places, columns, list(dict.fromkeys(file.summary.path for file in unreadable)))


def _joined(parts: Iterable[pa.Array]) -> pa.Array:
    return pa.concat_arrays([pa.nulls(0, _STRINGS), *parts])


def _by_file(corpus: OpenCorpus, places: Ints, url_hashes: Words) -> list[_WantedPages]:
    files, pages = unpack_places(places)
    starts = np.flatnonzero(np.diff(files, prepend=-1)).tolist()
    wanted = []
    for start, end in itertools.pairwise([*starts, len(places)]):
        hashes = url_hashes[start:end] if start < len(url_hashes) else None
        wanted.append(_WantedPages(corpus.file(int(files[start])), pages[start:end], hashes))
    return wanted


def _read_names(wanted: _WantedPages, url_cut_marks: tuple[str, ...]) -> _Names:
    names = _Names([], [])
    done = 0
    try:
        for records, rows in wanted.file.scan(wanted.pages):
            urls = [records.urls[row] for row in rows]
            if urls and wanted.url_hashes is not None:
                hashes = hash_urls(normalize_urls(urls, url_cut_marks))[:, 0]
                if not np.array_equal(hashes, wanted.url_hashes[done : done + len(urls)]):
                    raise UnreadableFileError
            names.urls.append(_without_logins(urls))
            names.record_ids.append(_without_logins([records.record_ids[row] for row in rows]))
            done += len(urls)
    except UnreadableFileError:
        nulls = [pa.nulls(len(wanted.pages), _STRINGS)]
        return _Names(nulls, nulls, is_readable=False)
    return names


def _without_logins(strings: list[str]) -> pa.Array:
    return Texts.of(map(without_login, strings)).to_arrow().cast(_STRINGS)


def _inputs_and_records(wanted: list[_WantedPages]) -> tuple[pa.DictionaryArray, pa.Array]:
    paths: list[str] = []
    path_numbers = [np.empty(0, np.int64)]
    records = [np.empty(0, np.int64)]
    for file, pages, _ in wanted:
        if file.text_file_of(0):
            path_numbers.append(len(paths) + np.arange(len(pages)))
            paths += [str(file.text_file_of(page)) for page in pages.tolist()]
            records.append(np.ones_like(pages))
        else:
            path_numbers.append(np.full_like(pages, len(paths)))
            paths.append(file.summary.path)
            records.append(pages + 1)
    numbers = arrow_numbers(np.concatenate(path_numbers), pa.int64())
    inputs = pa.DictionaryArray.from_arrays(numbers, Texts.of(paths).to_arrow())
    return inputs, arrow_numbers(np.concatenate(records), pa.int64())
