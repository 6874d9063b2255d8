"""Why a page or a line was dropped."""

from typing import NamedTuple


class Reason(NamedTuple):
    """A reason for dropping a page or a line."""

    # As the manifest has it, such as `bad_word`, and as people read it.
    name: str
    label: str
    # What the detail of such a drop is, such as "Word". The report ranks the details under this heading.
    detail: str = ""
    # Whether the detail is a piece of the page's text, which the report then marks.
    detail_is_quote: bool = False
    # The group of the manifest's `counts` in which each detail is counted, if any.
    counted_in: str = ""


class Line(NamedTuple):
    """A line of a page, as `explain` shows it."""

    text: str
    # Why a step dropped it. Empty if it was kept.
    reason: str = ""
    # The phrase in it that the reason is about.
    phrase: str = ""
