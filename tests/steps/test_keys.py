"""Resolving keys first within each file and then across files gives what resolving all at once would."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines.steps.core.file_answers import merge_duplicates
from c4forge.pipelines.steps.core.keys import find_originals, key_type, resolve_keys
from c4forge.pipelines.steps.core.page_rows import PageRows
from c4forge.pipelines.text.rows import make_rows

KEYS = st.fixed_dictionaries(
    {"file": st.integers(0, 2), "hash": st.integers(0, 5), "rank": st.integers(0, 3)}
)


def duplicates_in_two_stages(keys, files):
    """Return the duplicates of all files, as a build finds them. Each key's page is its place in `keys`."""
    within = {}
    for file in sorted(set(files)):
        within[file] = resolve_keys(keys[files == file], files[files == file], find_originals)
    shuffled = np.concatenate([resolved.originals for resolved in within.values()])
    across = resolve_keys(shuffled, files[shuffled["page"]], find_originals)
    return np.concatenate(
        [
            merge_duplicates(
                PageRows.of(resolved.duplicates), across.duplicates[across.duplicate_files == file], file
            ).rows()
            for file, resolved in within.items()
        ]
    )


@given(st.lists(KEYS, min_size=1, max_size=40))
def test_each_duplicate_names_the_final_original_and_the_full_count(drawn):
    drawn.sort(key=lambda key: key["file"])
    files, hashes, ranks = (np.array([key[field] for key in drawn]) for field in ("file", "hash", "rank"))
    pages = np.arange(len(drawn))
    keys = make_rows(key_type(1), len(pages), hash=hashes[:, None], rank=ranks[:, None], page=pages, copies=1)

    duplicates = duplicates_in_two_stages(keys, files)

    original_of = [min(pages[hashes == one], key=lambda page: ranks[page]) for one in hashes]
    assert duplicates[["page", "original_file", "original_page"]].tolist() == [
        (page, files[original], original) for page, original in enumerate(original_of) if original != page
    ]
    most_copies = {}
    for original, copies in duplicates[["original_page", "copies"]].tolist():
        most_copies[original] = max(copies, most_copies.get(original, 0))
    assert most_copies == {original: count for original, count in Counter(original_of).items() if count > 1}
