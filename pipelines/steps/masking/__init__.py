"""Replaces e-mail addresses and public IP addresses with reserved ones."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ...text.kernel import Bytes, Ints, Mask, helper, kernel
from ...text.simd import append
from ...text.texts import Texts, ints, phrases
from ..core import Batch, PageStep, Step
from .emails import EMAIL_MASK, find_email
from .ip_addresses import IPV4_MASK, IPV6_MASK, find_ip, reads_as_address

# The shortest address, a@b.cc, takes 17 bytes when it is masked.
_MOST_GROWTH = 3


class Masked(NamedTuple):
    texts: Texts
    # How many addresses each text had.
    counts: Ints


class _MaskingStep(PageStep):
    # The name of its count in the manifest.
    kind: ClassVar[str]
    masks = True
    rewrites_text = True

    def mask(self, texts: Texts) -> Masked:
        raise NotImplementedError

    def apply(self, pages: Batch) -> Batch:
        masked = self.mask(pages.text)
        pages.count("masked", self.kind, masked.counts)
        return pages.with_text(masked.texts, changed=masked.counts > 0)

    def find_problems(self, documents: Batch, later: Sequence[Step]) -> dict[str, Mask]:
        # A later cut may bring together what then looks like an address.
        if any(step.rewrites_text and not step.masks for step in later):
            return {}
        return {"an address is not masked": self.mask(documents.text).counts > 0}


class MaskEmails(_MaskingStep):
    """Replace each e-mail address with `email@example.com`.

    The `@` may be spelled `%40`, `&#64;` or in its full-width form. In a script without spaces, as in
    `张三@qq.com`, up to four ideographs or sixteen letters before it count as the name. These are left alone:
    SSH remotes such as `git@host.org:team/repo.git`, `@handle`, `logo@2x.png`, `react@19.2`, and disguises
    such as `jo [at] place`.
    """

    kind = "emails"

    def mask(self, texts: Texts) -> Masked:
        return _run(_mask_emails, texts, (EMAIL_MASK,))


class MaskIps(_MaskingStep):
    """Replace each public IP address with `192.0.2.1` or `2001:db8::1`.

    These are left alone: private, reserved and multicast ranges, dates, longer dotted numbers, octets with
    leading zeros, and four numbers after a word such as "version" or "section". So are four numbers that
    could be a version, such as `1.2.3.4`, unless they follow an English word such as "IP" or "server".
    """

    kind = "ip_addresses"

    def mask(self, texts: Texts) -> Masked:
        return _run(_mask_ips, texts, (IPV4_MASK, IPV6_MASK))


def _run(
    masker: Callable[[Texts, Texts, Bytes, Ints, Ints], None], texts: Texts, masks: tuple[str, ...]
) -> Masked:
    out = np.empty(_MOST_GROWTH * texts.bytes, np.uint8)
    offsets = ints(texts.size + 1)
    counts = np.zeros(texts.size, np.int64)
    masker(texts, phrases(masks), out, offsets, counts)
    return Masked(Texts.packed(out[: offsets[-1]], offsets), counts)


@helper
def _append_mask(out: Bytes, size: int, masks: Texts, which: int) -> int:
    return append(out, size, masks.data, masks.starts[which], masks.ends[which])


@kernel
def _mask_emails(texts: Texts, masks: Texts, out: Bytes, offsets: Ints, counts: Ints) -> None:
    """Copy each text up to its next address, write the mask in its place, and go on after it."""
    size = offsets[0] = 0
    for text in range(len(counts)):
        at = texts.starts[text]
        while at < texts.ends[text]:
            first, last = find_email(texts.data, at, texts.ends[text])
            size = append(out, size, texts.data, at, first)
            if first < last:
                size = _append_mask(out, size, masks, 0)
                counts[text] += 1
            at = last
        offsets[text + 1] = size


@kernel
def _mask_ips(texts: Texts, masks: Texts, out: Bytes, offsets: Ints, counts: Ints) -> None:
    """Do as `_mask_emails` does, but let the words before four numbers decide whether they are an address."""
    size = offsets[0] = 0
    for text in range(len(counts)):
        at = texts.starts[text]
        while at < texts.ends[text]:
            first, last, is_v6 = find_ip(texts.data, texts.starts[text], at, texts.ends[text])
            size = append(out, size, texts.data, at, first)
            # Those words are read from the masked text, which is what a second masking would read.
            if is_v6 or (
                first < last and reads_as_address(out, offsets[text], size, texts.data, first, last)
            ):
                size = _append_mask(out, size, masks, 1 if is_v6 else 0)
                counts[text] += 1
            else:
                size = append(out, size, texts.data, first, last)
            at = last
        offsets[text + 1] = size
