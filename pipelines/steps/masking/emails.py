"""Finds and masks e-mail addresses.

The kernel searches a block of bytes at a time for an @, in any of its spellings. From each one it reads
back to the start of the name, and on to the end of the domain. If it finds both, and they are not the login
of an SSH remote, it writes the mask in their place. It copies all other text as it is.

A mask that is already in the text is passed over, so masking a second time changes nothing.
"""

from typing import NamedTuple

from ...text.chars import DOT, HYPHEN, code_at, code_before, is_ascii_digit, is_letter
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, Ints, helper, inlined, kernel
from ...text.simd import BLOCK, append, equal, lowest_bit
from ...text.texts import BLANK, Texts, among, char_set
from ...text.unicode import DIGIT, LOWER, UPPER, char_at, char_before, has, skip
from .common import AFTER_CYRILLIC, AT_SIGN, COLON, append_mask, is_alphanumeric

EMAIL_MASK = "email@example.com"
_MASK = listed(EMAIL_MASK)
_MASK_NAME_BYTES, _MASK_DOMAIN_BYTES = map(len, EMAIL_MASK.split("@"))

# As it is typed, escaped once or twice for a URL, escaped for HTML, and in full width.
_AT_SIGNS = listed("@ %40 %2540 &#64; &#064; &#x40; &commat; ＠")
_LONGEST_AT_SIGN = len("&commat;")
_PERCENT = ord("%")
_AMPERSAND = ord("&")
_FULL_WIDTH_FIRST_BYTE, _, _FULL_WIDTH_THIRD_BYTE = "＠".encode()

_MARKS_IN_NAMES = char_set("._%+-'")
_FIRST_INDIC, _LAST_THAI = 0x900, 0xE4E
_FIRST_IDEOGRAPH, _LAST_IDEOGRAPH = 0x3400, 0x9FFF
# The full stops of Indic scripts.
_DANDAS = (0x964, 0x965)

_SSH_SCHEME = listed("ssh://")
_SSH_SCHEME_BYTES = len("ssh://")
_VERSION_CONTROL_LOGINS = listed("git gitlab gitea forgejo hg svn")
_STARTS_PATH = char_set("/~")
# As in logo@2x.png. None of these is a top-level domain.
_FILE_TYPES = listed("png jpg jpeg gif svg webp avif js css json html php pdf txt service")


class EmailLimits(NamedTuple):
    """The settings of `MaskEmails`, in the form that a kernel takes."""

    max_unspaced_name_letters: int
    letters_per_ideograph: int


class _Span(NamedTuple):
    start: int
    end: int


@kernel
def mask_emails(
    texts: Texts, masks: Texts, limits: EmailLimits, out: Bytes, offsets: Ints, counts: Ints
) -> None:
    """Write the masked texts to `out` and their bounds to `offsets`, and count each text's addresses."""
    size = offsets[0] = 0
    for text in range(len(counts)):
        at = texts.starts[text]
        while at < texts.ends[text]:
            address = _find_email(texts.data, at, texts.ends[text], limits)
            size = append(out, size, texts.data, at, address.start)
            if address.start < address.end:
                size = append_mask(out, size, masks, 0)
                counts[text] += 1
            at = address.end
        offsets[text + 1] = size


@helper
def _find_email(data: Bytes, start: int, end: int, limits: EmailLimits) -> _Span:
    """Return the first address that is not the mask, or an empty span at `end`."""
    at = start
    while True:
        sign = _next_at_sign(data, at, end)
        if sign.start == end:
            return _Span(end, end)
        name_start = _name_start(data, at, sign.start, limits)
        if _is_mask(data, name_start, sign, end):
            # What follows a mask is no part of it, or a second masking could join the two.
            at = sign.end + _MASK_DOMAIN_BYTES
            continue
        address = _Span(name_start, _domain_end(data, sign.end, end))
        has_name_and_domain = address.start < sign.start and sign.end < address.end
        if has_name_and_domain and not _is_remote_login(data, start, end, address, sign):
            return address
        at = sign.end


@helper
def _next_at_sign(data: Bytes, start: int, end: int) -> _Span:
    """Return the next @, however it is spelled, or an empty span at `end`."""
    for block in range(start, end, BLOCK):
        # This has a bit for each byte of the block at which one of the spellings may begin.
        candidates = equal(data, block, AT_SIGN)
        candidates |= equal(data, block, _PERCENT)
        candidates |= equal(data, block, _AMPERSAND)
        candidates |= equal(data, block, _FULL_WIDTH_FIRST_BYTE) & equal(
            data, block + 2, _FULL_WIDTH_THIRD_BYTE
        )
        while candidates:
            at = block + lowest_bit(candidates)
            candidates &= candidates - 1
            for length in range(1, min(_LONGEST_AT_SIGN, end - at) + 1):
                if place_in(_AT_SIGNS, data, at, at + length):
                    return _Span(at, at + length)
    return _Span(end, end)


@inlined
def _is_mask(data: Bytes, name_start: int, sign: _Span, end: int) -> bool:
    mask_end = sign.end + _MASK_DOMAIN_BYTES
    if sign.start - name_start != _MASK_NAME_BYTES or mask_end > end:
        return False
    return place_in(_MASK, data, name_start, mask_end) > 0


@helper
def _name_start(data: Bytes, start: int, sign: int, limits: EmailLimits) -> int:
    """Return where the name before an @ begins, or the position of the @ if there is none."""
    name_start = _unspaced_name_start(data, start, sign, limits)
    at = name_start
    # No name has two dots in a row, and none ends in a dot. So the @ itself is taken for a dot.
    following = DOT if at == sign else BLANK
    while at > start:
        code, at = char_before(data, at)
        if is_alphanumeric(code):
            name_start = at
        elif not among(code, _MARKS_IN_NAMES) or code == following == DOT:
            break
        following = code
    return name_start


@helper
def _unspaced_name_start(data: Bytes, start: int, at: int, limits: EmailLimits) -> int:
    """Read back over a name in a script such as Chinese, where only its length can tell its start."""
    letters = 0
    while letters < limits.max_unspaced_name_letters and _is_unspaced_letter(code_before(data, start, at)):
        code, at = char_before(data, at)
        is_ideograph = _FIRST_IDEOGRAPH <= code <= _LAST_IDEOGRAPH
        letters += limits.letters_per_ideograph if is_ideograph else 1
    return at


@helper
def _is_unspaced_letter(code: int) -> bool:
    """Say whether this is a letter or a vowel sign of a script after Cyrillic."""
    is_vowel_sign = _FIRST_INDIC <= code <= _LAST_THAI and code not in _DANDAS
    return code >= AFTER_CYRILLIC and (is_letter(code) or is_vowel_sign)


@helper
def _is_remote_login(data: Bytes, start: int, end: int, address: _Span, sign: _Span) -> bool:
    """Say whether the address is a login, as in ssh://jo@host.org or git@host.org:team/repo.git."""
    scheme_start = address.start - _SSH_SCHEME_BYTES
    if scheme_start >= start and place_in(_SSH_SCHEME, data, scheme_start, address.start):
        return True
    if code_at(data, address.end, end) != COLON:
        return False
    after_colon = code_at(data, address.end + 1, end)
    if among(after_colon, _STARTS_PATH):
        return True
    # After a person's address, a colon and a word may as well be a leaked password.
    is_version_control = place_in(_VERSION_CONTROL_LOGINS, data, address.start, sign.start) > 0
    return is_version_control and is_alphanumeric(after_colon)


@helper
def _domain_end(data: Bytes, start: int, end: int) -> int:
    """Return the end of the last label that could be a top-level domain, or `start` if there is none."""
    at = _label_end(data, start, end)
    if at == start or code_at(data, at, end) != DOT:
        return start
    # As in lib@1.0.0-rc.final.
    is_version = skip(data, start, at, DIGIT) == at and is_ascii_digit(code_at(data, at + 1, end))
    if is_version:
        return start

    domain_end = start
    while code_at(data, at, end) == DOT and is_alphanumeric(code_at(data, at + 1, end)):
        label_start = at + 1
        at = _label_end(data, label_start, end)
        top_level_end = _top_level_domain_end(data, label_start, at)
        # As in "jo@place.org.Then", where the space after the full stop is missing.
        begins_sentence = domain_end > start and _is_capitalized(data, label_start, at)
        if top_level_end > label_start and not begins_sentence:
            domain_end = top_level_end
    return domain_end


@helper
def _label_end(data: Bytes, at: int, end: int) -> int:
    """Return the end of the letters, digits and hyphens that begin here."""
    while at < end:
        code, after = char_at(data, at)
        if not is_alphanumeric(code) and code != HYPHEN:
            break
        at = after
    return at


@helper
def _top_level_domain_end(data: Bytes, start: int, end: int) -> int:
    """Return the end of the letters that begin a label, or `start` if they can be no top-level domain."""
    at = start
    letters = 0
    while is_letter(code_at(data, at, end)):
        _, at = char_at(data, at)
        letters += 1
    return at if letters >= 2 and not place_in(_FILE_TYPES, data, start, at) else start


@helper
def _is_capitalized(data: Bytes, start: int, end: int) -> bool:
    code, after = char_at(data, start)
    return has(code, UPPER) and has(code_at(data, after, end), LOWER)
