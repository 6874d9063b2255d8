"""Reads and cleans one file, stages the pages that survive, and sends out the keys of its URLs."""

import dataclasses
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pyarrow as pa

from .. import progress
from ..crawl.pages import UNDATED, Pages, read_pages, summarize
from ..crawl.records import ReadLog
from ..dedup.keys import URL_KEY, Rows, hash_all, make_rows
from ..fates import Fate
from ..job import Task
from ..recipe import Recipe
from ..rules.filters import filter_pages
from ..rules.lines import clean_pages
from ..rules.urls import hosts_of, normalize_urls, url_ranks
from ..text.kernel import Ints
from ..text.texts import Texts, arrow_numbers
from . import Mail
from .choose import send_keys, split_within_file
from .messages import Inbox
from .staging import LEDGER, SAMPLED, SURVIVORS, Marker, read_batches, read_rows, write_batches


def run(_lane: int, messages: list[bytes]) -> Mail:
    return [sent for task in Inbox(messages).tasks() for sent in _scan(task)]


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
        names = [f"{task.scan_id}.{part}" for part in ("pages", "ledger", "urls", "sampled")]
        self._pages, self._ledger, self._urls, self._sampled = names
        self.sampled_share = task.job.settings.keep_rejected
        names = names if self.sampled_share else names[:-1]
        self.marker = Marker(self.folder, f"{task.scan_id}.json", dict.fromkeys(names, self.folder))

    def survivors(self) -> Iterator[pa.RecordBatch]:
        return read_batches(self.folder, self._pages)

    def sampled(self) -> Iterator[pa.RecordBatch]:
        return read_batches(self.folder, self._sampled)

    def ledger(self, pages: int) -> tuple[Rows, list[str]]:
        """A row for each page, and its host. The hosts follow the rows in the same file."""
        data = self.folder.read(self._ledger)
        return np.frombuffer(data, LEDGER, pages).copy(), data[pages * LEDGER.itemsize :].decode().split(
            "\n"
        )[:-1]

    def url_keys(self) -> Rows:
        return read_rows(self.folder, self._urls, URL_KEY)

    def write(self) -> None:
        source, recipe = self.task.source, self.task.job.recipe
        log, meter, first_page = ReadLog(), progress.FileMeter(), 0
        notes: Counter[str] = Counter()
        hosts, started = bytearray(), time.perf_counter()
        with (
            write_batches(self.folder, self._pages, SURVIVORS) as stage,
            self.folder.create(self._ledger) as ledger,
            self.folder.create(self._urls) as urls,
            write_batches(self.folder, self._sampled, SAMPLED)
            if self.sampled_share
            else nullcontext() as set_aside,
        ):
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
                ledger.write(scanned.ledger.tobytes())
                urls.write(scanned.url_keys.tobytes())
                first_page += len(scanned.ledger)
                notes.update(bad_utf8=pages.bad_bytes, undated=int((pages.times == UNDATED).sum()))
            ledger.write(hosts)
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


def scan_batch(pages: Pages, first_page: int, recipe: Recipe) -> Scanned:
    records, read = pages.records, np.flatnonzero(pages.fates == Fate.KEPT)
    texts, fates, line_counts = clean_pages(pages.texts.take(read), recipe)
    details = filter_pages(texts, fates, recipe) if recipe.filter_before_dedup else 0

    compared = normalize_urls(records.urls, recipe)
    names = hash_all(map(str.encode, compared))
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

    urls, record_ids = _take(records.urls, read), _take(records.record_ids, read)
    ranks = url_ranks(urls)
    url_keys = make_rows(URL_KEY, len(read), hash=names[read], page=first_page + read, count=1)
    # The newest capture wins. The text decides last, so that the order of the files never does.
    url_keys["rank"][:, 0] = -UNDATED - 1 - pages.times[read]
    url_keys["rank"][:, 1] = ranks
    url_keys["rank"][:, 2] = hash_all(map(str.encode, record_ids))[:, 0]
    url_keys["rank"][:, 3] = hash_all(texts.views())[:, 0] ^ fates.astype(np.uint64)

    kept = np.flatnonzero(fates == Fate.KEPT)
    columns = [
        *_columns(pages, texts.take(kept), read[kept], first_page),
        arrow_numbers(ranks[kept], pa.uint64()),
    ]
    return Scanned(
        pa.RecordBatch.from_arrays(columns, schema=SURVIVORS), ledger, url_keys, hosts_of(compared)
    )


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
