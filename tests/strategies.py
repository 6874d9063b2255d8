"""Hypothesis strategies for text, and the pieces of text that the rules find hard."""

import unicodedata

from hypothesis import strategies as st

from c4forge.pipelines.text.unicode import ASSIGNED, has

# The rules follow Unicode 14. The running Python, as the oracle, differs on what was added or changed since.
CHANGED_SINCE_UNICODE_14 = {0x10FC, 0xA7F2, 0xA7F3, 0xA7F4, 0xAB69, 0x1171E}


def is_as_in_unicode_14(char):
    is_new = unicodedata.category(char) != "Cn" and not has(ord(char), ASSIGNED)
    return not is_new and ord(char) not in CHANGED_SINCE_UNICODE_14


ANY = st.characters(codec="utf-8").filter(is_as_in_unicode_14)

# White space and line breaks of every kind, and U+200B, which looks like white space and is not.
SPACES = [*" \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000\u200b", "\r\n"]

# Letters whose lower case has another length, or depends on the letters around them.
CASES = [*"İıΣσςẞK\u212aȺǅ\u0307\u0345'", "ΑΣ", "ΑΣ.", "Σ'α"]

# What Punkt looks at: punctuation, abbreviations, initials, numbers, and words that it knows in either case.
SENTENCES = [
    *(". ", ". ", ".", "?", "! ", "...", ". . .", "--", "-", ",", ", ", *"\"'()[]{}:;*@&#`‘’“”«»_"),
    *("Mr.", "dr.", "U.S.", "e.g.", "co-inc.", "J.", "b.", "é.", "3.", "-1,5.", "٣.", "##number##", "Jan."),
    *("The", "the", "However", "He", "Smith", "Stewart", "Walter"),
    *("international", "Zzyzx", "zzyzx", "I", "a"),
]

# What the line rules look at. Good lines are listed four times, so that some pages are kept.
LINES = [
    *("[1]", "[]", "[٣4]", "[²]", "[edit]", "[citation needed]", "[", "]", "[Edit]", "...", ".", '"', "{"),
    *("Lorem Ipsum", "JavaScript", "javascrİpt", "use cooKies", "use coo\u212aies", "privacy policy"),
    *("x" * 40, "WARC", "Content-"),
    *[" It works well in the end.", ".\n", "\nThe dog ran all the way home.\n"] * 4,
]


def texts_of(*pieces, size=40):
    """Draw up to four texts, each joined from up to `size` pieces, spaces and arbitrary characters.

    Each argument is a list of pieces. A list that is given twice is drawn from twice as often.
    """
    piece = st.one_of(*map(st.sampled_from, pieces), st.just(" "), ANY)
    text = st.lists(piece, max_size=size).map("".join)
    return st.lists(text, max_size=4)


BAD_UTF8 = [
    # Bytes that begin no character, and characters that are cut short.
    *(b"\xff", b"\x80", b"\xc3", b"\xe2\x80", b"\xf0\x9f\x98"),
    # Overlong forms.
    *(b"\xc0\xaf", b"\xe0\x9f\xbf", b"\xf0\x8f\xbf\xbf"),
    # A surrogate, and a code point past the last.
    *(b"\xed\xa0\x80", b"\xf4\x90\x80\x80"),
    # This is valid, and must not count as a repair.
    "\ufffd".encode(),
]


@st.composite
def with_bad_utf8(draw, batches):
    """Draw a list of texts, encode them, and put bad bytes into up to two of them."""
    bodies = [text.encode() for text in draw(batches)]
    faults = draw(st.lists(st.tuples(st.sampled_from(BAD_UTF8), st.integers(0, 200)), max_size=2))
    for i, (fault, at) in enumerate(faults[: len(bodies)]):
        bodies[i] = bodies[i][:at] + fault + bodies[i][at:]
    return bodies
