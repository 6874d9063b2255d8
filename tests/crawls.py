"""Makes archives for tests, and reads what a build wrote."""

import base64
import functools
import gzip
import hashlib
import json
import random
import re
import sys
import tomllib
from pathlib import Path

import pyarrow.parquet as pq
from warcio.archiveiterator import ArchiveIterator

from c4forge.pipelines.package import ASSETS

COMMAND = [sys.executable, "-m", "c4forge.pipelines"]
EXAMPLE = Path(__file__).parent.parent / "examples" / "my_recipe.toml"
CALL = "Click here to get our weekly letter about all of this."


def record(url, body, date="2019-04-18T10:00:00Z", kind="conversion", eol="\r\n", version="1.0", **changes):
    """One WARC record. A change of None removes that header."""
    body = body.encode() if isinstance(body, str) else body
    headers = {
        "WARC-Type": kind,
        "WARC-Target-URI": url,
        "WARC-Date": date,
        "WARC-Record-ID": f"<urn:test:{hashlib.md5(f'{url}{date}'.encode()).hexdigest()}>",
        "WARC-Block-Digest": f"sha1:{base64.b32encode(hashlib.sha1(body).digest()).decode()}",
        "Content-Length": len(body),
    } | {name.replace("_", "-"): value for name, value in changes.items()}
    lines = [f"WARC/{version}", *(f"{name}: {value}" for name, value in headers.items() if value is not None)]
    return (eol.join(lines) + 2 * eol).encode() + body + (2 * eol).encode()


def members(records):
    return [gzip.compress(one, 1, mtime=0) for one in records]


def write_wet(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(members(records)))
    return path


@functools.cache
def sample_pages():
    return tomllib.loads((ASSETS / "sample_crawl.toml").read_text("utf-8"))["page"]


@functools.cache
def _sentences():
    prose = " ".join(page["text"] for page in sample_pages() if page["shows"].startswith("kept:"))
    return sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{40,200}\.", prose)))


def _new_sentence(rng):
    words = rng.choice(_sentences()).split()
    words.insert(rng.randrange(1, len(words)), rng.choice(rng.choice(_sentences()).split()[1:-1]))
    return " ".join(words)


def prose(rng, lines=6):
    """English that is mostly new, with enough stock sentences to give repeats."""
    stock = _sentences()

    def line():
        start = rng.randrange(10)
        return " ".join(
            stock[start : start + 4] if rng.random() < 0.2 else [_new_sentence(rng) for _ in range(3)]
        )

    return "\n".join(["Home | About", *(line() for _ in range(rng.randint(1, lines)))])


def random_records(seed, count, lines=6):
    """Pages with repeated text, and with several captures of some URLs."""
    rng = random.Random(seed)
    for number in range(count):
        name = f"shared/{rng.randrange(20)}" if rng.random() < 0.15 else f"{seed}/{number}"
        url = (
            rng.choice(["http://", "https://www."])
            + f"example.org/{name}"
            + rng.choice(["", "/", "?ref=feed"])
        )
        yield record(url, prose(rng, lines), f"2019-04-18T10:00:{seed % 60:02d}.{number:06d}Z")


def pages_for_the_example(path):
    rng = random.Random(3)
    texts = {name: prose(rng, 1) + prose(rng, 1) + prose(rng, 1) for name in ("plain", "call", "tag/bikes")}
    texts = {name: text.replace("Home | About", "\n") for name, text in texts.items()}
    texts["call"] = f"{CALL}\n{texts['call']}\n{CALL.upper()}"
    texts["only-calls"] = "\n".join([CALL] * 6)
    return write_wet(path, [record(f"http://example.org/{name}", text) for name, text in texts.items()])


def page_urls(paths):
    for path in paths:
        with open(path, "rb") as file:
            found = (one.rec_headers for one in ArchiveIterator(file))
            yield from (head["WARC-Target-URI"] for head in found if head["WARC-Type"] == "conversion")


def documents(corpus):
    rows = [
        (row["url"], (shard.parent.name, row["timestamp"], row["text"]))
        for shard in sorted(Path(corpus).glob("[tv]*/*.parquet"))
        for row in pq.read_table(shard).to_pylist()
    ]
    assert len(dict(rows)) == len(rows), "a URL occurs twice"
    return dict(rows)


def shard_bytes(corpus):
    shards = {path.relative_to(corpus): path.read_bytes() for path in Path(corpus).glob("*/*.parquet")}
    assert shards
    return shards


def article(seed):
    """A page that passes every rule of C4, and shares no text with that of another seed."""
    rng = random.Random(f"article {seed}")
    return "\n".join(" ".join(_new_sentence(rng) for _ in range(3)) for _ in range(3))


def json_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(json_lines(rows))
    return path


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
