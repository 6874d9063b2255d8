"""Finds and masks public IP addresses, and tells them from versions and section numbers.

The kernel searches a block of bytes at a time for two patterns: a dot between digits, as in IPv4, and a 2
with a colon four bytes later, which is how every public IPv6 address begins. It parses each such place, and
passes over those that are malformed, reserved, or part of a longer word or number.

Four dotted numbers may also be a version, so their size and the words before them decide. Those words are
read from the text that is already masked. That is what a second masking would read, so it changes nothing.
"""

import ipaddress
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...text.chars import DOT, HYPHEN, ascii_word_start, code_at, code_before, is_ascii_digit, is_ascii_letter
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, Ints, helper, inlined, kernel
from ...text.simd import BLOCK, append, between, equal, lowest_bit
from ...text.texts import LF, Texts, among, char_set
from ...text.unicode import LOWER, byte_at, has
from .common import AT_SIGN, COLON, append_mask, is_alphanumeric

IPV4_MASK = "192.0.2.1"
IPV6_MASK = "2001:db8::1"

_SLASH = ord("/")
_UNDERSCORE = ord("_")
_ZERO = ord("0")
_TWO = ord("2")
_NINE = ord("9")
_SMALL_A = ord("a")
_SMALL_F = ord("f")
_LOWER_CASE_BIT = 0x20

_OCTETS = 4
_OCTET_DIGITS = 3
_MAX_OCTET = 255
_GROUPS = 8
_GROUP_DIGITS = 4
# With fewer groups, the text is as likely to be a slice, such as [2048::2].
_FEWEST_GROUPS = 3
_MALFORMED = -1


def _leading_bits_of(networks: str) -> Ints:
    """Return a row for each network, with the lowest and the highest value of its leading 32 bits."""
    rows = []
    for network in map(ipaddress.ip_network, networks.split()):
        rows.append([int.from_bytes(network[0].packed[:4]), int.from_bytes(network[-1].packed[:4])])
    return np.array(rows)


def _in_any_usual_case(words: str) -> Ints:
    return listed(f"{words} {words.title()} {words.upper()}")


# These are listed here because `ipaddress.is_global` differs between releases of Python.
_RESERVED_V4 = _leading_bits_of(
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 "
    "192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3"
)
# Only those within 2000::/4 are needed, since all public addresses so far lie there.
_RESERVED_V6 = _leading_bits_of("2000::/16 2001::/23 2001:db8::/32")
_WELL_KNOWN_RESOLVERS = listed("8.8.8.8 8.8.4.4 9.9.9.9")

_NUMBERING_CUES = _in_any_usual_case(
    "v ver version versions release build firmware rev revision "
    "section sections sec chapter clause paragraph figure fig ec oid"
)
_NETWORK_CUES = _in_any_usual_case(
    "ip ips IPs ipv IPv address addresses addr dns host server servers nameserver resolver gateway proxy "
    "ping ssh inet http https connect connection connected "
    "posted logged login visitor visitors traffic attack attacks spam banned blocked"
)
# The bytes that may stand between a word such as "version" and its number. The last two are a no-break space.
_AFTER_NUMBERING_CUES = char_set(" \t.:=#\"'\xc2\xa0")


class IpLimits(NamedTuple):
    """The settings of `MaskIps`, in the form that a kernel takes."""

    max_version_number: int
    max_major_before_large_build: int
    max_cue_words: int
    max_cue_bytes: int


class _Candidate(NamedTuple):
    """A stretch of text that spells a public address."""

    start: int
    end: int
    is_v6: bool


class _Parsed(NamedTuple):
    value: int
    end: int


class _Cue(IntEnum):
    """What the words before four numbers say of them."""

    NONE = 0
    NUMBERING = 1
    NETWORK = 2


@kernel
def mask_ips(texts: Texts, masks: Texts, limits: IpLimits, out: Bytes, offsets: Ints, counts: Ints) -> None:
    """Write the masked texts to `out` and their bounds to `offsets`, and count each text's addresses.

    The first of the masks is for IPv4, and the second for IPv6.
    """
    size = offsets[0] = 0
    for text in range(len(counts)):
        at = texts.starts[text]
        while at < texts.ends[text]:
            found = _find_candidate(texts.data, texts.starts[text], at, texts.ends[text])
            size = append(out, size, texts.data, at, found.start)
            if found.start == found.end:
                break
            if found.is_v6 or _reads_as_address(texts.data, found, out, offsets[text], size, limits):
                size = append_mask(out, size, masks, 1 if found.is_v6 else 0)
                counts[text] += 1
            else:
                size = append(out, size, texts.data, found.start, found.end)
            at = found.end
        offsets[text + 1] = size


# Finding candidates


@helper
def _find_candidate(data: Bytes, text_start: int, at: int, end: int) -> _Candidate:
    """Return the first candidate from `at` on, or an empty one at `end`."""
    for block in range(at, end, BLOCK):
        # Each of these has a bit for each byte of the block at which its pattern begins.
        v4_bits = _digit_bits(data, block) & equal(data, block + 1, DOT) & _digit_bits(data, block + 2)
        v6_bits = equal(data, block, _TWO) & equal(data, block + _GROUP_DIGITS, COLON)
        bits = v4_bits | v6_bits
        while bits:
            bit = lowest_bit(bits)
            bits &= bits - 1
            if block + bit >= end:
                break
            is_v6 = not v4_bits & (1 << bit)
            start = block + bit if is_v6 else _octet_start(data, at, block + bit)
            if _is_joined_before(data, text_start, start):
                continue
            stop = _public_v6_end(data, text_start, start, end) if is_v6 else _public_v4_end(data, start, end)
            if stop > start and not _is_joined_after(data, stop, end):
                return _Candidate(start, stop, is_v6)
    return _Candidate(end, end, False)


@inlined
def _digit_bits(data: Bytes, at: int) -> int:
    return between(data, at, _ZERO, _NINE)


@inlined
def _octet_start(data: Bytes, start: int, last_digit: int) -> int:
    """Read back from the last digit of a number, over no more digits than an octet has."""
    earliest = max(start, last_digit + 1 - _OCTET_DIGITS)
    at = last_digit
    while at > earliest and is_ascii_digit(byte_at(data, at - 1)):
        at -= 1
    return at


@helper
def _is_joined_before(data: Bytes, start: int, at: int) -> bool:
    """Say whether what begins here continues a word or a dotted number."""
    code = code_before(data, start, at)
    if code == DOT:
        return is_alphanumeric(code_before(data, start, at - 1))
    return is_alphanumeric(code) or code == _UNDERSCORE


@helper
def _is_joined_after(data: Bytes, at: int, end: int) -> bool:
    """Say whether what ends here goes on as a word, a dotted number or a host's name."""
    code = code_at(data, at, end)
    if code == DOT:
        following = code_at(data, at + 1, end)
        return is_ascii_digit(following) or has(following, LOWER)
    return is_alphanumeric(code) or code == _UNDERSCORE


@helper
def _lies_in(ranges: Ints, value: int) -> bool:
    hits = 0
    for i in range(len(ranges)):
        hits += ranges[i, 0] <= value <= ranges[i, 1]
    return hits > 0


# IPv4


@helper
def _public_v4_end(data: Bytes, start: int, end: int) -> int:
    """Return the end of the public IPv4 address that begins here, or `start` if none does."""
    address = _parse_v4(data, start, end)
    if address.value == _MALFORMED or _lies_in(_RESERVED_V4, address.value):
        return start
    return address.end


@helper
def _parse_v4(data: Bytes, at: int, end: int) -> _Parsed:
    """Read four octets with dots between them as one 32-bit value."""
    value = 0
    for index in range(_OCTETS):
        if index > 0:
            if code_at(data, at, end) != DOT:
                return _Parsed(_MALFORMED, at)
            at += 1
        octet_start = at
        octet = 0
        while at < end and octet <= _MAX_OCTET and is_ascii_digit(byte_at(data, at)):
            octet = 10 * octet + byte_at(data, at) - _ZERO
            at += 1
        digits = at - octet_start
        has_leading_zero = digits > 1 and data[octet_start] == _ZERO
        if digits == 0 or octet > _MAX_OCTET or has_leading_zero:
            return _Parsed(_MALFORMED, at)
        value = value << 8 | octet
    return _Parsed(value, at)


# IPv6


@helper
def _public_v6_end(data: Bytes, text_start: int, start: int, end: int) -> int:
    """Return the end of the public IPv6 address that begins here, or `start` if none does."""
    if _follows_other_groups(data, text_start, start):
        return start
    first_group = _parse_group(data, start, end)
    if first_group.end != start + _GROUP_DIGITS:
        return start

    leading_bits = first_group.value << 16
    groups = 1
    # A gap is the `::` that stands for some groups of zeros.
    has_gap = False
    at = first_group.end
    while groups <= _GROUPS and code_at(data, at, end) == COLON:
        is_gap = code_at(data, at + 1, end) == COLON
        group_start = at + 2 if is_gap else at + 1
        group = _parse_group(data, group_start, end)
        is_empty = group.end == group_start
        # No address has two gaps, and one that ends in a gap names a network.
        if is_gap and (has_gap or is_empty):
            return start
        if is_empty:
            break
        if groups == 1 and not is_gap:
            leading_bits |= group.value
        groups += 1
        has_gap = has_gap or is_gap
        at = group.end

    is_complete = _FEWEST_GROUPS <= groups < _GROUPS if has_gap else groups == _GROUPS
    return at if is_complete and not _lies_in(_RESERVED_V6, leading_bits) else start


@helper
def _parse_group(data: Bytes, at: int, end: int) -> _Parsed:
    """Read up to four hexadecimal digits."""
    value = 0
    end = min(end, at + _GROUP_DIGITS)
    while at < end:
        byte = byte_at(data, at)
        letter = byte | _LOWER_CASE_BIT
        if is_ascii_digit(byte):
            value = 16 * value + byte - _ZERO
        elif _SMALL_A <= letter <= _SMALL_F:
            value = 16 * value + letter - _SMALL_A + 10
        else:
            break
        at += 1
    return _Parsed(value, at)


@helper
def _follows_other_groups(data: Bytes, start: int, at: int) -> bool:
    """Say whether a group comes before this place, as in fe80::2a00:1:2, and not a label such as IPv6:."""
    if code_before(data, start, at) != COLON:
        return False
    colon = at - 1
    # One character more than a group has is enough to tell that a word is no group.
    earliest = max(start, colon - _GROUP_DIGITS - 1)
    word_start = colon
    while word_start > earliest and _is_ascii_alphanumeric(byte_at(data, word_start - 1)):
        word_start -= 1
    if word_start == colon:
        return code_before(data, start, colon) == COLON
    return _parse_group(data, word_start, at).end == colon


@inlined
def _is_ascii_alphanumeric(byte: int) -> bool:
    return is_ascii_letter(byte) or is_ascii_digit(byte)


# Telling an address from a version


@helper
def _reads_as_address(
    data: Bytes, numbers: _Candidate, before: Bytes, start: int, end: int, limits: IpLimits
) -> bool:
    """Say whether four dotted numbers in `data` are an address, when they follow `before[start:end]`."""
    cue = _nearest_cue(before, max(start, end - limits.max_cue_bytes), end, limits.max_cue_words)
    if cue == _Cue.NUMBERING:
        return False
    if not _looks_like_version(_parse_v4(data, numbers.start, numbers.end).value, limits):
        return True

    mark = code_before(before, start, end)
    # As in "Server: resty/1.9.7.1".
    follows_product = mark in (_SLASH, HYPHEN) and is_alphanumeric(code_before(before, start, end - 1))
    if follows_product:
        return False
    is_resolver = place_in(_WELL_KNOWN_RESOLVERS, data, numbers.start, numbers.end) > 0
    return cue == _Cue.NETWORK or mark == AT_SIGN or is_resolver


@helper
def _looks_like_version(address: int, limits: IpLimits) -> bool:
    """Say whether the octets are small numbers, or a round one such as 120.0.0.0."""
    major = address >> 24
    minor = address >> 16 & 0xFF
    patch = address >> 8 & 0xFF
    build = address & 0xFF
    if minor == patch == build == 0:
        return True
    if max(major, minor, patch) > limits.max_version_number:
        return False
    if build <= limits.max_version_number:
        return True
    # A version with a large build number nearly always has a first number of one digit, or a zero.
    return major <= limits.max_major_before_large_build or minor == 0 or patch == 0


@helper
def _nearest_cue(data: Bytes, start: int, at: int, max_words: int) -> _Cue:
    """Read back through the line to the nearest cue. One such as "version" counts only as the last word."""
    words = 0
    is_adjacent = True
    while at > start and words < max_words and data[at - 1] != LF:
        word_start = ascii_word_start(data, start, at)
        if word_start == at:
            at -= 1
            is_adjacent = is_adjacent and among(byte_at(data, at), _AFTER_NUMBERING_CUES)
            continue
        if is_adjacent and place_in(_NUMBERING_CUES, data, word_start, at):
            return _Cue.NUMBERING
        if place_in(_NETWORK_CUES, data, word_start, at):
            return _Cue.NETWORK
        words += 1
        is_adjacent = False
        at = word_start
    return _Cue.NONE
