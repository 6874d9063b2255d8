"""The lists of bad words that ship with the package, one for each language."""

import functools

from ..package import ASSETS, asset_lines

# Stands for the list of each page's own language.
BY_LANGUAGE = "by-language"
# These languages are written without spaces, so a bad word counts anywhere.
UNSPACED = ("ja", "th", "zh")
# mC4 allows these entries, because they are part of common words.
_ALLOWED = {"ja": ("sm", "グロ", "女の子"), "zh": ("性",)}


@functools.cache
def shipped_list_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in (ASSETS / "badwords").glob("*.txt")))


def shipped_words(name: str) -> tuple[str, ...]:
    """Return one language's list, or for `BY_LANGUAGE` all the lists, one after another."""
    if name == BY_LANGUAGE:
        return tuple(word for words in words_by_language().values() for word in words)
    return tuple(asset_lines(f"badwords/{name}.txt"))


@functools.cache
def words_by_language() -> dict[str, tuple[str, ...]]:
    """Return the lists as mC4 uses them. It searches lower-cased text, so a capital never matches."""
    lists = {}
    for language in shipped_list_names():
        allowed = _ALLOWED.get(language, ())
        words = shipped_words(language)
        lists[language] = tuple(word for word in words if word == word.lower() and word not in allowed)
    return lists
