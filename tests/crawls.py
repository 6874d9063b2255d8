"""Makes archives for tests, and reads what a build wrote."""

import base64
import functools
import gzip
import hashlib
import random
import re
import sys
import tomllib
from pathlib import Path

import pyarrow.parquet as pq

from c4forge.pipelines.package import ASSETS

COMMAND = [sys.executable, "-m", "c4forge.pipelines"]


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


def prose(rng, lines=6):
    """English that is mostly new, with enough stock sentences to give repeats."""
    stock = _sentences()

    def sentence():
        words = rng.choice(stock).split()
        words.insert(rng.randrange(1, len(words)), rng.choice(rng.choice(stock).split()[1:-1]))
        return " ".join(words)

    def line():
        start = rng.randrange(10)
        return " ".join(stock[start : start + 4] if rng.random() < 0.2 else [sentence() for _ in range(3)])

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
