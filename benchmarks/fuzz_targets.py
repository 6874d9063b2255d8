"""What `fuzz.py` feeds. A target turns any bytes into an input, and may raise nothing but a `UsageError`."""

import contextlib
import dataclasses
import functools
import gzip
import io
import json
import zipfile
from collections.abc import Callable, Sequence
from compression import zstd
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomli_w

from c4forge.pipelines import Page, Recipe, UsageError, load_recipe
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.inputs.lists import read_list
from c4forge.pipelines.inputs.reader import read_records, reread_record
from c4forge.pipelines.inputs.records import ReadLog
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.recipes.printing import as_toml
from c4forge.pipelines.recipes.typed_values import parse_settings
from c4forge.pipelines.steps.core import Batch, CorpusStep, Duplicates, Step
from c4forge.pipelines.steps.core.keys import DUPLICATE
from c4forge.pipelines.steps.core.page_log import PageLog
from c4forge.pipelines.steps.core.run import PlacedStep, run_steps
from c4forge.pipelines.steps.decontaminate import Decontaminate
from c4forge.pipelines.steps.decontaminate.index import IndexSettings, open_index
from c4forge.pipelines.steps.domains.lists import load_domains
from c4forge.pipelines.steps.registry import REGISTRY
from c4forge.pipelines.steps.strip_lines import StripLines
from c4forge.pipelines.steps.urls.lists import check_url_list, divide, read_urls
from c4forge.pipelines.text.rows import make_rows
from c4forge.pipelines.text.sentences import count_sentences, split_sentences
from c4forge.pipelines.text.texts import Texts
from c4forge.pipelines.text.utf8 import repair_utf8

PROSE = (
    "The river runs through the town. People walk along it with their children. Some of them read on the "
    "bank. Others have come to buy bread at the market. In winter the water is high and the path is closed."
)
# Kernels give a fuzzer no coverage to follow, so texts are made of what their branches look for.
TEXT = [
    *" \n\r\t\0.?!\"'()[]{}@:-_,#*/%+aAzZ019",
    *"\x1c\x85\xa0\u2028\u3000\ufeff\u0301\u200dİıẞßΣȺǅ…•“”’«é中あ한яع٣😀\U0010ffff",
    *("...", ". ", "--", "\n\n", "Mr.", "U.S.", "e.g.", "J. ", "3.14", "the ", " and ", "NASA", "n't", "sex"),
    *("[1]", "[edit]", "[citation needed]", "lorem ipsum", "JavaScript", "terms of use", "WARC", "http://"),
    *("a@b.cc", "@example.org", "www.", "8.8.8.8", "255.", "::", "2a00:1450::1", "::ffff:", "version "),
    *(PROSE, f"{PROSE}\n", PROSE[:33]),
]
SYNTAX = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"'\\[]{}<>,:=.#/-0\xff\xc3"),
    *(b"\r\n\r\n", b"WARC/1.0\r\n", b"Content-Length: ", b"9" * 18, b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"),
    *(b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\\ud800", b"\\u0000", b"null", b"NaN", b"1e999", b"PAR1"),
    *(b"[" * 2000, b'{"a":' * 2000, b"9" * 5000, b"<table><td colspan=999>", b"charset=utf-16", "²".encode()),
]
VALUES = [
    *("0", "1", "-1", "2", "100", "1_000_000_000", "0.5", "nan", "inf", "true", "False", "2019-04-18", "{}"),
    *('"en"', "en", '"lines"', '""', "", "[]", '["a", "İ"]', "[1]", "[[]]", '["de", "he"]', "a,b", '"m:f"'),
    *('"~"', '"~no such user/a"', '"a\\u0000"', '["\\u0000"]', '"<your file>"', '"tfds-en"'),
    *('["split", "extractor"]', '[{step = "dedup", unit = 1}]', "{min_words = 3}", "0x" + "f" * 5000),
]
COUNTS = (1, 2, 3, 5, 33, 100)
SWITCHES = (
    *("require_date", "numbered_citations", "strip_after_citations", "strip_lines", "newest_capture"),
    *("clean_lines", "english_only", "gopher_quality", "gopher_repetition", "near_duplicates"),
    *("mask_emails", "mask_ips", "split"),
)
# None of these names a file or a module, so a recipe that is drawn from them reaches nothing outside.
SETTINGS = {
    **dict.fromkeys(("max_record_bytes", "max_page_chars"), (1, 300, 190_000, 190_000)),
    **dict.fromkeys(("long_line_chars", "max_word_chars", "min_words_per_line", "min_sentences"), COUNTS),
    **dict.fromkeys(("span_sentences", "shingle_words", "minhash_bands", "minhash_band_size"), COUNTS),
    **dict.fromkeys(("min_long_lines", "validation_one_in"), (1, 2)),
    **dict.fromkeys(
        ("header_prefixes", "citations", "end_marks", "bad_endings", "code_marks", "bad_words"),
        ((), (".",), (" ",), ("İ", "Σ"), ("a", "aa", "[1]"), ("😀", PROSE)),
    ),
    **dict.fromkeys(SWITCHES, (False, True)),
    "dedup": ("sentences", "lines", "none"),
}
BASES = ("c4", "tfds-en", "c4-plus", "tfds-en-noclean")
# Every key that a recipe takes, and one that it does not.
KEYS = [
    *("base", "steps", "unknown", *Recipe.settings(), *REGISTRY),
    *dict.fromkeys(setting for entry in REGISTRY.values() for setting in entry.load().settings()),
    *(f"{name}.{setting}" for name, entry in REGISTRY.items() for setting in entry.load().settings()),
]


class Draw:
    """Spends a fuzzer's bytes on choices. When none are left, each choice is its first."""

    def __init__(self, data: bytes, folder: Path) -> None:
        self.data = io.BytesIO(data)
        self.folder = folder

    def below(self, limit: int) -> int:
        return int.from_bytes(self.data.read(2 if limit > 256 else 1)) % limit

    def one_of[Item](self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def some[Item](self, make: Callable[[], Item], most: int) -> list[Item]:
        return [make() for _ in range(self.below(most + 1))]

    def raw(self) -> bytes:
        return self.data.read(self.below(9))

    def text(self) -> bytes:
        def piece() -> bytes:
            repeats = self.one_of((*[1] * 20, 2, 3, 31, 32, 33, 64, 300, 0))
            return self.one_of(TEXT).encode() * repeats or self.raw()

        return b"".join(self.some(piece, 30))

    def edited(self, data: bytes) -> bytes:
        """Return the data with a few pieces inserted or overwritten, or with its end cut off."""
        for _ in range(self.one_of((0, 0, 1, 1, 2, 5))):
            place = self.below(len(data) + 1)
            new = self.one_of(SYNTAX) if self.below(2) else self.raw()
            removed = self.one_of((len(new), len(new), 0, 1, 40, len(data)))
            data = data[:place] + new + data[place + removed :]
        return data

    def recipe(self) -> Recipe:
        names = self.some(lambda: self.one_of(list(SETTINGS)), 6)
        return load_recipe(self.one_of(BASES), **{name: self.one_of(SETTINGS[name]) for name in names})

    def step(self, name: str) -> Step:
        """Return a step with the settings that a named recipe gives it, and a few of them drawn anew."""
        recipe = load_recipe(self.one_of(BASES), steps=[name])
        settings = [setting for setting in recipe.steps[0].settings() if setting in SETTINGS]
        chosen = self.some(lambda: self.one_of(settings), 4) if settings else []
        changes = {setting: self.one_of(SETTINGS[setting]) for setting in chosen}
        if name in ("bad_words", "dedup") and self.below(2):
            changes[name] = self.one_of([value for value in SETTINGS[name] if value not in ((), "none")])
        return load_recipe(recipe, **changes).placed_steps[-1].step

    def file(self, name: str, content: bytes) -> Source:
        (self.folder / name).write_bytes(content)
        return Source(str(self.folder / name), name, len(content))


def _gzip(data: bytes) -> bytes:
    return gzip.compress(data, 1, mtime=0)


def _zip(data: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.json"), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


CODECS: dict[str, Callable[[bytes], bytes]] = {"": bytes, ".gz": _gzip, ".zst": zstd.compress}


def _packed(draw: Draw, make: Callable[[], bytes]) -> bytes:
    """Return records that are damaged before and after they are compressed, one by one or as a whole."""
    parts = [draw.edited(make()) for _ in range(1 + draw.below(3))]
    compress = draw.one_of(list(CODECS.values()))
    return draw.edited(b"".join(map(compress, parts if draw.below(2) else [b"".join(parts)])))


def _record(draw: Draw, kind: str, body: bytes) -> bytes:
    date = draw.one_of(("2019-04-18T10:00:00Z", "", "0001-01-01T00:00:00+23:59", "9999-12-31"))
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: http://example.org/{draw.below(4)}\r\n"
    return f"{head}WARC-Date: {date}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body + b"\r\n\r\n"


def wet(draw: Draw) -> bytes:
    return _packed(draw, lambda: _record(draw, "conversion", PROSE.encode() * draw.below(2) + draw.text()))


def warc(draw: Draw) -> bytes:
    def response() -> bytes:
        html = draw.edited(b"<html><meta charset=utf-8><p>%b%b</p></html>" % (PROSE.encode(), draw.text()))
        coding, body = draw.one_of(
            [
                (b"Server: none", html),
                (b"Content-Encoding: gzip", _gzip(html)),
                (b"Content-Encoding: zstd", zstd.compress(html)),
                (b"Content-Encoding: br, deflate", html[1:]),
                (b"Transfer-Encoding: chunked", b"%x\r\n%b\r\n0\r\n\r\n" % (len(html), html)),
            ]
        )
        head = draw.edited(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n%b\r\n\r\n" % coding
        )
        return _record(draw, "response", head + draw.edited(body))

    return _packed(draw, response)


def json_lines(draw: Draw) -> bytes:
    def line() -> bytes:
        values = (
            "http://example.org/",
            None,
            1555581600,
            1e300,
            True,
            [],
            {"url": [1]},
            '{"id": 1}',
            "\ud800",
        )
        row = {name: draw.one_of(values) for name in ("url", "date", "id", "meta")}
        return json.dumps({"text": draw.text().decode(errors="surrogateescape"), **row}).encode() + b"\n"

    return _packed(draw, line)


def parquet(draw: Draw) -> bytes:
    columns = [
        pa.array(["http://example.org/", None]),
        pa.array([b"\xff", b"a"]).view(pa.string()).dictionary_encode(),
        pa.array([{"url": "a", "date": 1.5}, None]),
        pa.array([[("url", "a")], None], pa.map_(pa.string(), pa.string())),
        pa.array([[([1], 2)], None], pa.map_(pa.list_(pa.int64()), pa.int64())),
        pa.array([[1], []]),
        pa.array([1, 2**31 - 1], pa.date32()),
        *(pa.array([1, 2**62], kind) for kind in (pa.timestamp("ms", "UTC"), pa.duration("s"), pa.int64())),
    ]
    texts = pa.array([PROSE.encode(), draw.text()])
    table = {"text": draw.one_of((texts, texts.view(pa.string()), texts.dictionary_encode()))}
    table |= {name: draw.one_of(columns) for name in ("url", "timestamp", "meta") if draw.below(2)}
    options = {"compression": draw.one_of(("none", "gzip", "zstd")), "store_schema": bool(draw.below(2))}
    pq.write_table(pa.table(table), file := io.BytesIO(), row_group_size=1 + draw.below(2), **options)
    return draw.edited(file.getvalue())


def read(make: Callable[[Draw], bytes], draw: Draw) -> None:
    """Read a file into text, and read the last record of each batch again as `explain` does."""
    recipe = load_recipe(steps=[], max_record_bytes=draw.one_of((2**25, 2**25, 300)))
    source = draw.file("input", make(draw))
    log = ReadLog()
    count = 0
    for records in read_records(source, recipe.options, log):
        count += records.size
        pages = run_steps(recipe.placed_steps, recipe.batch_of_records(records, 0, PageLog()).usable_pages)
        # Kernels rely on valid UTF-8.
        pages.text.to_arrow().validate(full=True)
        reread_record(source.location, int(records.offsets[-1]), int(records.skips[-1]), recipe.options)
    assert count == log.text_records


def build(draw: Draw) -> None:
    recipe = draw.recipe()
    makers = [draw.one_of((wet, wet, json_lines, parquet)) for _ in range(2)]
    sources = [draw.file(f"input-{number}", make(draw)) for number, make in enumerate(makers)]
    manifest = trial_build(sources, recipe).manifest
    assert manifest.pages_in == sum(file.records for file in manifest.inputs)
    assert manifest.pages_out == manifest.rows("train") + manifest.rows("validation")


def _assignments(draw: Draw) -> list[bytes]:
    def assignment() -> bytes:
        if draw.below(2):
            name = draw.one_of(list(SETTINGS))
            return tomli_w.dumps({name: draw.one_of(SETTINGS[name])}).encode()
        return f"{draw.one_of(KEYS)} = ".encode() + draw.edited(draw.one_of(VALUES).encode())

    return [assignment() for _ in range(1 + draw.below(2))]


def _check_printed(recipe: Recipe, draw: Draw) -> None:
    try:
        load_recipe(draw.file("printed.toml", as_toml(recipe).encode()).location)
    except UsageError as error:
        raise AssertionError("A recipe is refused in the form in which it is printed.") from error


def recipe_file(draw: Draw) -> None:
    content = draw.edited(b"\n".join(_assignments(draw)))
    _check_printed(load_recipe(draw.file("recipe.toml", content).location), draw)


def recipe_settings(draw: Draw) -> None:
    settings = [setting.decode(errors="surrogateescape") for setting in _assignments(draw)]
    _check_printed(load_recipe(**parse_settings(settings)), draw)


def _list_file(draw: Draw, name: str, content: bytes) -> Source:
    ending = draw.one_of(list(CODECS))
    return draw.file(name + ending, draw.edited(CODECS[ending](draw.edited(content))))


def path_list(draw: Draw) -> None:
    read_list(_list_file(draw, "wet.paths", b"crawl-data/a/0.warc.wet.gz\nb/1.gz\n").location)


def domain_list(draw: Draw) -> None:
    forms = (
        "example.org\n*.bücher.de # a\n0.0.0.0 a.org\n",
        '["a.org"]',
        '{"a.org": true, "b.org": ["www"]}',
    )
    source = draw.file("domains", draw.edited(draw.one_of(forms).encode()))
    url = draw.edited(b"http://me@www.b.org:80/a").decode(errors="replace")
    load_domains(source.location).covers(url, url)


def url_list(draw: Draw) -> None:
    source = _list_file(draw, "urls", b"http://example.org/a\nhttps://example.org/b?c\n")
    check_url_list(source)
    for piece in divide(source):
        list(read_urls(piece))


def evaluation_file(draw: Draw) -> None:
    as_json = json.dumps({"question": [PROSE], "answer": "do n't -LRB- &apos; &#0;"}).encode()
    forms = {
        "set.txt": draw.text,
        "set.csv": lambda: b'a,b\n"%b",c\n' % PROSE.encode(),
        "set.jsonl": lambda: as_json,
        "set.zip": lambda: _zip(as_json),
        "set.parquet": lambda: parquet(draw),
    }
    name = draw.one_of(list(forms))
    files = (_list_file(draw, name, forms[name]()).location,)
    words = draw.one_of(COUNTS)
    open_index(IndexSettings(files, (), min(words, 8), words))


class PageResult(NamedTuple):
    """All that a step made of one page."""

    # None if the page was dropped.
    text: str | None
    # The labels of its drop and of its counts, each with its amount.
    log: list[object]
    hashes: list[list[int]]


def _draw_texts(draw: Draw) -> list[bytes]:
    """Return a few texts, made valid as reading does. Repairing them together must equal doing so alone."""
    bodies = [draw.text() for _ in range(1 + draw.below(3))]
    repaired = _repaired(bodies)
    assert repaired == [_repaired([body])[0] for body in bodies]
    return repaired


def _repaired(bodies: list[bytes]) -> list[bytes]:
    repaired = repair_utf8(Texts.of_bytes(bodies), skipped=np.zeros(len(bodies), np.bool_))
    return [text.encode() for text in _strict(repaired.texts)]


def _strict(texts: Texts) -> list[str]:
    """Decode the texts, and raise if one is not UTF-8."""
    return [str(view, "utf-8") for view in texts.views()]


def _some_duplicates(step: CorpusStep, pages: Batch) -> Duplicates:
    """Take a quarter of the keys for duplicates, chosen by their hashes and so not by the other pages."""
    keys = step.keys(pages)
    is_chosen = keys.hashes[:, 0] % 4 == 0
    rows = keys.rows[is_chosen]
    positions = np.broadcast_to(keys.positions, is_chosen.shape)[is_chosen]
    return Duplicates(rows, make_rows(DUPLICATE, len(rows), page=rows, position=positions))


def _apply(step: Step, bodies: list[bytes]) -> list[PageResult]:
    blank_pages = Recipe().batch_of_pages([Page("", "")] * len(bodies))
    pages = dataclasses.replace(blank_pages, text=Texts.of_bytes(bodies))
    kept = run_steps([PlacedStep(1, step)], pages, _some_duplicates)
    texts = dict(zip(kept.rows.tolist(), _strict(kept.text), strict=True))

    results = [PageResult(texts.get(page), [], []) for page in range(len(bodies))]
    labels = pages.log.labels
    for page, label in pages.log.drops.rows()[["page", "label"]].tolist():
        results[page].log.append(labels[label])
    for page, label, amount in pages.log.counts.rows().tolist():
        results[page].log.append((labels[label], amount))
    if isinstance(step, CorpusStep):
        keys = step.keys(pages)
        for page, key_hash in zip(keys.rows.tolist(), keys.hashes.tolist(), strict=True):
            results[page].hashes.append(key_hash)
    return results


def check_step(step: Step, draw: Draw) -> None:
    """Check that a step gives each page the same result in a batch as alone.

    A kernel that reads past a text's end meets the end of the buffer if the text is alone, and else the
    next text, which changes its result.
    """
    bodies = _draw_texts(draw)
    # A recipe need not begin with strip_lines, but most do, and other steps get further on stripped text.
    if draw.below(2):
        bodies = [(result.text or "").encode() for result in _apply(StripLines(), bodies)]
    assert _apply(step, bodies) == [_apply(step, [body])[0] for body in bodies]


def check_named_step(name: str, draw: Draw) -> None:
    check_step(draw.step(name), draw)


def decontaminate(draw: Draw) -> None:
    files = (draw.file("set.txt", PROSE.encode()).location,)
    check_step(Decontaminate(files=files, contamination_words=draw.one_of((1, 2, 13))), draw)


def _split(bodies: list[bytes]) -> list[list[str]]:
    texts = Texts.of_bytes(bodies)
    split = split_sentences(texts)
    assert (count_sentences(texts, 10**9) == np.diff(split.offsets)).all()
    found = _strict(split.sentences)
    return [found[split.offsets[text] : split.offsets[text + 1]] for text in range(len(bodies))]


def sentences(draw: Draw) -> None:
    bodies = _draw_texts(draw)
    assert _split(bodies) == [_split([body])[0] for body in bodies]


FUZZED_STEPS = (
    *("strip_lines", "clean_lines", "english_only", "bad_words", "gopher_quality", "gopher_repetition"),
    *("near_duplicates", "dedup", "mask_emails", "mask_ips"),
)
TARGETS: dict[str, Callable[[Draw], None]] = {
    **{make.__name__: functools.partial(read, make) for make in (wet, warc, json_lines, parquet)},
    **{target.__name__: target for target in (recipe_file, recipe_settings)},
    **{target.__name__: target for target in (path_list, domain_list, url_list, evaluation_file)},
    **{name: functools.partial(check_named_step, name) for name in FUZZED_STEPS},
    **{target.__name__: target for target in (decontaminate, sentences, build)},
}


def feed(target: str, data: bytes, folder: Path) -> bool:
    """Run a target on some bytes, and say whether it accepted the input that they stand for."""
    with contextlib.suppress(UsageError):
        TARGETS[target](Draw(data, folder))
        return True
    return False
