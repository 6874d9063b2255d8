"""Drops the pages that quote an evaluation set."""

import collections
import functools

import numpy as np

from ...storage import with_tilde
from ..core import Batch, FilePaths, PageStep, Reason, UpTo100
from .evaluation_files import read_passages
from .runs import EvaluationRuns, find_contamination, load_runs


class Decontaminate(PageStep):
    """Drop a page that shares a run of consecutive words with a passage of an evaluation file.

    Words are runs of letters and digits, in lower case, and each ideograph is one. Tokenised text, such as
    `do n't` or `-LRB-`, matches its original. A passage that is shorter than a run matches nothing.
    """

    files: FilePaths = ()
    """Up to 63 evaluation files, of up to 256 MiB each when unpacked."""
    contamination_words: UpTo100 = 13
    """The number of words in a run."""

    main_setting = "files"
    reasons = (Reason("contaminated", "shares text with an evaluation file"),)

    def apply(self, pages: Batch) -> Batch:
        masks = find_contamination(pages.text, self._runs)
        # The names go into the manifest and the index.
        names = [with_tilde(file) for file in self.files]
        for bit, name in enumerate(names):
            pages.count("contamination", name, masks >> bit & 1)
        details = np.full(len(pages), "", np.object_)
        for row in np.flatnonzero(masks).tolist():
            details[row] = ", ".join(name for bit, name in enumerate(names) if masks[row] >> bit & 1)
        return pages.drop(masks != 0, "contaminated", detail=details)

    @functools.cached_property
    def _runs(self) -> EvaluationRuns:
        return load_runs(self.files, self.contamination_words)

    def check(self) -> None:
        for file in self.files:
            # Reading it to the end refuses a bad file now, and not when a worker needs it.
            collections.deque(read_passages(file), maxlen=0)
