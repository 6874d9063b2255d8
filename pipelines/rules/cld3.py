"""Each page's language, as CLD3 judges it for mC4."""

import importlib.util
from collections.abc import Iterable

from ..errors import UsageError
from ..languages import LANGUAGES, UNDETERMINED

# CLD3 looks no further into a text.
_MIN_BYTES, _MAX_BYTES = 100, 10_000
_NUMBERS = {code: number for number, code in enumerate(LANGUAGES)}


def require_cld3() -> None:
    if not importlib.util.find_spec("gcld3"):
        raise UsageError(
            "A recipe with `languages` needs CLD3. Install c4forge with its `multilingual` extra."
        )


def detect_languages(texts: Iterable[memoryview], min_probability: float) -> list[int]:
    """Places in `LANGUAGES`."""
    require_cld3()
    import gcld3

    # One for each batch, since two threads may not share one.
    detector = gcld3.NNetLanguageIdentifier(min_num_bytes=_MIN_BYTES, max_num_bytes=_MAX_BYTES)
    results = (detector.FindLanguage(bytes(text[:_MAX_BYTES])) for text in texts)
    return [
        _NUMBERS[
            found.language if found.is_reliable and found.probability >= min_probability else UNDETERMINED
        ]
        for found in results
    ]
