"""Loads the properties of every code point from a table such as `assets/unicode.tsv`.

The tables ship with the package, so that a corpus does not depend on the Python that builds it.

Code points with the same properties and the same distance to their lower case form a class. A code point's
class is found in two steps: its high bits choose a page, and its low bits a place in that page. Pages that
are alike are stored once, which keeps the arrays small enough for the CPU's caches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..package import asset_lines
from .kernel import inlined, signed

PAGE_BITS = 7
PAGE_SIZE = 1 << PAGE_BITS
_CODE_POINTS = 0x110000


class UnicodeTable(NamedTuple):
    # For each page of code points, the number of the stored page.
    pages: NDArray[np.uint16]
    # The stored pages, one after another. Each has the class of each of its code points.
    classes: NDArray[np.uint16]
    # For each class, the bits of its properties and the distance to its lower case.
    flags: NDArray[np.uint16]
    lower_shifts: NDArray[np.int32]


class PropertyFile(NamedTuple):
    """An asset that gives each property of a code point as one of these letters."""

    name: str
    letters: str

    def flag_of(self, letter: str) -> int:
        """Return the bit of the property that has this letter in the file."""
        return 1 << self.letters.index(letter)


@inlined
def class_in(pages: NDArray[np.uint16], classes: NDArray[np.uint16], code: int) -> int:
    """Return the class of a code point, given these two arrays of a table."""
    page_start = signed(pages[code >> PAGE_BITS]) << PAGE_BITS
    place_in_page = code & (PAGE_SIZE - 1)
    number: int = classes[page_start + place_in_page]
    return number


def load_table(file: PropertyFile) -> UnicodeTable:
    # Each row opens a range of code points, which all have the class that the rest of the row describes.
    class_numbers: dict[str, int] = {}
    range_starts = []
    range_classes = []
    for row in asset_lines(file.name):
        first_code, _, description = row.partition("\t")
        range_starts.append(int(first_code, 16))
        range_classes.append(class_numbers.setdefault(description, len(class_numbers)))
    range_lengths = np.diff([*range_starts, _CODE_POINTS])
    class_of_code = np.repeat(np.array(range_classes, np.uint16), range_lengths)

    stored_pages: dict[bytes, int] = {}
    pages = []
    for page in class_of_code.reshape(-1, PAGE_SIZE):
        pages.append(stored_pages.setdefault(page.tobytes(), len(stored_pages)))

    flags = []
    lower_shifts = []
    for description in class_numbers:
        letters, _, shift = description.partition("\t")
        flags.append(sum(map(file.flag_of, letters)))
        lower_shifts.append(int(shift or 0))

    return UnicodeTable(
        pages=np.array(pages, np.uint16),
        classes=np.frombuffer(b"".join(stored_pages), np.uint16),
        flags=np.array(flags, np.uint16),
        lower_shifts=np.array(lower_shifts, np.int32),
    )
