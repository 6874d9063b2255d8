"""One self-contained HTML page on what the rules did, for one corpus or two side by side."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..corpus import statistics
from ..corpus.index import Place
from ..corpus.layout import STATISTICS_FILE, TIMING_FILE
from ..crawl.inputs import PathLike
from ..dedup.repeats import runs_at
from ..errors import UsageError
from ..package import ASSETS
from ..reasons import label_of
from ..recipe import Recipe, reason_of
from ..rules.urls import without_login
from ..text.texts import Texts
from .explain import Capture, Explainer
from .markup import Html, bar, excerpt, join, table, tag
from .verdicts import line_label, masked

SHOWN_ROWS = 15
# Even if some text did become markup, the page could run nothing and load nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_GONE = "The text is not shown, since its input is gone or has changed."


class _Corpus(Explainer):
    def __init__(self, corpus: PathLike) -> None:
        super().__init__(corpus)
        self.name = f"{self.folder.location.rpartition('/')[2]} ({self.recipe.name})"
        self.statistics: dict[str, Any] = self.folder.read_json(STATISTICS_FILE)
        if not self.statistics:
            raise UsageError(f"{self.folder}/{STATISTICS_FILE} is missing or damaged. See `c4forge verify`.")

    def examples(self, reason: str) -> list[Capture]:
        places = [Place(*place) for _, *place in self.statistics["examples"].get(reason, [])]
        return [self.capture(place, most_winners=1) for place in places]


def make_report(corpora: Sequence[PathLike]) -> str:
    opened = [_Corpus(corpus) for corpus in corpora]
    body = [tag("h1", "What the rules did: ", " and ".join(corpus.name for corpus in opened))]
    for title, render in _SECTIONS.items():
        names = [tag("p", corpus.name, class_="name") if len(opened) > 1 else "" for corpus in opened]
        if any(shown := [render(corpus) for corpus in opened]):
            columns = [tag("div", *column) for column in zip(names, shown, strict=True)]
            body += [tag("h2", title), tag("div", *columns, class_="columns")]
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><title>c4forge report</title>'
        f"<style>{(ASSETS / 'report.css').read_text('utf-8')}</style>"
    )
    page = tag("body", *body, class_="pair" if len(opened) > 1 else "")
    return f'<!doctype html>\n<html lang="en"><head>{head}</head>{page}</html>\n'


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.2f}" if size < 10**8 else f"{size / 1e6:,.0f}"


def _funnel(corpus: _Corpus) -> Html:
    manifest, total = corpus.manifest, max(corpus.manifest.pages_in, 1)
    sizes, left = manifest.counts["bytes_as_read"], manifest.pages_in
    written = manifest.counts.get("text_bytes", {}).get("written", 0)
    rows: list[list[object]] = [[tag("b", "Pages in"), bar(1), f"{left:,}", _megabytes(sum(sizes.values()))]]
    for reason, pages in (drop for step in manifest.steps for drop in step.dropped.items() if drop[1]):
        left -= pages
        shown = bar(pages / total, left / total, "dropped")
        rows.append([label_of(reason), shown, f"{pages:,}", _megabytes(sizes[reason])])
    rows.append(["lines and repeats cut from kept pages", "", "", _megabytes(sizes["kept"] - written)])
    rows.append([tag("b", "Pages out"), bar(left / total, kind="kept"), f"{left:,}", _megabytes(written)])
    return table(["", "", "Pages", "MB"], rows)


def _quote(capture: Capture, text: Html | str, note: str = "") -> Html:
    source = capture.page.url or f"{capture.page.input}, record {capture.page.record:,}"
    return tag("blockquote", text if capture.page.url else _GONE, tag("cite", source[:200], note))


def _page_example(capture: Capture) -> Html:
    kept = " ".join(line.text for line in capture.lines if line.verdict == "kept")
    if capture.replaced_by and capture.fate == "near_duplicate":
        return _quote(capture, excerpt(kept), f" (like {capture.replaced_by.url!s:.200})")
    if capture.replaced_by:
        newer = capture.replaced_by
        return _quote(
            capture, join(f"Captured {capture.page.date}. Kept instead: ", tag("mark", newer.date or ""))
        )
    if capture.fate in ("placeholder", "code"):
        line = next((line for line in capture.lines if line.verdict == capture.fate), None)
        return _quote(capture, excerpt(line.text, line.phrase) if line else "")
    if capture.fate == "bad_word":
        word = re.escape(capture.detail)
        found = re.search(rf"(?<!\w){word}(?!\w)", kept, re.IGNORECASE) or re.search(
            word, kept, re.IGNORECASE
        )
        return _quote(capture, excerpt(kept, capture.detail, found.start() if found else -1))
    if capture.fate == "too_short_after_dedup" and capture.repeats:
        repeat = capture.repeats[0]
        return _quote(
            capture, tag("mark", excerpt(repeat.text or "")), f" (kept by {repeat.kept_by.url!s:.200})"
        )
    text = kept or " | ".join(line.text for line in capture.lines[:40])
    about = "likeliest language: " if capture.fate.startswith("not_english") else ""
    return _quote(capture, excerpt(text), f" ({about}{capture.detail})" if capture.detail else "")


def _page_rules(corpus: _Corpus) -> Html:
    parts = []
    for reason, pages in (drop for step in corpus.manifest.steps for drop in step.dropped.items() if drop[1]):
        parts += [
            tag("h3", f"{label_of(reason)}: {pages:,}"),
            *map(_page_example, corpus.examples(reason)),
        ]
    return join(*parts)


def _line_rules(corpus: _Corpus) -> Html:
    parts, recipe = [], corpus.recipe
    built_in = ["long_word", "no_end_mark", "too_few_words", "script", "policy"] * recipe.clean_lines
    for name in (*built_in, *map(reason_of, recipe.line_rules)):
        parts.append(tag("h3", f"{line_label(name)}: {corpus.manifest.counts['lines'][name]:,}"))
        for capture in corpus.examples(f"line/{name}"):
            line = max(
                (line for line in capture.lines if line.verdict == name),
                key=lambda x: len(x.text),
                default=None,
            )
            shown = line and (
                excerpt(line.text, line.phrase) if line.phrase else tag("mark", excerpt(line.text))
            )
            parts.append(_quote(capture, shown or ""))
    return join(*parts)


def _repeats(corpus: _Corpus) -> Html:
    def text(place: Place, position: int) -> Html | str:
        if not (record := corpus.record(place)):
            return _GONE
        cleaned = Texts.of([corpus.judge(place, record).cleaned])
        return excerpt(masked(runs_at(cleaned, np.array([position]), corpus.recipe), corpus.recipe)[0])

    found = corpus.statistics["repeats"]
    return table(
        ["Text", "Times"], ([text(Place(file, page), at), f"{count:,}"] for count, file, page, at in found)
    )


def _ranking(name: str, counts: Mapping[str, float], unit: str = "Pages", ordered: bool = False) -> Html:
    rows = list(counts.items()) if ordered else sorted(counts.items(), key=lambda pair: -pair[1])[:SHOWN_ROWS]
    most = max(counts.values(), default=1) or 1
    return table([name, "", unit], ([label[:100], bar(count / most), f"{count:,}"] for label, count in rows))


def _bad_words(corpus: _Corpus) -> Html:
    if not (words := corpus.recipe.bad_word_list()):
        return join()
    counts: Counter[str] = Counter()
    for number, pages in corpus.statistics["bad_words"].items():
        counts[words[int(number)]] += pages
    return join(
        tag(
            "p",
            "This list also removes harmless pages: on health, law and birds, on minorities, and "
            "in some dialects. A page counts under the first listed word in it. To edit the list, run ",
            tag("code", "c4forge recipes --bad-words > words.txt"),
            " and build with ",
            tag("code", "--set bad_words=words.txt"),
            ".",
        ),
        _ranking("Word", counts),
    )


def _languages(corpus: _Corpus) -> Html:
    counts = corpus.manifest.counts.get("languages_dropped", {})
    unsure = "en" if corpus.recipe.languages else "en, but not sure enough"
    return _ranking("Language", {unsure if name == "en" else name: n for name, n in counts.items()})


def _counted(group: str, name: str, unit: str = "Pages") -> Callable[[_Corpus], Html]:
    """A section for a group of counts that only some recipes have."""

    def render(corpus: _Corpus) -> Html:
        counts = sorted(corpus.manifest.counts.get(group, {}).items(), key=lambda pair: -pair[1])
        return _ranking(name, {key[-100:]: count for key, count in counts}, unit, True) if counts else join()

    return render


def _lengths(corpus: _Corpus) -> Html:
    counts = sorted((int(size), pages) for size, pages in corpus.statistics["lengths"].items())
    return _ranking(
        "Bytes", {f"{size:,} to {2 * size - 1:,}": pages for size, pages in counts}, "Documents", True
    )


def _domains(corpus: _Corpus) -> Html:
    note = f"From each shard's {statistics.COUNTED} commonest, so a count may be too low."
    tables = []
    for kind in ("kept", "dropped"):
        pages_by_host = Counter[str]()
        for host, pages in corpus.statistics[f"domains_{kind}"].items():
            # The first release counted a login as part of the host.
            pages_by_host[without_login(host)] += pages
        tables.append(_ranking(kind.title(), pages_by_host))
    return join(
        tag("div", *(tag("div", one) for one in tables), class_="columns"), tag("p", note, class_="note")
    )


def _times(corpus: _Corpus) -> Html:
    seconds = corpus.folder.read_json(TIMING_FILE) or {}
    return _ranking(
        "Stage, summed over workers", {stage: round(s, 1) for stage, s in seconds.items()}, "Seconds", True
    )


def _damage(corpus: _Corpus) -> Html:
    lines = [line for file in corpus.manifest.damaged_inputs for line in file.describe_damage()]
    return tag("ul", *(tag("li", line) for line in lines[:200])) if lines else tag("p", "None.")


def _recipe(corpus: _Corpus) -> Html:
    usual = Recipe().as_dict()
    changed = [
        f"{name} = {value!r:.200}" for name, value in corpus.recipe.as_dict().items() if value != usual[name]
    ]
    return tag("ul", *(tag("li", tag("code", line)) for line in changed)) if changed else tag("p", "None.")


_SECTIONS: dict[str, Callable[[_Corpus], Html]] = {
    "The funnel": _funnel,
    "Pages dropped by each rule": _page_rules,
    "Lines dropped by each rule": _line_rules,
    "Bad words": _bad_words,
    "The most repeated text": _repeats,
    "Languages dropped": _languages,
    "Languages kept": _counted("languages_kept", "Language"),
    "Gopher's rules": _counted("gopher", "The first rule that the page broke"),
    "Text shared with evaluation files": _counted("contamination", "File"),
    "Masked addresses": _counted("masked", "Kind", "Addresses"),
    "Lengths of the documents": _lengths,
    "Domains": _domains,
    "Time by stage": _times,
    "Damaged inputs": _damage,
    "Settings that differ from the recipe c4": _recipe,
}
