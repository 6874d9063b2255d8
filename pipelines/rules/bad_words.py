"""Listed words and phrases, with no word character on either side."""

import re

import numpy as np

from ..recipe import Recipe
from ..text.kernel import Ints
from ..text.texts import Texts


def find_bad_words(texts: Texts, recipe: Recipe) -> Ints:
    """For each text, the number of a listed word that it holds, or -1."""
    words = [word.lower() for word in recipe.bad_word_list()]
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words)) or '(?!)'})(?!\w)")
    matches = (pattern.search(text.lower()) for text in texts.strings())
    return np.array([words.index(match[0]) if match else -1 for match in matches], np.int64)
