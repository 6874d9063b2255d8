"""What became of an input page: from the corpus's index and, where it is still there, from the input."""

import dataclasses
import functools
import re
import urllib.parse

import numpy as np

from ..corpus.index import Index, Place
from ..corpus.manifest import Manifest
from ..corpus.shards import count_validation_shards, shard_path
from ..crawl.inputs import Inputs, PathLike, look_up
from ..crawl.pages import Record, reread_page
from ..dedup.repeats import cut_runs, runs_at
from ..errors import BuildError, MissingExtraError
from ..fates import Fate
from ..languages import LANGUAGES
from ..reasons import OF_RESPONSES, reasons_of, steps_of
from ..recipe import Recipe
from ..rules.filters import describe, filter_pages, mask
from ..rules.urls import is_validation, normalize_urls, without_login
from ..storage import absolute, folder_at
from ..text.texts import Texts
from .verdicts import Judgement, Line, judge_lines, masked

# Each costs a read of an input, and a URL or a page may have any number.
MAX_CAPTURES, MAX_WINNERS = 10, 30


@dataclasses.dataclass
class Page:
    """`record` counts the input's text records from 1. URL and date are None if the input is gone."""

    input: str
    record: int
    url: str | None
    date: str | None


@dataclasses.dataclass
class Repeat:
    text: str | None
    kept_by: Page


@dataclasses.dataclass
class Capture:
    page: Page
    fate: str
    shard: str | None = None
    replaced_by: Page | None = None
    # The bad word, the language, the rule of Gopher's or the evaluation files.
    detail: str = ""
    masked_addresses: int = 0
    lines: list[Line] = dataclasses.field(default_factory=list)
    repeats: list[Repeat] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Explanation:
    compared_as: str
    # Of all captures. `captures` has the one that counted first, and then the first few others.
    fates: dict[str, int]
    captures: list[Capture]


class Explainer:
    def __init__(self, corpus: PathLike) -> None:
        self.folder = folder_at(corpus)
        self.manifest = Manifest.read(self.folder)
        self.recipe, self.index = Recipe().changed(self.manifest.recipe), Index(self.folder, self.manifest)
        self.reasons = reasons_of(self.recipe)
        self.record = functools.lru_cache(256)(self._read_record)
        self.size_of = functools.cache(lambda path: look_up(Inputs.of(path).list_files())[0].size)
        self.gone: set[int] = set()

    def explain(self, pasted: str) -> Explanation:
        forms = normalize_urls(_spellings(pasted), self.recipe)
        form, places = next(
            ((form, found) for form in forms if (found := self.index.find(form))), (forms[0], [])
        )
        fates = [entry.fate for entry in self.index.entries(places)]
        steps = steps_of(self.recipe)
        out_early = [*steps["read"], *steps.get("domains", []), Fate.OLDER_CAPTURE]
        order = sorted(range(len(places)), key=lambda i: (fates[i] in out_early, i))
        counts = {reason: fates.count(fate) for fate, reason in self.reasons.items() if fate in fates}
        return Explanation(form, counts, [self.capture(places[i], form) for i in order[:MAX_CAPTURES]])

    def capture(self, place: Place, compared_url: str = "", most_winners: int = MAX_WINNERS) -> Capture:
        fate, cuts, record = self.index.entry(place).fate, self.index.cuts(place), self.record(place)
        capture, detail = Capture(self.page(place), self.reasons[fate]), cuts.detail
        if fate == Fate.KEPT:
            capture.shard = self._shard(place, compared_url, "" if detail is None else LANGUAGES[detail])
        capture.replaced_by = self.page(cuts.winner) if cuts.winner else None
        texts: list[str | None] = [None] * len(cuts.repeats)
        if record and fate not in (Fate.OVERSIZE_RECORD, Fate.NO_DATE, Fate.OLDER_CAPTURE, *OF_RESPONSES):
            judged, positions = self.judge(place, record), np.array(list(cuts.repeats), np.int64)
            cleaned = Texts.of([judged.cleaned])
            capture.lines, texts = (
                judged.lines,
                [*masked(runs_at(cleaned, positions, self.recipe), self.recipe)],
            )
            # The text as the filters saw it, as dedup left it, and as it was written.
            rest = cut_runs(cleaned, np.zeros_like(positions), positions, self.recipe)[0]
            filtered, (written, addresses) = (
                cleaned if self.recipe.filter_before_dedup else rest,
                mask(rest, self.recipe),
            )
            capture.masked_addresses = int(addresses.sum()) if fate == Fate.KEPT else 0
            if detail is None and fate in (Fate.BAD_WORD, Fate.NOT_ENGLISH, Fate.NOT_ENGLISH_AFTER_DEDUP):
                detail = self._find_detail(written if fate == Fate.NOT_ENGLISH_AFTER_DEDUP else filtered)
        capture.detail = "" if detail is None else ", ".join(describe(fate, detail, self.recipe))
        named = list(dict.fromkeys(cuts.repeats.values()))[:most_winners]
        winners = [self.page(winner, read=winner in named) for winner in cuts.repeats.values()]
        capture.repeats = list(map(Repeat, texts, winners, strict=True))
        return capture

    def judge(self, place: Place, record: Record) -> Judgement:
        """A corpus may come from anyone, so what its own rules did is read from the index and never run."""
        judged = judge_lines(record.body, self.recipe)
        judged.drop_lines(self.index.cuts(place).own_lines, self.recipe)
        return judged

    def _find_detail(self, text: Texts) -> int:
        recipe = self.recipe.changed({"bad_word_share": 1, "decontaminate": []})
        return int(filter_pages(text, [""], np.zeros(1, np.int64), recipe)[0])

    def page(self, place: Place, read: bool = True) -> Page:
        record = self.record(place) if read else None
        url, date = (without_login(record.url), record.date) if record else (None, None)
        return Page(self.manifest.inputs[place.file].name, place.page + 1, url, date)

    def _shard(self, place: Place, compared_url: str, language: str) -> str:
        number, shards = self.index.shard_of(place.file), self.index.shards
        if not is_validation([compared_url], self.recipe)[0]:
            return shard_path("train", number, shards, language)
        held_out = count_validation_shards(shards)
        return shard_path("validation", ((number + 1) * held_out - 1) // shards, held_out, language)

    def _read_record(self, place: Place) -> Record | None:
        """None if the input is gone, has another size, or no longer has this page in this place."""
        _, offset, skip = self.index.entry(place)
        if place.file in self.gone:
            return None
        try:
            file = self.manifest.inputs[place.file]
            if self.size_of(file.path) not in (None, file.bytes):
                return None
            record = reread_page(absolute(file.path), offset, skip, self.recipe)
        except MissingExtraError:
            raise
        except BuildError, OSError:
            self.gone.add(place.file)
            return None
        is_same = record and place in self.index.find(normalize_urls([record.url], self.recipe)[0])
        return record if is_same else None


def _spellings(pasted: str) -> list[str]:
    """As typed, and then undoing what a browser or a message does to an address."""
    typed = " ".join(pasted.splitlines()).strip()
    bare = typed.strip("<>\"'")
    url = bare if "://" in bare else f"http://{bare}"
    forms = [typed, bare, url, url.partition("#")[0]]
    forms += [re.sub(r"^[^/]*//[^/?#]*", lambda host: host[0].lower(), form) for form in forms[2:]]
    forms += [urllib.parse.unquote(form) for form in forms[2:]]
    forms += [urllib.parse.quote(form, "%/:=&?~#+!$,;'@()*[]", errors="replace") for form in forms[2:]]
    return list(dict.fromkeys(forms))
