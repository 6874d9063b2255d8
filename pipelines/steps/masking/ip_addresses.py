"""Finding public IP addresses, and telling them from versions and section numbers."""

import ipaddress

import numpy as np

from ...text.chars import DOT, HYPHEN, ascii_word_start, code_at, code_before, is_ascii_digit, is_ascii_letter
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, Ints, helper, inlined
from ...text.simd import BLOCK, between, equal, lowest_bit
from ...text.texts import LF, among, char_set
from ...text.unicode import LOWER, byte_at, has
from .emails import is_alphanumeric

IPV4_MASK, IPV6_MASK = "192.0.2.1", "2001:db8::1"
_COLON, _SLASH, _AT, _UNDERSCORE, _ZERO, _TWO, _NINE = b":/@_029"


def _ranges(networks: str) -> Ints:
    """The first and last value that the leading 32 bits take in each network."""
    parsed = map(ipaddress.ip_network, networks.split())
    return np.array([[int.from_bytes(net[i].packed[:4]) for i in (0, -1)] for net in parsed])


# Listed here, because `ipaddress.is_global` differs between releases of Python.
_RESERVED_V4 = _ranges(
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 "
    "192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3"
)
# Within 2000::/4, where all public addresses so far lie.
_RESERVED_V6 = _ranges("2000::/16 2001::/23 2001:db8::/32")
_RESOLVERS = listed("8.8.8.8 8.8.4.4 9.9.9.9")


def _cues(words: str) -> Ints:
    return listed(f"{words} {words.title()} {words.upper()}")


_NUMBERING_CUES = _cues(
    "v ver version versions release build firmware rev revision "
    "section sections sec chapter clause paragraph figure fig ec oid"
)
_NETWORK_CUES = _cues(
    "ip ips IPs ipv IPv address addresses addr dns host server servers nameserver resolver gateway proxy "
    "ping ssh inet http https connect connection connected "
    "posted logged login visitor visitors traffic attack attacks spam banned blocked"
)
# With both bytes of a no-break space.
_AFTER_CUES = char_set(" \t.:=#\"'\xc2\xa0")
_SMALL = 32
_CUE_REACH, _CUE_WORDS = 48, 4


@inlined
def _digits(data: Bytes, at: int) -> int:
    return between(data, at, _ZERO, _NINE)


@helper
def find_ip(data: Bytes, start: int, at: int, end: int) -> tuple[int, int, bool]:
    """The first stretch from `at` on that spells a public address, and whether it is IPv6.

    An empty stretch at `end` if there is none.
    """
    for block in range(at, end, BLOCK):
        dots = _digits(data, block) & equal(data, block + 1, DOT) & _digits(data, block + 2)
        colons = equal(data, block, _TWO) & equal(data, block + 4, _COLON)
        maybe = dots | colons
        while maybe:
            bit = lowest_bit(maybe)
            first = block + bit
            if first >= end:
                break
            maybe &= maybe - 1
            is_v6 = not (dots >> bit) & 1
            while not is_v6 and first > max(at, block + bit - 2) and is_ascii_digit(byte_at(data, first - 1)):
                first -= 1
            if not _is_joined_before(data, start, first):
                last = _public_v6_end(data, start, first, end) if is_v6 else _public_v4_end(data, first, end)
                if last > first and not _is_joined_after(data, last, end):
                    return first, last, is_v6
    return end, end, False


@helper
def _is_joined_before(data: Bytes, start: int, at: int) -> bool:
    code = code_before(data, start, at)
    if code == DOT:
        return is_alphanumeric(code_before(data, start, at - 1))
    return is_alphanumeric(code) or code == _UNDERSCORE


@helper
def _is_joined_after(data: Bytes, at: int, end: int) -> bool:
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


@helper
def _read_v4(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The value of four octets and their end, or -1."""
    value = 0
    for part in range(4):
        if part and code_at(data, at, end) != DOT:
            return -1, at
        at = first = at + (part > 0)
        octet = 0
        while at < end and octet <= 255 and is_ascii_digit(byte_at(data, at)):
            octet, at = 10 * octet + byte_at(data, at) - _ZERO, at + 1
        if at == first or octet > 255 or (data[first] == _ZERO and at > first + 1):
            return -1, at
        value = value << 8 | octet
    return value, at


@helper
def _public_v4_end(data: Bytes, start: int, end: int) -> int:
    value, last = _read_v4(data, start, end)
    return start if value < 0 or _lies_in(_RESERVED_V4, value) else last


@helper
def _read_group(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The value of up to four hexadecimal digits, and their end."""
    value, end = 0, min(end, at + 4)
    while at < end:
        byte = byte_at(data, at)
        if not is_ascii_digit(byte) and not 0x61 <= byte | 0x20 <= 0x66:
            break
        value, at = 16 * value + (byte & 0xF) + 9 * (byte > _NINE), at + 1
    return value, at


@helper
def _public_v6_end(data: Bytes, text_start: int, start: int, end: int) -> int:
    """One that ends in `::` names a network, and is left alone."""
    if _continues_groups(data, text_start, start):
        return start
    leading, at = _read_group(data, start, end)
    if at != start + 4:
        return start
    leading, groups, has_gap = leading << 16, 1, False
    while groups <= 8 and code_at(data, at, end) == _COLON:
        is_gap = code_at(data, at + 1, end) == _COLON
        value, after = _read_group(data, at + 1 + is_gap, end)
        if is_gap and (has_gap or after == at + 2):
            return start
        if after == at + 1:
            break
        if groups == 1 and not is_gap:
            leading |= value
        groups, has_gap, at = groups + 1, has_gap or is_gap, after
    # With fewer groups, it is as likely to be a slice, such as [2048::2].
    is_whole = 3 <= groups < 8 if has_gap else groups == 8
    return at if is_whole and not _lies_in(_RESERVED_V6, leading) else start


@helper
def _continues_groups(data: Bytes, start: int, at: int) -> bool:
    """As in fe80::2a00:1:2, but not after a label such as IPv6: or addr:."""
    if code_before(data, start, at) != _COLON:
        return False
    first = at - 1
    while first > max(start, at - 6) and (
        is_ascii_letter(data[first - 1]) or is_ascii_digit(data[first - 1])
    ):
        first -= 1
    if first == at - 1:
        return code_before(data, start, first) == _COLON
    return _read_group(data, first, at)[1] == at - 1


@helper
def reads_as_address(before: Bytes, start: int, end: int, data: Bytes, first: int, last: int) -> bool:
    """Whether the four octets in data[first:last] are an address, after the text before[start:end]."""
    cue = _nearest_cue(before, max(start, end - _CUE_REACH), end)
    value, mark = _read_v4(data, first, last)[0], code_before(before, start, end)
    could_be_version = _looks_like_version(value)
    if cue < 0 or not could_be_version:
        return cue >= 0
    is_named = mark in (_SLASH, HYPHEN) and is_alphanumeric(code_before(before, start, end - 1))
    return not is_named and (cue > 0 or mark == _AT or place_in(_RESOLVERS, data, first, last) > 0)


@helper
def _looks_like_version(address: int) -> bool:
    """Say whether the octets are small numbers, or a round one such as 120.0.0.0."""
    major, minor, patch, build = address >> 24, address >> 16 & 0xFF, address >> 8 & 0xFF, address & 0xFF
    if minor == patch == build == 0:
        return True
    # A version with a large build number nearly always has a first digit alone, or a zero.
    is_plausible = build < _SMALL or major < 10 or minor == 0 or patch == 0
    return max(major, minor, patch) < _SMALL and is_plausible


@helper
def _nearest_cue(data: Bytes, start: int, at: int) -> int:
    """-1 right after a word such as "version", 1 soon after one such as "server" in the line, else 0."""
    words, is_next = 0, True
    while at > start and words < _CUE_WORDS and data[at - 1] != LF:
        word = ascii_word_start(data, start, at)
        if word == at:
            at, is_next = at - 1, is_next and among(byte_at(data, at - 1), _AFTER_CUES)
            continue
        if is_next and place_in(_NUMBERING_CUES, data, word, at):
            return -1
        if place_in(_NETWORK_CUES, data, word, at):
            return 1
        words, at, is_next = words + 1, word, False
    return 0
