"""Finding e-mail addresses."""

from ...text.chars import DOT, HYPHEN, code_at, code_before, is_ascii_digit, is_letter
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, helper
from ...text.simd import BLOCK, equal, lowest_bit
from ...text.texts import among, char_set
from ...text.unicode import DIGIT, LOWER, UPPER, char_at, char_before, has, skip

EMAIL_MASK = "email@example.com"
_AT, _PERCENT, _AMPERSAND, _COLON, _BLANK = b"@%&: "
_STARTS_PATH = char_set("/~")
# As it is typed, escaped once or twice for a URL, escaped for HTML, and in full width.
_AT_SIGNS = listed("@ %40 %2540 &#64; &#064; &#x40; &commat; ＠")
_LONGEST_AT_SIGN = len("&commat;")
_FULL_WIDTH_LEAD, _, _FULL_WIDTH_LAST = "＠".encode()
_AFTER_CYRILLIC = 0x530
_FIRST_INDIC, _LAST_THAI = 0x900, 0xE4E
_FIRST_IDEOGRAPH, _LAST_IDEOGRAPH = 0x3400, 0x9FFF
_DANDAS = (0x964, 0x965)
_NAME_LETTERS, _LETTERS_AN_IDEOGRAPH = 16, 4
_SSH, _SSH_BYTES = listed("ssh://"), len("ssh://")
_VERSION_CONTROL = listed("git gitlab gitea forgejo hg svn")
_MASK_NAME, _MASK_DOMAIN = map(len, EMAIL_MASK.split("@"))
_MASK = listed(EMAIL_MASK)
_IN_NAMES = char_set("._%+-'")
# As in logo@2x.png. None is a top-level domain.
_FILE_TYPES = listed("png jpg jpeg gif svg webp avif js css json html php pdf txt service")


@helper
def is_alphanumeric(code: int) -> bool:
    """Up to Cyrillic only: Chinese and Thai put no space between an address and the next word."""
    return is_ascii_digit(code) or (code < _AFTER_CYRILLIC and is_letter(code))


@helper
def find_email(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the bounds of the first address that is not the mask, or an empty stretch at `end`."""
    text_start = start
    sign, domain = _next_at_sign(data, start, end)
    while sign < end:
        first = _name_start(data, start, sign)
        mask_end = domain + _MASK_DOMAIN
        # Whatever follows a mask is no part of it, or masking twice could join the two.
        if sign - first == _MASK_NAME and mask_end <= end and place_in(_MASK, data, first, mask_end):
            start = mask_end
        else:
            start = domain
            last = _domain_end(data, domain, end)
            if first < sign and last > domain and not _is_remote(data, text_start, first, sign, last, end):
                return first, last
        sign, domain = _next_at_sign(data, start, end)
    return end, end


@helper
def _next_at_sign(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the bounds of the next @, however it is spelled, or an empty stretch at `end`."""
    for block in range(start, end, BLOCK):
        maybe = equal(data, block, _AT) | equal(data, block, _PERCENT) | equal(data, block, _AMPERSAND)
        maybe |= equal(data, block, _FULL_WIDTH_LEAD) & equal(data, block + 2, _FULL_WIDTH_LAST)
        while maybe:
            at = block + lowest_bit(maybe)
            maybe &= maybe - 1
            for length in range(1, min(_LONGEST_AT_SIGN, end - at) + 1):
                if place_in(_AT_SIGNS, data, at, at + length):
                    return at, at + length
    return end, end


@helper
def _name_start(data: Bytes, start: int, sign: int) -> int:
    first = at = _eastern_name_start(data, start, sign)
    # No name ends in a dot, or has two in a row.
    following = DOT if at == sign else _BLANK
    while at > start:
        code, at = char_before(data, at)
        if is_alphanumeric(code):
            first = at
        elif not among(code, _IN_NAMES) or code == following == DOT:
            break
        following = code
    return first


@helper
def _is_eastern_letter(code: int) -> bool:
    """Say whether this is a letter or a vowel sign of a script after Cyrillic."""
    is_vowel_sign = _FIRST_INDIC <= code <= _LAST_THAI and code not in _DANDAS
    return code >= _AFTER_CYRILLIC and (is_letter(code) or is_vowel_sign)


@helper
def _eastern_name_start(data: Bytes, start: int, at: int) -> int:
    """No space need come before such a name, so it is taken to be as long as a long personal name."""
    room = _NAME_LETTERS
    while room > 0 and _is_eastern_letter(code_before(data, start, at)):
        code, at = char_before(data, at)
        room -= _LETTERS_AN_IDEOGRAPH if _FIRST_IDEOGRAPH <= code <= _LAST_IDEOGRAPH else 1
    return at


@helper
def _is_remote(data: Bytes, start: int, first: int, sign: int, last: int, end: int) -> bool:
    """Say whether data[first:last] is a login, as in ssh://jo@host.org or git@host.org:team/repo.git."""
    if first - _SSH_BYTES >= start and place_in(_SSH, data, first - _SSH_BYTES, first):
        return True
    following = code_at(data, last + 1, end) if code_at(data, last, end) == _COLON else _BLANK
    if among(following, _STARTS_PATH):
        return True
    # After a person's address, a colon and a word may as well be a leaked password.
    return is_alphanumeric(following) and place_in(_VERSION_CONTROL, data, first, sign) > 0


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
