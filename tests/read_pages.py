"""Reads a file as a build's first pass does, up to the stripping of lines."""

import dataclasses
import datetime

from c4forge.pipelines import load_recipe
from c4forge.pipelines.inputs.dates import moment_at
from c4forge.pipelines.inputs.reader import read_records, reread_record
from c4forge.pipelines.inputs.records import ReadLog
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.core.page_log import PageLog
from c4forge.pipelines.steps.core.run import run_steps
from c4forge.pipelines.steps.strip_lines import StripLines

KEPT = "kept"


@dataclasses.dataclass
class ReadPage:
    url: str
    time: datetime.datetime | None
    record_id: str
    # The drop reason, or KEPT. A dropped page has no text.
    outcome: str
    text: str
    offset: int
    skip: int


def _recipe(settings):
    return load_recipe(**settings).replace(steps=(StripLines(),))


def _pages_of(records, recipe):
    log = PageLog()
    read = recipe.batch_of_records(records, 0, log)
    kept = run_steps(recipe.placed_steps, read.usable_pages)
    texts = dict(zip(kept.numbers.tolist(), kept.text.strings(), strict=True))
    reasons = {int(drop["page"]): log.labels[drop["label"]].kind for drop in log.drops.rows()}
    times = read.all_pages.times.tolist()
    return [
        ReadPage(
            url=records.urls[i],
            time=moment_at(times[i]),
            record_id=records.record_ids[i],
            outcome=reasons.get(i, KEPT),
            text=texts.get(i, ""),
            offset=int(records.offsets[i]),
            skip=int(records.skips[i]),
        )
        for i in range(records.size)
    ]


def read_file(location, **settings):
    """Return every page of the file, kept or not, and the log of what else it held."""
    recipe = _recipe(settings)
    log = ReadLog()
    pages = []
    for records in read_records(Source(str(location), "input"), recipe.options, log):
        pages += _pages_of(records, recipe)
    assert log.text_records == len(pages)
    return pages, log


def reread_page(location, offset, skip):
    """Return the page that begins at this place, or None."""
    recipe = _recipe({})
    records = reread_record(str(location), offset, skip, recipe.options)
    if records is None:
        return None
    (page,) = _pages_of(records, recipe)
    return page
