"""Runs of words in plain Python: the oracle for MinHash and for decontamination."""

import re
import unicodedata

IDEOGRAPH = "[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
# The vowel signs and accents of the scripts before Thai.
MARKS = "".join(char for char in map(chr, range(0xE00)) if unicodedata.ucd_3_2_0.category(char)[0] == "M")
WORD = re.compile(f"{IDEOGRAPH}|(?:(?!{IDEOGRAPH})[^\\W_]|[{MARKS}])+")


def plain_runs(text, length, keep_short=False):
    """Return each run of so many words. With `keep_short`, a text that has fewer words is one run."""
    words = WORD.findall(text.lower())
    if keep_short and words:
        length = min(length, len(words))
    return [tuple(words[at : at + length]) for at in range(len(words) - length + 1)]
