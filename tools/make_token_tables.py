# /// script
# requires-python = "==3.14.*"
# dependencies = ["spacy==3.8.21", "datatrove[processing]==0.10.1"]
# ///
"""Writes pipelines/assets/tokens/, the data of spaCy's English tokenizer and of datatrove's filters.

- characters.tsv: each row opens a range of code points, with the first of them and their properties.
- special_cases.tsv: the tokens of each special case and, if spaCy also searches for the case among the
  finished tokens, those into which its rules alone would split it.
- units.txt: what becomes a token of its own after a digit.

`uv run tools/make_token_tables.py` runs this with the two libraries, which the project does not need.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import spacy
from datatrove.utils.text import PUNCTUATION_SET, TERMINAL_PUNCTUATION
from spacy.lang import char_classes
from spacy.pipeline import Sentencizer
from spacy.symbols import ORTH

TARGET = Path(__file__).parent.parent / "pipelines" / "assets" / "tokens"
TOKENIZER = spacy.blank("en").tokenizer
SENTENCE_ENDS = set(Sentencizer.default_punct_chars)
# pipelines/text/tokens/characters.py gives each letter its name.
CLASSES = {
    "a": re.compile(f"[{char_classes.ALPHA}]"),
    "l": re.compile(f"[{char_classes.ALPHA_LOWER}]"),
    "u": re.compile(f"[{char_classes.ALPHA_UPPER}]"),
    "i": re.compile(f"[{char_classes.ICONS}]"),
    "q": re.compile(f"[{char_classes.CONCAT_QUOTES}]"),
}


def properties_of(char: str) -> str:
    """Return the letters of a character's properties."""
    if unicodedata.category(char) in ("Co", "Cs"):
        return ""
    properties = {letter: pattern.match(char) for letter, pattern in CLASSES.items()} | {
        "p": TOKENIZER.find_prefix(char),
        "s": TOKENIZER.find_suffix(char),
        "f": TOKENIZER.find_suffix(f"{char}.") == 1,
        "e": char in SENTENCE_ENDS,
        "L": char.isalpha(),
        "P": unicodedata.category(char).startswith("P"),
        "M": char in PUNCTUATION_SET,
        "T": char in TERMINAL_PUNCTUATION,
    }
    return "".join(letter for letter, holds in properties.items() if holds)


def character_rows() -> Iterator[str]:
    previous = None
    for code in range(sys.maxunicode + 1):
        properties = properties_of(chr(code))
        if properties != previous:
            yield f"{code:x}\t{properties}"
        previous = properties


def special_case_rows() -> Iterator[str]:
    rules_alone = spacy.blank("en").tokenizer
    rules_alone.rules = {}
    for text, tokens in sorted(TOKENIZER.rules.items()):
        if text.isspace():
            continue
        is_searched = TOKENIZER.find_prefix(text) or TOKENIZER.find_suffix(text) or TOKENIZER.find_infix(text)
        pattern = [token.text for token in rules_alone(text)] if is_searched else []
        yield f"{' '.join(token[ORTH] for token in tokens)}\t{' '.join(pattern)}"


def units() -> list[str]:
    patterns = [*char_classes.LIST_UNITS, *char_classes.LIST_CURRENCY, "+"]
    return sorted({pattern.replace("\\", "") for pattern in patterns})


def write(name: str, rows: Iterable[str]) -> None:
    (TARGET / name).write_text("".join(f"{row}\n" for row in rows), "utf-8")


def main() -> None:
    TARGET.mkdir(exist_ok=True)
    write("characters.tsv", character_rows())
    write("special_cases.tsv", special_case_rows())
    write("units.txt", units())


if __name__ == "__main__":
    main()
