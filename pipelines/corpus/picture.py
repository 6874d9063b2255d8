"""The funnel as an SVG picture, for the dataset card. It holds only our own labels and numbers."""

from .funnel import drops
from .manifest import Manifest

_LEFT, _BARS, _ROW = 250, 380, 24


def funnel_picture(manifest: Manifest) -> bytes:
    """Each rule's bar begins where the pages that are left end."""
    scale, left = _BARS / max(manifest.pages_in, 1), manifest.pages_in
    rows = [("Pages in", 0, left, "#5b7083")]
    for label, pages in drops(manifest).items():
        left -= pages
        rows += [(label, left, pages, "#d1603d")] * bool(pages)
    rows.append(("Pages out", 0, left, "#2a7f62"))
    shapes = "".join(
        f'<text x="{_LEFT - 8}" y="{row * _ROW + 24}" text-anchor="end">{label}</text>'
        f'<rect x="{_LEFT + start * scale:.1f}" y="{row * _ROW + 11}" width="{max(pages * scale, 1):.1f}" '
        f'height="17" fill="{colour}"/>'
        f'<text x="{_LEFT + (start + pages) * scale + 6:.1f}" y="{row * _ROW + 24}">{pages:,}</text>\n'
        for row, (label, start, pages, colour) in enumerate(rows)
    )
    size = f'width="740" height="{len(rows) * _ROW + 16}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">\n'
        f'<title>Pages dropped by each rule</title><rect {size} fill="#fff"/>\n{shapes}</svg>\n'
    ).encode()
