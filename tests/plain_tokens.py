"""spaCy's English tokenizer and sentencizer in plain Python: regular expressions on the shipped tables."""

import functools
import ipaddress
import itertools
import re
from typing import NamedTuple

from c4forge.pipelines.package import asset_lines


def class_of(letter):
    """Return the inside of a regular expression's `[]` for one property of characters.tsv."""
    rows = [row.split("\t") for row in asset_lines("tokens/characters.tsv")]
    return "".join(
        f"\\U{int(first, 16):08x}-\\U{int(stop, 16) - 1:08x}"
        for (first, letters), (stop, _) in itertools.pairwise(rows)
        if letter in letters
    )


ALPHA, SMALL, CAPITAL, QUOTE = map(class_of, "aluq")
_ROWS = [[cell.split() for cell in row.split("\t")] for row in asset_lines("tokens/special_cases.tsv")]
SPECIAL_CASES = {"".join(tokens): tokens for tokens, _ in _ROWS}
PATTERNS = {tuple(pattern) for _, pattern in _ROWS if pattern}
UNITS = asset_lines("tokens/units.txt")

PREFIX = re.compile(rf"(?!\+[0-9])[{class_of('p')}]|\.\.+|(US|C|A)\$|")
SUFFIX = re.compile(
    rf"([{class_of('s')}]|……|\.\.+|['’][sS]|(?<=[0-9])({'|'.join(map(re.escape, UNITS))})"
    rf"|((?<=[{class_of('f')}])|(?<=°[CFKcfk])|(?<=[{CAPITAL}]{{2}}))\.|)\Z"
)
INFIX = re.compile(
    rf"(\.\.+|[…{class_of('i')}]|(?<=[0-9])[-+*^](?=[-0-9])|(?<=[{SMALL}{QUOTE}])\.(?=[{CAPITAL}{QUOTE}])"
    rf"|(?<=[{ALPHA}]),(?=[{ALPHA}])|(?<=[{ALPHA}0-9])(?:-{{1,3}}|——|[–—~:<>=/])(?=[{ALPHA}]))"
)
DOMAIN = re.compile(rf"((?![-_])[-_A-Za-z0-9\xa1-\uffff]{{1,64}}(?<![-_])\.)+[{SMALL}]{{2,63}}")
PRIVATE_NETWORKS = ["0.0.0.0/8", "10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"]
PRIVATE_NETWORKS += ["192.168.0.0/16", "224.0.0.0/3"]
SENTENCE_END = re.compile(f"[{class_of('e')}]")
PUNCTUATION = re.compile(f"[{class_of('P')}]+")


class Token(NamedTuple):
    text: str
    start: int


def is_public_ip_address(host):
    try:
        # The two middle numbers may be written as 07.
        address = ipaddress.IPv4Address(re.sub(r"(?<=\.)0(?=[0-9]\.)", "", host))
    except ValueError:
        return False
    is_private = any(address in ipaddress.ip_network(network) for network in PRIVATE_NETWORKS)
    return not is_private and not host.endswith((".0", ".255"))


def is_address(text):
    for start in range(len(text)):
        if re.fullmatch(r"|[-+.\w]{2,}://|.+@", text[:start]):
            match = re.fullmatch(r"([^:/?#]*)(:\d{2,5})?([/?#].*)?", text[start:])
            if match and (DOMAIN.fullmatch(match[1]) or is_public_ip_address(match[1])):
                return True
    return False


@functools.cache
def split_chunk(chunk):
    if chunk in SPECIAL_CASES:
        return SPECIAL_CASES[chunk]
    prefix = PREFIX.match(chunk)[0]
    suffix = SUFFIX.search(chunk.removeprefix(prefix))[0]
    if chunk.removeprefix(prefix) in SPECIAL_CASES:
        suffix = ""
    elif chunk.removesuffix(suffix) in SPECIAL_CASES:
        prefix = ""
    if prefix or suffix:
        pieces = [prefix, *split_chunk(chunk.removeprefix(prefix).removesuffix(suffix)), suffix]
    else:
        pieces = [chunk] if is_address(chunk) else INFIX.split(chunk)
    return [piece for piece in pieces if piece]


def placed(texts, start):
    return list(map(Token, texts, itertools.accumulate(map(len, texts), initial=start), strict=False))


def with_special_cases(text, tokens):
    texts = tuple(token.text for token in tokens)
    spans = [range(first, first + length) for length in range(11, 1, -1) for first in range(len(texts))]
    matches = [
        span for span in spans if span.stop <= len(texts) and texts[span.start : span.stop] in PATTERNS
    ]
    replacements = [[token] for token in tokens]
    covered = set()
    for span in matches:
        start = tokens[span[0]].start
        case = text[start : tokens[span[-1]].start + len(texts[span[-1]])]
        if span[0] not in covered and span[-1] not in covered and case in SPECIAL_CASES:
            replacements[span.start : span.stop] = [[]] * len(span)
            replacements[span.start] = placed(SPECIAL_CASES[case], start)
        covered.update(span)
    return [token.text for token in itertools.chain(*replacements)]


def tokens_and_spaces(text):
    tokens = []
    # A blank right after a chunk is no token.
    for match in re.finditer(r"(\S+) ?|\s+", text):
        tokens += placed(split_chunk(match[1]) if match[1] else [match[0]], match.start())
    return with_special_cases(text, tokens)


def split(text):
    return [token for token in tokens_and_spaces(text) if not token.isspace()]


def count_sentences(text):
    kinds = [
        "." if SENTENCE_END.fullmatch(token) else "," if PUNCTUATION.fullmatch(token) else "w"
        for token in tokens_and_spaces(text)
    ]
    return 1 + len(re.findall(r"\.,*w", "".join(kinds)))
