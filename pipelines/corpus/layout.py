"""The names of the files that a build writes into its output."""

import re

MANIFEST_FILE = "manifest.json"
CARD_FILE = "README.md"
PICTURE_FILE = "funnel.svg"
STATISTICS_FILE = "statistics.json"
TIMING_FILE = "timing.json"
SPLITS = ("train", "validation")
FOLDERS = (*SPLITS, "rejected", "index")
TOP_FILES = (STATISTICS_FILE, TIMING_FILE, PICTURE_FILE, CARD_FILE, MANIFEST_FILE)

# Hidden in the output while a build is unfinished. Its owner file names that build.
PENDING = ".c4forge-pending"
OWNER_FILE = f"{PENDING}/owner.json"

_SHARD = re.compile(r"(train|validation|rejected)/([A-Za-z-]+\.)?part-\d+-of-\d+\.parquet")
_INDEX_PART = re.compile(r"index/[a-z]+-\d+-of-\d+\.bin")


def is_corpus_file(path: str) -> bool:
    """Say whether a build may write, and so replace, the file at this path below its output."""
    return path in TOP_FILES or bool(_SHARD.fullmatch(path) or _INDEX_PART.fullmatch(path))
