"""Reads and cleans one file, stages the pages that survive, and sends out the keys of its URLs."""

import contextlib
import dataclasses
import time
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from .. import progress
from ..crawl.dates import UNDATED
from ..crawl.pages import Pages, read_pages, summarize
from ..crawl.records import ReadLog
from ..dedup.keys import HASH, NO_CAPTURE, URL_KEY, Rows, join_rows, make_rows
from ..fates import Fate
from ..job import Job, Task
from ..named.url_lists import Piece, read_urls
from ..page import Page
from ..recipe import Recipe
from ..rules.cleaning import clean
from ..rules.filters import filter_pages
from ..rules.own import DROPPED_LINE, apply_own_rules
from ..rules.urls import hosts_of, judge_domains, name_urls, normalize_urls, url_ranks
from ..text.kernel import Ints
from ..text.murmur import hash_texts
from ..text.texts import Texts, arrow_numbers
from . import Mail
from .choose import send_keys, send_listed, split_within_file
from .messages import Inbox
from .staging import LEDGER, SAMPLED, SURVIVORS, Marker, read_batches, read_rows, write_batches


def run(_lane: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    mail = [sent for task in inbox.tasks() for sent in _scan(task)]
    return mail + [sent for job, piece in inbox.pieces for sent in _scan_list(job, piece)]


def _scan_list(job: Job, piece: Piece) -> Mail:
    names = (name_urls(normalize_urls(urls, job.recipe)) for urls in read_urls(piece))
    return send_listed(
        join_rows(HASH, (make_rows(HASH, len(some), hash=some) for some in names)), job.url_partitions
    )


def _scan(task: Task) -> Mail:
    scan = StagedScan(task)
    if scan.marker.read():
        progress.report(skipped=task.source.weight)
    else:
        scan.write()
    winners, _ = split_within_file(scan.url_keys(), task)
    return send_keys(winners, task, task.job.url_partitions, reply_to=task.number)


class StagedScan:
    """One file's scan in the work folder. It holds no file numbers, so any later build can use it."""

    def __init__(self, task: Task) -> None:
        self.task, self.folder = task, task.job.scans
        names = [f"{task.scan_id}.{part}" for part in ("pages", "ledger", "urls", "sampled", "lines")]
        self._pages, self._ledger, self._urls, self._sampled, self._lines = names
        self.sampled_share, self.has_line_rules = (
            task.job.settings.keep_rejected,
            bool(task.job.recipe.line_rules),
        )
        self.marker = Marker(self.folder, f"{task.scan_id}.json")

    def survivors(self) -> Iterator[pa.RecordBatch]:
        return read_batches(self.folder, self._pages)

    def sampled(self) -> Iterator[pa.RecordBatch]:
        return read_batches(self.folder, self._sampled)

    def ledger(self, pages: int) -> tuple[Rows, list[str]]:
        """A row for each page, and its host. The hosts follow the rows in the same file."""
        data = self.folder.read(self._ledger)
        hosts = data[pages * LEDGER.itemsize :].decode().split("\n")[:-1]
        return np.frombuffer(data, LEDGER, pages).copy(), hosts

    def dropped_lines(self) -> Rows:
        """Those that the user's rules took."""
        return np.frombuffer(self.folder.read(self._lines) if self.has_line_rules else b"", DROPPED_LINE)

    def url_keys(self) -> Rows:
        return read_rows(self.folder, self._urls, URL_KEY)

    def write(self) -> None:
        source, recipe = self.task.source, self.task.job.recipe
        log, meter, first_page = ReadLog(), progress.FileMeter(), 0
        notes: Counter[str] = Counter()
        hosts, dropped_lines, started = bytearray(), bytearray(), time.perf_counter()
        with contextlib.ExitStack() as files:

            def create(name: str) -> BinaryIO:
                return files.enter_context(self.marker.create(name))

            stage = files.enter_context(write_batches(create(self._pages), SURVIVORS))
            ledger, urls = create(self._ledger), create(self._urls)
            set_aside = None
            if self.sampled_share:
                set_aside = files.enter_context(write_batches(create(self._sampled), SAMPLED))
            for pages in read_pages(
                source, recipe, log, lambda offset: meter.reach(offset, log.inflated_bytes)
            ):
                scanned = scan_batch(pages, first_page, recipe)
                if scanned.survivors.num_rows:
                    stage(scanned.survivors)
                if set_aside:
                    chosen = np.flatnonzero(scanned.ledger["name"] / 2**64 <= self.sampled_share)
                    set_aside(
                        pa.RecordBatch.from_arrays(
                            _columns(pages, pages.texts.take(chosen), chosen, first_page), schema=SAMPLED
                        )
                    )
                hosts += scanned.hosts
                dropped_lines += scanned.dropped_lines.tobytes()
                ledger.write(scanned.ledger.tobytes())
                urls.write(scanned.url_keys.tobytes())
                first_page += len(scanned.ledger)
                notes.update(bad_utf8=pages.bad_bytes, undated=int((pages.times == UNDATED).sum()))
                if without_url := pages.count_without_url():
                    notes["no_url"] += without_url
            ledger.write(hosts)
            if self.has_line_rules:
                create(self._lines).write(dropped_lines)
        meter.reach(source.weight, log.inflated_bytes)
        self.marker.write(
            {
                "input": dataclasses.asdict(summarize(source, log)),
                "notes": notes,
                "seconds": time.perf_counter() - started,
            }
        )


@dataclasses.dataclass
class Scanned:
    survivors: pa.RecordBatch
    ledger: Rows
    url_keys: Rows
    hosts: bytes
    dropped_lines: Rows


def scan_batch(pages: Pages, first_page: int, recipe: Recipe) -> Scanned:
    records, compared = pages.records, normalize_urls(pages.records.urls, recipe)
    judge_domains(records.urls, compared, pages.fates, recipe)
    read = np.flatnonzero(pages.fates == Fate.KEPT)
    urls, record_ids = _take(records.urls, read), _take(records.record_ids, read)

    def page_of(i: int, text: str) -> Page:
        return Page(urls[i], text, pages.moment(read[i]), record_ids[i])

    texts, fates, line_counts = clean(pages.texts.take(read), recipe)
    texts, dropped_lines = apply_own_rules(texts, fates, page_of, recipe)
    dropped_lines["page"] = first_page + read[dropped_lines["page"]]
    details = filter_pages(texts, _take(compared, read), fates, recipe) if recipe.filter_before_dedup else 0

    names = name_urls(compared)
    ledger = make_rows(
        LEDGER,
        len(pages.fates),
        name=names[:, 0],
        offset=records.offsets,
        skip=records.skips,
        bytes=pages.texts.lengths,
        fate=pages.fates,
    )
    ledger["fate"][read], ledger["detail"][read], ledger["lines"][read] = fates, details, line_counts

    ranks = url_ranks(urls)
    url_keys = make_rows(URL_KEY, len(read), hash=names[read], page=first_page + read, count=1)
    # The newest capture wins. The text decides last, so that the order of the files never does.
    url_keys["rank"][:, 0] = -UNDATED - 1 - pages.times[read]
    url_keys["rank"][:, 1] = ranks
    url_keys["rank"][:, 2] = hash_texts(Texts.of(record_ids))[:, 0]
    url_keys["rank"][:, 3] = hash_texts(texts)[:, 0] ^ fates.astype(np.uint64)
    if len(rows := np.flatnonzero(~pages.are_captures()[read])):
        url_keys["rank"][rows, 0] = NO_CAPTURE
        url_keys["rank"][rows, 3] = hash_texts(pages.texts.take(read[rows]))[:, 0]

    kept = np.flatnonzero(fates == Fate.KEPT)
    columns = [
        *_columns(pages, texts.take(kept), read[kept], first_page),
        arrow_numbers(ranks[kept], pa.uint64()),
    ]
    survivors = pa.RecordBatch.from_arrays(columns, schema=SURVIVORS)
    return Scanned(survivors, ledger, url_keys, hosts_of(compared), dropped_lines)


def _columns(pages: Pages, texts: Texts, chosen: Ints, first_page: int) -> list[pa.Array]:
    """Those of a shard, and the pages' numbers."""
    return [
        texts.to_arrow(),
        Texts.of(_take(pages.records.urls, chosen)).to_arrow(),
        pages.timestamps(chosen),
        Texts.of(_take(pages.records.record_ids, chosen)).to_arrow(),
        arrow_numbers(first_page + chosen, pa.int64()),
    ]


def _take(values: list[str], chosen: Ints) -> list[str]:
    return [values[i] for i in chosen.tolist()]
