"""Turns a page into a line of fastText's training file, with the words that prediction would see in it."""

import re

from ..steps.fasttext.vocabulary import LABEL_PREFIX
from ..steps.fasttext.words import END_OF_TEXT

GOOD = "good"
BAD = "bad"

_PREFIX = LABEL_PREFIX.encode()
# fastText separates words at these bytes, and at no blank outside ASCII.
_BLANKS = b" \t\n\v\f\r\0"
_IN_A_WORD = rb"[^%b]" % _BLANKS
_LABEL = re.compile(rb"(?<!%b)%b%b*" % (_IN_A_WORD, _PREFIX, _IN_A_WORD))
_END = re.compile(rb"(?<!%b)%b(?!%b)" % (_IN_A_WORD, END_OF_TEXT, _IN_A_WORD))
_BLANKS_TO_SPACES = bytes.maketrans(_BLANKS, b" " * len(_BLANKS))


def words_of(text: bytes) -> list[bytes]:
    """Return the words by which a model judges a text.

    Prediction passes over a word that looks like a label, and stops at `</s>`. In training, the first would
    label the page, and the second would begin another example.
    """
    if END_OF_TEXT in text:
        text = _END.split(text, maxsplit=1)[0]
    if _PREFIX in text:
        text = _LABEL.sub(b"", text)
    return text.translate(_BLANKS_TO_SPACES).split()


def training_line(label: str, words: bytes) -> bytes:
    return b"%b%b %b\n" % (_PREFIX, label.encode(), words)
