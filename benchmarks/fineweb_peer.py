"""Prints what datatrove's FineWeb filters do with each page of some WET files, as JSON Lines.

fineweb.py runs this in datatrove's environment, which need not have c4forge.
"""

import argparse
import json
import runpy
import sys
from pathlib import Path

import fasttext
import tldextract
from datatrove.data import Document
from datatrove.pipeline import filters
from datatrove.pipeline.filters.base_filter import BaseFilter, get_filter_result
from warcio import ArchiveIterator


def published_filters(model: str) -> list[BaseFilter]:
    """Return the filters of FineWeb, set up so that they download nothing."""
    urls = filters.URLFilter()
    urls.tldextractor = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    language = filters.LanguageFilter(languages=["en"])
    language.model._model = fasttext.load_model(model)
    return [
        urls,
        language,
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
    ]


def filters_of_script(script: Path) -> list[BaseFilter]:
    """Return the filters in the first of a reference script's `stages`."""
    sys.path.insert(0, str(script.parent))
    steps, _tasks = next(runpy.run_path(str(script))["stages"]([], Path("unused"), 1, False))
    return [step for step in steps if isinstance(step, BaseFilter)]


def outcome_of(document: Document, steps: list[BaseFilter]) -> dict[str, str]:
    if not document.text.strip():
        return {"filter": "reader", "reason": "empty"}
    for step in steps:
        is_kept, reason = get_filter_result(step.filter(document))
        if not is_kept:
            return {"filter": type(step).__name__, "reason": reason or ""}
    return {"text": document.text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--model", required=True)
    parser.add_argument("--script", type=Path)
    args = parser.parse_args()
    steps = filters_of_script(args.script) if args.script else published_filters(args.model)
    for path in args.inputs:
        with open(path, "rb") as file:
            records = (record for record in ArchiveIterator(file) if record.rec_type == "conversion")
            for page, record in enumerate(records):
                url = record.rec_headers["WARC-Target-URI"]
                text = record.content_stream().read().decode(errors="replace")
                outcome = outcome_of(Document(text, "", metadata={"url": url}), steps)
                print(json.dumps({"input": path, "page": page, "url": url} | outcome))


if __name__ == "__main__":
    main()
