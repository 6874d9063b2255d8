"""What `fuzz.py` feeds. A target turns any bytes into an input, and may raise nothing but a `UsageError`."""

import contextlib
import functools
import gzip
import io
import itertools
import json
import zipfile
from collections.abc import Callable, Sequence
from compression import zstd
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomli_w

from c4forge.pipelines import UsageError, load_recipe
from c4forge.pipelines.crawl.lists import read_list
from c4forge.pipelines.crawl.pages import read_pages, reread_page
from c4forge.pipelines.crawl.records import ReadLog, pack
from c4forge.pipelines.crawl.source import Source
from c4forge.pipelines.dedup.minhash import band_hashes
from c4forge.pipelines.dedup.repeats import cut_runs, hash_runs
from c4forge.pipelines.named.domain_lists import load_domains
from c4forge.pipelines.named.url_lists import check_url_list, divide, read_urls
from c4forge.pipelines.recipe import FIELDS, Recipe
from c4forge.pipelines.recipe_files import as_toml, parse_settings
from c4forge.pipelines.rules.bad_words import find_bad_words
from c4forge.pipelines.rules.cleaning import clean
from c4forge.pipelines.rules.contamination import find_contamination, load_runs
from c4forge.pipelines.rules.gopher import judge_gopher
from c4forge.pipelines.rules.language import judge_english
from c4forge.pipelines.rules.masking import mask_addresses
from c4forge.pipelines.rules.sentences import count_sentences, split_sentences
from c4forge.pipelines.rules.tidy import tidy_pages
from c4forge.pipelines.stages.rehearsal import rehearse
from c4forge.pipelines.text.texts import Texts

Item = TypeVar("Item")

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
    *(
        '"~"',
        '"~no such user/a"',
        '"a\\u0000"',
        '["\\u0000"]',
        '"<your file>"',
        '"tfds-en"',
        "0x" + "f" * 5000,
    ),
]
COUNTS = (1, 2, 3, 5, 33, 100)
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
    **{name: (False, True) for name, field in FIELDS.items() if field.type is bool},
    "dedup": ("sentences", "lines", "none"),
}


class Draw:
    """Spends a fuzzer's bytes on choices. When none are left, each choice is its first."""

    def __init__(self, data: bytes, folder: Path) -> None:
        self.data, self.folder = io.BytesIO(data), folder

    def below(self, limit: int) -> int:
        return int.from_bytes(self.data.read(1 + (limit > 256))) % limit

    def one_of(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def some(self, make: Callable[[], Item], most: int) -> list[Item]:
        return [make() for _ in range(self.below(most + 1))]

    def raw(self) -> bytes:
        return self.data.read(self.below(9))

    def text(self) -> bytes:
        def piece() -> bytes:
            repeats = self.one_of((*[1] * 20, 2, 3, 31, 32, 33, 64, 300, 0))
            return self.one_of(TEXT).encode() * repeats or self.raw()

        return b"".join(self.some(piece, 30))

    def edited(self, data: bytes) -> bytes:
        for _ in range(self.one_of((0, 0, 1, 1, 2, 5))):
            at, new = self.below(len(data) + 1), self.one_of(SYNTAX) if self.below(2) else self.raw()
            data = data[:at] + new + data[at + self.one_of((len(new), len(new), 0, 1, 40, len(data))) :]
        return data

    def recipe(self) -> Recipe:
        names = self.some(lambda: self.one_of(list(SETTINGS)), 6)
        base = self.one_of(("c4", "tfds-en", "c4-plus", "tfds-en-noclean"))
        return load_recipe(base, **{name: self.one_of(SETTINGS[name]) for name in names})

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
    """Records, damaged before and after they are compressed, one by one or as a whole."""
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
    recipe = load_recipe(max_record_bytes=draw.one_of((2**25, 2**25, 300)))
    source, log, count = draw.file("input", make(draw)), ReadLog(), 0
    for pages in read_pages(source, recipe, log):
        count += len(pages.fates)
        # Kernels rely on this.
        pages.texts.to_arrow().validate(full=True)
        reread_page(source.location, int(pages.records.offsets[-1]), int(pages.records.skips[-1]), recipe)
    assert count == log.text_records


def build(draw: Draw) -> None:
    recipe, makers = draw.recipe(), [draw.one_of((wet, wet, json_lines, parquet)) for _ in range(2)]
    manifest = rehearse(
        [draw.file(f"input-{i}", make(draw)) for i, make in enumerate(makers)], recipe
    ).manifest
    assert manifest.pages_in == sum(file.records for file in manifest.inputs)
    assert manifest.pages_out == manifest.rows("train") + manifest.rows("validation")


def _assignments(draw: Draw) -> list[bytes]:
    def assignment() -> bytes:
        if draw.below(2):
            name = draw.one_of(list(SETTINGS))
            return tomli_w.dumps({name: draw.one_of(SETTINGS[name])}).encode()
        name, value = draw.one_of([*FIELDS, "base", "pins"]), draw.one_of(VALUES)
        return f"{name} = ".encode() + draw.edited(value.encode())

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
    load_domains.__wrapped__(source.location, Recipe().pins)(url, url)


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
    load_runs((_list_file(draw, name, forms[name]()).location,), draw.one_of(COUNTS))


# Each gives one result for each text.
def _tidy(texts: Texts, recipe: Recipe) -> list[Any]:
    tidied, fates, _ = tidy_pages(texts, recipe)
    return list(zip(_strict(tidied), fates.tolist(), strict=True))


def _clean(texts: Texts, recipe: Recipe) -> list[Any]:
    cleaned, fates, lines = clean(texts, recipe)
    words = find_bad_words(texts, recipe, None) >= 0
    return list(zip(_strict(cleaned), fates.tolist(), lines.tolist(), words.tolist(), strict=True))


def _sentences(texts: Texts, _recipe: Recipe) -> list[Any]:
    sentences, firsts = split_sentences(texts)
    assert (count_sentences(texts, 10**9) == np.diff(firsts)).all()
    found = _strict(sentences)
    return [found[first:last] for first, last in itertools.pairwise(firsts)]


def _language(texts: Texts, _recipe: Recipe) -> list[Any]:
    return np.column_stack(judge_english(texts, Recipe())).tolist()


def _dedup(texts: Texts, recipe: Recipe) -> list[Any]:
    hashes, pages, positions = hash_runs(texts, recipe)
    is_cut = hashes[:, 0] % 4 == 0
    rest, left, lost = cut_runs(texts, pages[is_cut], positions[is_cut], recipe)
    return list(zip(_strict(rest), left.tolist(), lost.tolist(), strict=True))


def _gopher(texts: Texts, _recipe: Recipe) -> list[Any]:
    return np.column_stack([judge_gopher(texts, True, False), judge_gopher(texts, False, True)]).tolist()


def _masking(texts: Texts, _recipe: Recipe) -> list[Any]:
    masked, counts = mask_addresses(texts, True, True)
    return list(zip(_strict(masked), counts.tolist(), strict=True))


def _minhash(texts: Texts, recipe: Recipe) -> list[Any]:
    hashes, owners, _ = band_hashes(
        texts, recipe.shingle_words, recipe.minhash_bands, recipe.minhash_band_size
    )
    return [hashes[owners == text].tolist() for text in range(texts.size)]


def _strict(texts: Texts) -> list[str]:
    return [str(view, "utf-8") for view in texts.views()]


def run_kernels(judge: Callable[[Texts, Recipe], list[Any]], draw: Draw) -> None:
    """A read past a text's end meets the end of the buffer if it is alone, and else changes its result."""
    recipe, bodies = draw.recipe(), [draw.text() for _ in range(1 + draw.below(3))]
    if judge is not _tidy:
        bodies = list(map(bytes, tidy_pages(pack(bodies), Recipe())[0].views()))
    assert judge(pack(bodies), recipe) == [judge(pack([body]), recipe)[0] for body in bodies]


def contamination(draw: Draw) -> None:
    runs = load_runs((draw.file("set.txt", PROSE.encode()).location,), draw.one_of((1, 2, 13)))
    run_kernels(lambda texts, _: find_contamination(texts, runs).tolist(), draw)


TARGETS: dict[str, Callable[[Draw], None]] = {
    **{make.__name__: functools.partial(read, make) for make in (wet, warc, json_lines, parquet)},
    **{
        target.__name__: target
        for target in (recipe_file, recipe_settings, path_list, domain_list, url_list, evaluation_file)
    },
    **{
        judge.__name__[1:]: functools.partial(run_kernels, judge)
        for judge in (_tidy, _clean, _sentences, _language, _dedup, _gopher, _masking, _minhash)
    },
    "contamination": contamination,
    "build": build,
}


def feed(target: str, data: bytes, folder: Path) -> bool:
    """Whether the input was accepted."""
    with contextlib.suppress(UsageError):
        TARGETS[target](Draw(data, folder))
        return True
    return False
