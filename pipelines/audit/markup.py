"""HTML in which text stays text: every string is escaped, unless this module made it."""

import html
from collections.abc import Iterable

from ..notices import printable


class Html(str):
    pass


def join(*parts: object) -> Html:
    return Html(
        "".join(part if isinstance(part, Html) else html.escape(printable(str(part))) for part in parts)
    )


def tag(name: str, *parts: object, **attributes: str) -> Html:
    named = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{named}>{join(*parts)}</{name}>")


def table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> Html:
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("table", tag("tr", *(tag("th", name) for name in head)), *body) if body else tag("p", "None.")


def bar(share: float, start: float = 0, kind: str = "") -> Html:
    style = f"margin-left:{start:.2%};width:{share:.2%}"
    return tag("div", tag("div", class_=f"bar {kind}", style=style), class_="track")


def excerpt(text: str, phrase: str = "", at: int = -1, width: int = 240) -> Html:
    """The text around a phrase, which is marked. With no phrase, its start."""
    if phrase and at < 0:
        at = text.lower().find(phrase.lower())
    if not phrase or at < 0:
        return join(text[:width], "…" * (len(text) > width))
    start, end = max(0, at - width // 2), at + len(phrase)
    after = text[end : end + width // 2]
    return join(
        "…" * bool(start),
        text[start:at],
        tag("mark", text[at:end]),
        after,
        "…" * (len(text) > end + len(after)),
    )
