"""Sorts one part of the index of URLs and writes it, and passes the shards' results on to the commit."""

import dataclasses
import pickle
from typing import Any

import numpy as np

from ..corpus.index import URL, index_path
from ..corpus.shards import write_extra
from ..dedup.keys import Rows, join_rows, pick_rows
from ..job import Job
from . import Mail
from .messages import group_rows

_ROWS, _RESULT = b"U", b"R"


def send_to_index(job: Job, shard: int, result: dict[str, Any], urls: Rows) -> Mail:
    """Each part needs the job, and gets it from one shard, so that a part with no rows is written too."""
    parts = group_rows(urls, (urls["hash"] % np.uint64(job.index_parts)).astype(np.int64))
    mail = [(part, _ROWS + rows.tobytes()) for part, rows in parts]
    mail += [
        (part, _RESULT + pickle.dumps((job, None))) for part in range(shard, job.index_parts, job.shards)
    ]
    return [*mail, (shard % job.index_parts, _RESULT + pickle.dumps((job, result)))]


def run(part: int, messages: list[bytes]) -> Mail:
    results = [pickle.loads(message[1:]) for message in messages if message[:1] == _RESULT]
    job: Job = results[0][0]
    urls = join_rows(
        URL, (np.frombuffer(message, URL, offset=1) for message in messages if message[:1] == _ROWS)
    )
    urls = pick_rows(urls, np.lexsort((urls["page"], urls["file"], urls["hash"])))
    file = write_extra(job.pending, index_path("urls", part, job.index_parts), urls.tobytes(), len(urls))
    finished = [result for _, result in results if result]
    return [(0, pickle.dumps((job, dataclasses.asdict(file), finished)))]
