"""The classes of characters that spaCy and datatrove use. `tools/make_token_tables.py` writes their table."""

from ..kernel import Bytes, inlined
from ..unicode import char_at
from ..unicode_table import PropertyFile, class_in, load_table

_FILE = PropertyFile("tokens/characters.tsv", letters="aluiqpsfeLPMT")

# The tokenizer knows the letters of some scripts only. One that has no case counts as both small and capital.
ALPHA = _FILE.flag_of("a")
SMALL = _FILE.flag_of("l")
CAPITAL = _FILE.flag_of("u")
# Emoji, arrows and other symbols, which are tokens wherever they stand.
ICON = _FILE.flag_of("i")
QUOTE = _FILE.flag_of("q")
PREFIX = _FILE.flag_of("p")
SUFFIX = _FILE.flag_of("s")
# A dot after such a character is a suffix.
BEFORE_FULL_STOP = _FILE.flag_of("f")
# spaCy's sentencizer ends a sentence at such a token.
SENTENCE_END = _FILE.flag_of("e")
# Unicode's general categories L and P.
LETTER = _FILE.flag_of("L")
PUNCTUATION = _FILE.flag_of("P")
# datatrove's two lists: the marks that make no word, and those that end a line of prose.
MARK = _FILE.flag_of("M")
TERMINAL_MARK = _FILE.flag_of("T")

_PAGES, _CLASSES, _FLAGS, _ = load_table(_FILE)
_ASCII_FLAGS = _FLAGS[_CLASSES[:0x80]]


@inlined
def is_a(code: int, classes: int) -> bool:
    """Say whether a character is in any of these classes."""
    own_flags = _ASCII_FLAGS[code] if code < 0x80 else _FLAGS[class_in(_PAGES, _CLASSES, code)]
    return bool(own_flags & classes)


@inlined
def are_all(data: Bytes, at: int, end: int, classes: int) -> bool:
    """Say whether each character of data[at:end] is in any of these classes."""
    while at < end:
        code, at = char_at(data, at)
        if not is_a(code, classes):
            return False
    return True
