"""Splits text into the tokens of spaCy's English tokenizer, which are the "words" of datatrove's filters.

The text is first split at white space into chunks. `chunks.py` splits each, as in `("well-known").`:

1. Prefixes, such as `(` and `"`, come off its front, and suffixes, such as `.`, `)` and `'s`, off its back.
2. What remains is split as the table says if it is a special case, such as `don't` or `Mr.`.
3. Otherwise it is split at its infixes, such as `-`, unless it is a URL.

`special_cases.py` then finds the special cases that those rules cut into pieces, such as `:)` in `fun:)`.
spaCy also makes tokens of unusual white space. They are left out here, as in datatrove.
"""

from .special_cases import TokenList
from .splitting import Tokens, find_tokens, tokens_of

__all__ = ["TokenList", "Tokens", "find_tokens", "tokens_of"]
