"""Fuzz targets for the readers of inputs, and for whole builds."""

import io
import json
from collections.abc import Callable
from compression import zstd

import pyarrow as pa
import pyarrow.parquet as pq
from fuzz_draw import CODECS, PROSE, Draw, gzipped

from c4forge.pipelines import load_recipe
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.inputs.reader import read_records, reread_record
from c4forge.pipelines.inputs.records import ReadLog
from c4forge.pipelines.steps.core.page_log import PageLog
from c4forge.pipelines.steps.core.run import run_steps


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
                (b"Content-Encoding: gzip", gzipped(html)),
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
