"""Finding e-mail addresses."""

from ..text.kernel import Bytes, helper
from ..text.simd import find
from ..text.texts import among, char_set
from ..text.unicode import DIGIT, LOWER, UPPER, char_at, char_before, has, skip
from .fingerprints import listed, place_in
from .words import DOT, HYPHEN, code_at, is_ascii_digit, is_letter

EMAIL_MASK = "email@example.com"
_AT = ord("@")
_MASK_NAME, _MASK_DOMAIN = map(len, EMAIL_MASK.split("@"))
_MASK = listed(EMAIL_MASK)
_IN_NAMES = char_set("._%+-'")
# As in logo@2x.png. None is a top-level domain.
_FILE_TYPES = listed("png jpg jpeg gif svg webp avif js css json html php pdf txt service")


@helper
def is_alphanumeric(code: int) -> bool:
    """Up to Cyrillic only: Chinese and Thai put no space between an address and the next word."""
    return is_ascii_digit(code) or (code < 0x530 and is_letter(code))


@helper
def find_email(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The first address that is not the mask, or an empty stretch at `end`."""
    at = find(data, start, end, _AT)
    while at < end:
        first, mask_end = _name_start(data, start, at), at + 1 + _MASK_DOMAIN
        # Whatever follows a mask is no part of it, or masking twice could join the two.
        if at - first == _MASK_NAME and mask_end <= end and place_in(_MASK, data, first, mask_end):
            start = mask_end
        else:
            start, last = at + 1, _domain_end(data, at + 1, end)
            if first < at and last > start:
                return first, last
        at = find(data, start, end, _AT)
    return end, end


@helper
def _name_start(data: Bytes, start: int, at: int) -> int:
    first, following = at, DOT
    while at > start:
        code, at = char_before(data, at)
        if is_alphanumeric(code):
            first = at
        elif not among(code, _IN_NAMES) or code == following == DOT:
            break
        following = code
    return first


@helper
def _domain_end(data: Bytes, start: int, end: int) -> int:
    """The end of the last label that could be a top-level domain, or `start`."""
    last, at = start, _label_end(data, start, end)
    if code_at(data, at, end) != DOT or at == start:
        return start
    # A version, as in lib@1.0.0-rc.final.
    if skip(data, start, at, DIGIT) == at and is_ascii_digit(code_at(data, at + 1, end)):
        return start
    while code_at(data, at, end) == DOT and is_alphanumeric(code_at(data, at + 1, end)):
        label = at + 1
        at = _label_end(data, label, end)
        letters_end = _suffix_end(data, label, at)
        if letters_end > label and not (last > start and _begins_sentence(data, label, at)):
            last = letters_end
    return last


@helper
def _label_end(data: Bytes, at: int, end: int) -> int:
    while at < end:
        code, after = char_at(data, at)
        if not is_alphanumeric(code) and code != HYPHEN:
            break
        at = after
    return at


@helper
def _suffix_end(data: Bytes, start: int, end: int) -> int:
    """The end of the two or more letters with which a label begins, or `start`."""
    at, letters = start, 0
    while is_letter(code_at(data, at, end)):
        at, letters = char_at(data, at)[1], letters + 1
    return at if letters >= 2 and not place_in(_FILE_TYPES, data, start, at) else start


@helper
def _begins_sentence(data: Bytes, start: int, end: int) -> bool:
    code, after = char_at(data, start)
    return has(code, UPPER) and has(code_at(data, after, end), LOWER)
