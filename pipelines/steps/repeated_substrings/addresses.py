"""Keeps the end of a cut out of e-mail and IP addresses.

A mask that comes later would not recognise what a cut leaves of an address. These patterns are looser than
the masks, since a false match only leaves a few more bytes uncut.
"""

import re

# The letters of scripts up to Cyrillic. The others may form a name with no space before it.
_ALPHANUMERIC = r"0-9A-Za-z\xaa-\u052f"
_NAME = rf"[{_ALPHANUMERIC}._%+'-]*?[\u0530-\U0010ffff]{{0,16}}?"
_AT_SIGN = r"(?:[@＠]|%(?:25)?40|&#0?64;|&#x40;|&commat;)"
_EMAIL = rf"{_NAME}{_AT_SIGN}[{_ALPHANUMERIC}.-]+"
_IPV4 = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
_IPV6 = r"2[0-9A-Fa-f]{3}(?::[0-9A-Fa-f]{0,4}){2,7}"
_ADDRESS = re.compile(f"{_EMAIL}|{_IPV4}|{_IPV6}")


def parts_of_address(before: str, after: str) -> tuple[str, str]:
    """Return the two parts of the address that lies across two texts. Both are empty if none does."""
    for address in _ADDRESS.finditer(before + after):
        if address.start() < len(before) < address.end():
            return before[address.start() :], after[: address.end() - len(before)]
    return "", ""
