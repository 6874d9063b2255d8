"""What a step is made of. A step's file imports all that it needs from here."""

from .batch import Batch, Page
from .keys import Duplicates, Keys
from .matches import Match
from .once import once_per_worker
from .reasons import Line, Reason
from .settings import Count, FilePath, FilePaths, Number, Phrase, Phrases, Positive, Share, UpTo100
from .step import CorpusStep, PageStep, Step

__all__ = [
    "Batch",
    "CorpusStep",
    "Count",
    "Duplicates",
    "FilePath",
    "FilePaths",
    "Keys",
    "Line",
    "Match",
    "Number",
    "Page",
    "PageStep",
    "Phrase",
    "Phrases",
    "Positive",
    "Reason",
    "Share",
    "Step",
    "UpTo100",
    "once_per_worker",
]
