"""CLD3's languages, and the bad words of each."""

import functools

from .package import ASSETS, asset_lines

UNDETERMINED = "und"
# The index stores a language as its place here, so only append.
LANGUAGES = (UNDETERMINED, *asset_lines("languages.txt"))
# mC4 leaves out the languages that had under 10,000 pages.
MC4_LANGUAGES = tuple(code for code in LANGUAGES if code not in ("bs", "hr"))
# Written without spaces, so a bad word counts anywhere. mC4 allows those that are part of common words.
UNSPACED = {"ja": ("sm", "グロ", "女の子"), "th": (), "zh": ("性",)}


def shipped_word_lists() -> list[str]:
    return sorted(path.stem for path in (ASSETS / "badwords").glob("*.txt"))


@functools.cache
def words_by_language() -> dict[str, tuple[str, ...]]:
    """The original seeks each entry as it is in lower-cased text, so one with a capital never counts."""
    return {
        code: tuple(
            word
            for word in asset_lines(f"badwords/{code}.txt")
            if word == word.lower() and word not in UNSPACED.get(code, ())
        )
        for code in shipped_word_lists()
    }
