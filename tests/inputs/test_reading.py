"""Archives as people keep them, sound and damaged."""

import csv
import gzip
import io
import itertools
import random
import tracemalloc
from compression import zstd

import plain
import pytest
from crawls import members, random_records, record
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines.inputs import compression
from c4forge.pipelines.inputs.archives import RecordReader
from c4forge.pipelines.inputs.formats import Format, format_of
from c4forge.pipelines.inputs.records import ReadLog

BODIES = {
    f"http://example.org/{i}": f"Page {i} says\n{random.Random(i).randbytes(300).hex()}".encode()
    for i in range(6)
}
URLS = list(BODIES)


def records(**form):
    return [record(url, body, **form) for url, body in BODIES.items()]


def read(archive, limit=2**25):
    """Return the URL and the body of each page, and the log."""
    log = ReadLog()
    pages = []
    for batch in RecordReader(limit, log).read(io.BytesIO(archive), lambda _: None):
        pages += zip(batch.urls, map(bytes, batch.bodies.views()), strict=True)
    assert log.text_records == len(pages)
    return pages, log


def all_but(*lost):
    """Return the pages that `records` holds, without those of these numbers."""
    return [(url, body) for i, (url, body) in enumerate(BODIES.items()) if i not in lost]


def zstd_frame(data):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


def gzip_by_block(parts):
    """Compress in members of 99 bytes, which take no account of where records begin."""
    whole = b"".join(parts)
    return b"".join(members(whole[i : i + 99] for i in range(0, 9000, 99)))


PACKINGS = {
    "plain": b"".join,
    "gzip by record": lambda parts: b"".join(members(parts)),
    "gzip whole": lambda parts: gzip.compress(b"".join(parts)),
    "gzip by block": gzip_by_block,
    "gzip padded": lambda parts: b"".join(members(parts)) + bytes(512),
    "zstd by record": lambda parts: b"".join(map(zstd_frame, parts)),
    "zstd whole": lambda parts: zstd_frame(b"".join(parts)),
    "zstd after a skippable frame": lambda parts: b"\x50\x2a\x4d\x18\2\0\0\0ab" + zstd_frame(b"".join(parts)),
}
WARCINFO = record(None, "software: test\r\nformat: WARC\r\n", kind="warcinfo")
FORMS = {
    "as crawled": [WARCINFO, *records()],
    "WARC/1.1": records(version="1.1", date="2019-04-18T10:00:00.123456789Z"),
    "LF line ends": [one.replace(b"\r\n", b"\n") for one in [WARCINFO, *records()]],
    "leading blank lines": [b"\r\n\n \n", *records()],
    "byte order mark": [b"\xef\xbb\xbf", *records()],
    "angle brackets": [record(f"<{url}>", body) for url, body in BODIES.items()],
    "lower-case names": [
        one.replace(b"WARC-T", b"warc-t").replace(b"-Length: ", b"-length:") for one in records()
    ],
    "no trailers": [one[:-4] for one in records()],
    "folded header": records(X_Note="one\r\n\ttwo"),
}


@pytest.fixture(params=["large blocks", "tiny blocks"])
def blocks(request, monkeypatch):
    """With tiny blocks, every record crosses a boundary and every member counts as large."""
    if request.param == "tiny blocks":
        monkeypatch.setattr(compression, "BLOCK_BYTES", 7)
        monkeypatch.setattr(compression, "HELD_BYTES", 500)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("form", FORMS)
def test_ordinary_files(blocks, packing, form):
    archive = PACKINGS[packing](FORMS[form])
    pages, log = read(archive)
    assert (pages, log.damage) == (all_but(), [])
    assert format_of(io.BytesIO(archive)) == Format.ARCHIVE


@pytest.mark.parametrize("digest", [{}, {"WARC_Block_Digest": None}])
def test_text_in_a_page_starts_no_record(blocks, digest):
    quoting = b"A record looks so:\n" + record("http://example.org/inner", "inner")
    pages, log = read(record("http://example.org/WARC/1.0", quoting, **digest) + records()[0])
    assert (pages, log.damage) == ([("http://example.org/WARC/1.0", quoting), all_but()[0]], [])


@pytest.mark.parametrize("packing", ["plain", "gzip by record", "gzip whole", "zstd by record"])
def test_a_file_cut_anywhere_keeps_its_whole_records(packing):
    parts = records()
    archive = PACKINGS[packing](parts)
    ends = [len(PACKINGS[packing](parts[: i + 1])) for i in range(len(parts))]
    for size in range(5, len(archive) - 4, 3):
        pages, log = read(archive[:size])
        assert pages == all_but()[: len(pages)]
        if packing == "gzip whole":
            inflated = compression.isal_zlib.decompressobj(31).decompress(archive[:size])
            assert len(pages) == sum(body in inflated for body in BODIES.values())
        else:
            assert len(pages) >= sum(end <= size for end in ends)
        at_a_boundary = packing != "gzip whole" and any(0 <= end - size <= 4 for end in ends)
        assert log.damaged_places == 1 or at_a_boundary


@pytest.mark.parametrize("packing", ["plain", "gzip by record", "gzip whole"])
def test_a_record_cut_anywhere_costs_only_itself(packing):
    parts = records()
    for size in range(1, len(parts[2]) - 8):
        pages, log = read(PACKINGS[packing]([*parts[:2], parts[2][:size], *parts[3:]]))
        assert pages == all_but(2), size
        assert log.damaged_places == 1, size


def test_a_short_record_that_ends_with_a_later_one_does_not_swallow_it():
    parts = records()
    # The second record loses so many bytes that its stated length ends where the third record's body does.
    whole = record(URLS[1], b"x" * (10 + len(parts[2])))
    parts[1] = whole[: -len(parts[2]) - 8]
    pages, log = read(b"".join(parts))
    assert (pages, log.damaged_places) == (all_but(1), 1)


@pytest.mark.parametrize("compress", [lambda data: gzip.compress(data, mtime=0), zstd_frame])
@pytest.mark.parametrize("hit", [0, 3, 5])
def test_a_corrupt_member_costs_only_itself(compress, hit):
    parts = [compress(one) for one in records()]
    for at in range(len(parts[hit])):
        flipped = bytearray(parts[hit])
        flipped[at] ^= 0x10
        for broken in (flipped, parts[hit][: at + 1]):
            pages, log = read(b"".join([*parts[:hit], broken, *parts[hit + 1 :]]))
            assert pages in (all_but(), all_but(hit)), at
            assert pages == all_but() or log.damage[0].offset == len(b"".join(parts[:hit])), at


def test_a_flipped_byte_in_a_whole_gzip_file_alters_no_page(blocks):
    archive = gzip.compress(b"".join(records()), 0)
    pages, log = read(archive.replace(b"Page 3", b"Pale 3"))
    assert pages == all_but(3)
    assert log.damage[0].problem == "record 4 does not match its digest; the compressed data is corrupt"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"WARC_Target_URI": None}, "record 3 has no URL"),
        ({"Content_Length": None}, "record 3 has a broken header"),
        ({"Content_Length": "many"}, "record 3 has a broken header"),
        ({"Content_Length": 100}, "record 3 holds 612 bytes where its header says 100"),
        ({"Content_Length": 900}, "record 3 holds 612 bytes where its header says 900"),
        ({"Content_Length": 10**6}, "record 3 holds 612 bytes where its header says 1,000,000"),
        ({"Content_Length": 10**15}, "record 3 holds 612 bytes where its header says 1,000,000,000,000,000"),
    ],
)
def test_damage_is_named_with_its_place(blocks, change, problem):
    parts = members([*records()[:2], record(URLS[2], BODIES[URLS[2]], **change), *records()[3:]])
    pages, log = read(b"".join(parts))
    assert pages == all_but(2)
    assert [(damage.offset, damage.problem) for damage in log.damage] == [(len(parts[0] + parts[1]), problem)]


@pytest.mark.parametrize("packing", ["gzip by record", "zstd whole"])
def test_an_oversize_record_is_counted_and_not_loaded(packing):
    archive = PACKINGS[packing](
        [records()[0], record("http://example.org/big", b"ab \n" * 2**25), records()[1]]
    )
    # Loading the kernel must not count towards the peak.
    read(records()[0])
    tracemalloc.start()
    pages, log = read(archive)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (pages, log.damage) == ([all_but()[0], ("http://example.org/big", b""), all_but()[1]], [])
    assert peak < 80e6


def test_converted_line_ends_are_named_as_the_cause():
    _, log = read(record("u:1", "one\ntwo\nthree", eol="\n").replace(b"\n", b"\r\n"))
    assert log.damage[0].problem.endswith("converted to CRLF")


def test_offsets_lead_back_to_the_records():
    archive = PACKINGS["gzip by block"](records())
    (batch,) = RecordReader(2**20, ReadLog()).read(io.BytesIO(archive), lambda _: None)
    for offset, skip, one in zip(batch.offsets, batch.skips, records(), strict=True):
        assert gzip.decompress(archive[offset:])[skip:].startswith(one)


PIECES = [
    *records()[:2],
    *members(records()[:2]),
    b"WARC/1.0\r\n",
    b"Content-Length: 5\r\n",
    b"\r\n",
    b"\x1f\x8b\x08",
]


@given(st.lists(st.one_of(st.sampled_from(PIECES), st.binary(max_size=9)), max_size=12), st.integers(0, 3000))
def test_any_bytes_end_without_an_altered_page(pieces, cut):
    archive = b"".join(pieces)
    for url, body in read(archive[cut % (len(archive) + 1) :], limit=5000)[0]:
        assert BODIES[url] == body


def test_many_records_in_many_blocks_agree_with_warcio(tmp_path):
    path = tmp_path / "many.wet.gz"
    path.write_bytes(
        b"".join(members(itertools.chain(random_records(0, 3000), (record("u:1", ""),) * 20_000)))
    )
    assert read(path.read_bytes())[0] == [(url, body) for url, _, body in plain.read(path)]


def test_real_files_give_the_expected_records_and_damage(data):
    with open(data / "wet.expected.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    found = {}
    for row in rows:
        pages, log = read((data / "wet" / row["file"]).read_bytes())
        found[row["file"]] = (str(len(pages)), "yes" if log.damaged_places else "no")
    assert found == {row["file"]: (row["whole_records_at_least"], row["damaged"]) for row in rows}


@pytest.mark.parametrize("packing", ["plain", "gzip by record"])
@pytest.mark.parametrize("into_the_next", [0, 400])
def test_the_zeros_of_a_crashed_download_are_damage(packing, into_the_next):
    archive = PACKINGS[packing](records())
    good = len(PACKINGS[packing](records()[:3]))
    pages, log = read(archive[: good + into_the_next].ljust(len(archive), b"\0"))
    assert (pages, log.damage[0].offset) == (all_but(3, 4, 5), good)


def test_a_length_that_covers_later_members_swallows_none():
    parts = records()
    length = len(BODIES[URLS[1]]) + len(parts[2])
    parts[1] = record(URLS[1], BODIES[URLS[1]], Content_Length=length, WARC_Block_Digest=None)
    pages, log = read(PACKINGS["gzip by record"](parts))
    assert (pages, log.damaged_places) == (all_but(1), 1)
