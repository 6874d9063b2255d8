"""Chooses fastText's settings for a training set, and runs the library.

The library's own defaults need far more examples than most users have. With a thousand pages they give every
page a score of about 0.5.
"""

import importlib.util
import json
import math
import subprocess
import sys
from pathlib import Path

from ..errors import BuildError, MissingExtraError

# Two labels leave one direction to learn, so more dimensions only make the file larger.
_DIMENSIONS = 8
_LEARNING_RATE = 1.0
# The number of epochs is this, divided by the square root of the number of pages.
_EPOCHS_FOR_ONE_PAGE = 600
_MIN_EPOCHS = 2
# A few very long pages would otherwise be read a hundred times.
_MAX_BYTES_OF_ALL_EPOCHS = 4 * 2**30
_NGRAMS_FOR_EACH_BUCKET = 4
_MIN_BUCKETS = 2**12
_MAX_BUCKETS = 2_000_000
# The count that a word needs for a row of its own grows by one with so many words of text.
_WORDS_FOR_EACH_COUNT = 10**7
# Longer words than this, on average, are the sentences of a script that has no spaces.
_MAX_MEAN_WORD_BYTES = 24
# A character of such a script.
_CHARACTER_BYTES = 3
_SCRIPT = Path(__file__).with_name("fitting_child.py")

LibrarySettings = dict[str, int | float]


def check_library() -> None:
    if not importlib.util.find_spec("fasttext"):
        raise MissingExtraError(
            "Training needs the package fasttext-community. Install c4forge's `fineweb` extra with "
            "`pip install '.[fineweb]'` in its clone."
        )


def settings_for(texts: list[bytes]) -> LibrarySettings:
    """Return the settings by the library's names. The words of each text have one space between them."""
    size = sum(map(len, texts))
    words = sum(text.count(b" ") + 1 for text in texts)
    epochs = min(math.ceil(_EPOCHS_FOR_ONE_PAGE / math.sqrt(len(texts))), _MAX_BYTES_OF_ALL_EPOCHS // size)
    settings: LibrarySettings = {
        "dim": _DIMENSIONS,
        "lr": _LEARNING_RATE,
        "epoch": max(epochs, _MIN_EPOCHS),
        "wordNgrams": 2,
        "minCount": 1 + words // _WORDS_FOR_EACH_COUNT,
    }
    ngrams = words
    if size > _MAX_MEAN_WORD_BYTES * words:
        # Characters and their pairs stand in for words. A sentence seldom recurs, so it gets no row.
        settings |= {"wordNgrams": 1, "minn": 1, "maxn": 2, "minCount": settings["minCount"] + 1}
        ngrams = size // _CHARACTER_BYTES
    buckets = ngrams // _NGRAMS_FOR_EACH_BUCKET
    return settings | {"bucket": min(max(buckets, _MIN_BUCKETS), _MAX_BUCKETS)}


def fit(lines: Path, model: Path, settings: LibrarySettings, progress: bool) -> None:
    """Train on a file of labelled lines, and save the model."""
    shows_progress = progress and sys.stderr.isatty()
    finished = subprocess.run(
        [sys.executable, "-P", _SCRIPT, lines, model, json.dumps(settings)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if shows_progress else subprocess.DEVNULL,
        text=True,
    )
    if finished.returncode:
        cause = finished.stdout.strip() or f"it ended with status {finished.returncode}"
        raise BuildError(f"fastText failed: {cause}. Try again with a lower --max-pages, or another --seed.")
