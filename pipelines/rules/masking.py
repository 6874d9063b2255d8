"""Replaces e-mail addresses and public IP addresses with reserved ones."""

import numpy as np

from ..text.kernel import Bytes, Ints, helper, kernel
from ..text.simd import append
from ..text.texts import Texts, ints, phrases
from .emails import EMAIL_MASK, find_email
from .ip_addresses import IPV4_MASK, IPV6_MASK, find_ip, reads_as_address

# The shortest address, a@b.cc, takes 17 bytes when masked.
_MOST_GROWTH = 3


def mask_addresses(texts: Texts, emails: bool, ips: bool) -> tuple[Texts, Ints]:
    """The masked texts and, for each, how many e-mail addresses and how many IP addresses were replaced."""
    counts = np.zeros((2, texts.size), np.int64)
    # E-mail first, since the name in an address can hold an IP address.
    passes = (emails, _mask_emails, (EMAIL_MASK,)), (ips, _mask_ips, (IPV4_MASK, IPV6_MASK))
    for (is_wanted, mask_all, masks), replaced in zip(passes, counts, strict=True):
        if is_wanted:
            out, offsets = np.empty(_MOST_GROWTH * texts.bytes, np.uint8), ints(texts.size + 1)
            mask_all(texts, phrases(masks), out, offsets, replaced)
            texts = Texts.packed(out[: offsets[-1]], offsets)
    return texts, np.ascontiguousarray(counts.T)


@helper
def _append_mask(out: Bytes, size: int, masks: Texts, which: int) -> int:
    return append(out, size, masks.data, masks.starts[which], masks.ends[which])


@kernel
def _mask_emails(texts: Texts, masks: Texts, out: Bytes, offsets: Ints, counts: Ints) -> None:
    size = offsets[0] = 0
    for text in range(len(counts)):
        at, end = texts.starts[text], texts.ends[text]
        while at < end:
            first, last = find_email(texts.data, at, end)
            size, at = append(out, size, texts.data, at, first), last
            if first < last:
                size = _append_mask(out, size, masks, 0)
                counts[text] += 1
        offsets[text + 1] = size


@kernel
def _mask_ips(texts: Texts, masks: Texts, out: Bytes, offsets: Ints, counts: Ints) -> None:
    size = offsets[0] = 0
    for text in range(len(counts)):
        at, end = texts.starts[text], texts.ends[text]
        while at < end:
            first, last, is_v6 = find_ip(texts.data, texts.starts[text], at, end)
            size, at = append(out, size, texts.data, at, first), last
            # Cues are read from the masked text, which is what a second masking would read.
            if is_v6 or (
                first < last and reads_as_address(out, offsets[text], size, texts.data, first, last)
            ):
                size = _append_mask(out, size, masks, 1 if is_v6 else 0)
                counts[text] += 1
            else:
                size = append(out, size, texts.data, first, last)
        offsets[text + 1] = size
