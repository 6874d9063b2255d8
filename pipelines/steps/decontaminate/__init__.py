"""Drops the pages that quote an evaluation set."""

import functools

import numpy as np

from ...storage import with_tilde
from ..core import Batch, FilePaths, PageStep, Reason, UpTo100
from .evaluation_files import read_passages
from .runs import EvaluationRuns, check_number_of_files, find_contamination, load_runs


class Decontaminate(PageStep):
    """Drop a page that shares a run of consecutive words with a passage of an evaluation file.

    A passage is each string in JSON, JSON Lines or Parquet, each cell of CSV or TSV, or the whole of a
    text file. One that is shorter than a run matches nothing. The drop records which files the page
    matched, and the manifest counts the pages for each file.

    Case, punctuation and spacing make no difference, and each Chinese character is a word. Tokenised
    text, such as `do n't` or `-LRB-`, matches its original.
    """

    files: FilePaths = ()
    """Up to 63 evaluation files in UTF-8, each of up to 256 MiB when unpacked. A name's ending gives the
    format: `.jsonl`, `.json`, `.csv`, `.tsv`, `.parquet`, `.txt`, or `.zip` for an archive of those. It may
    be followed by `.gz` or `.zst`."""
    contamination_words: UpTo100 = 13
    """The number of words in a run. Shorter runs catch shorter passages, and more pages by chance."""

    main_setting = "files"
    reasons = (Reason("contaminated", "shares text with an evaluation file"),)

    def apply(self, pages: Batch) -> Batch:
        file_bits = find_contamination(pages.text, self._runs)
        # The names go into the manifest and the index, which must not show the user's home folder.
        names = [with_tilde(file) for file in self.files]
        for number, name in enumerate(names):
            pages.count("contamination", name, file_bits >> number & 1)

        matched_files = np.full(len(pages), "", np.object_)
        for row in np.flatnonzero(file_bits).tolist():
            matched = [name for number, name in enumerate(names) if file_bits[row] >> number & 1]
            matched_files[row] = ", ".join(matched)
        return pages.drop(file_bits != 0, "contaminated", detail=matched_files)

    @functools.cached_property
    def _runs(self) -> EvaluationRuns:
        return load_runs(self.files, self.contamination_words)

    def check(self) -> None:
        check_number_of_files(self.files)
        for file in self.files:
            # Reading it to the end refuses a bad file now, and not when a worker needs it.
            for _ in read_passages(file):
                pass
