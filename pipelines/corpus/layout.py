"""The names of the files that a build writes into its output."""

import math
import re

MANIFEST_FILE = "manifest.json"
CARD_FILE = "README.md"
PICTURE_FILE = "funnel.svg"
STATISTICS_FILE = "statistics.json"
TIMING_FILE = "timing.json"
SPLITS = ("train", "validation")
# The code of a shard whose language is not known.
UNDETERMINED = "und"
# The pattern of a code in a shard's name, such as `de`, `ru-Latn` or `deu_Latn`.
LANGUAGE_CODE = "[A-Za-z_-]{1,64}"
FOLDERS = (*SPLITS, "rejected", "index")
TOP_FILES = (STATISTICS_FILE, TIMING_FILE, PICTURE_FILE, CARD_FILE, MANIFEST_FILE)

# Hidden in the output while a build is unfinished. Its owner file names that build.
PENDING = ".c4forge-pending"
OWNER_FILE = f"{PENDING}/owner.json"
# The commits at which it reads data sets on the Hub.
COMMITS_FILE = f"{PENDING}/commits.json"

_SHARD = re.compile(rf"(train|validation|rejected)/({LANGUAGE_CODE}\.)?part-\d+-of-\d+\.parquet")
_INDEX_PART = re.compile(r"index/[a-z]+-\d+-of-\d+\.(bin|parquet)")


def is_corpus_file(path: str) -> bool:
    """Say whether a build may write, and so replace, the file at this path below its output."""
    return path in TOP_FILES or bool(_SHARD.fullmatch(path) or _INDEX_PART.fullmatch(path))


def shard_path(split: str, number: int, count: int, language: str = "") -> str:
    prefix = f"{language}." if language else ""
    return f"{split}/{prefix}part-{number:05d}-of-{count:05d}.parquet"


def count_validation_shards(training_shards: int) -> int:
    """Return one for every 128 training shards, so that a whole crawl has 8."""
    return math.ceil(training_shards / 128)


def validation_shard_of(training_shard: int, training_shards: int) -> int:
    """Return the validation shard that gets the held-out pages of a training shard's inputs."""
    return ((training_shard + 1) * count_validation_shards(training_shards) - 1) // training_shards


def document_path(split: str, training_shard: int, training_shards: int, language: str) -> str:
    """Return the path of the shard that holds a document from the inputs of this training shard."""
    if split == "train":
        return shard_path(split, training_shard, training_shards, language)
    number = validation_shard_of(training_shard, training_shards)
    return shard_path(split, number, count_validation_shards(training_shards), language)


def training_shard_of(file: int, files: int, training_shards: int) -> int:
    """Return the number of the shard that an input goes to. Consecutive inputs may share one."""
    return file * training_shards // files
