"""Fuzz targets for the lists and the evaluation files that users name."""

import io
import json
import zipfile

from fuzz_draw import CODECS, COUNTS, PROSE, Draw
from fuzz_inputs import parquet

from c4forge.pipelines.inputs.lists import read_list
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.decontaminate.index import IndexSettings, open_index
from c4forge.pipelines.steps.domains.lists import load_domains
from c4forge.pipelines.steps.urls.lists import check_url_list, divide, read_urls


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


def _zip(data: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.json"), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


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
