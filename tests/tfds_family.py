"""Any member of the C4 family, from the functions of tensorflow-datasets: an oracle, and a timing peer.

Run it with a Python that has tensorflow-datasets, nltk and langdetect, and CLD3 for `multilingual`.
Dictionaries stand in for Beam's shuffles, which makes it faster than the original on any runner.
"""

import argparse
import json
import multiprocessing
import os
import types
from pathlib import Path

from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer
from tensorflow_datasets.text import c4, c4_utils

ASSETS = Path(__file__).parent.parent / "pipelines" / "assets"
CONFIGS = {config.name: config for config in c4.C4.BUILDER_CONFIGS}
CONFIGS["en.noblocklist"] = c4.C4Config("en.noblocklist", languages=["en"], clean=True, dedupe=True)


def entries(path):
    return Path(path).read_text("utf-8").removesuffix("\n").split("\n")


def do_without_tensorflow_and_downloads():
    def count_nothing(*_):
        pass

    c4_utils.get_counter_inc_fn = lambda _: count_nothing
    files = types.SimpleNamespace(gfile=types.SimpleNamespace(GFile=open))
    c4_utils.tf = types.SimpleNamespace(io=files, compat=types.SimpleNamespace(as_text=str))
    punkt = PunktParameters()
    punkt.abbrev_types = set(entries(ASSETS / "punkt/abbreviations.txt"))
    punkt.sent_starters = set(entries(ASSETS / "punkt/sentence_starters.txt"))
    punkt.collocations = {tuple(pair.split("\t")) for pair in entries(ASSETS / "punkt/collocations.tsv")}
    for word, flags in (row.split("\t") for row in entries(ASSETS / "punkt/orthography.tsv")):
        punkt.add_ortho_context(word, int(flags))
    c4_utils._SENTENCE_TOKENIZER = PunktSentenceTokenizer(punkt)


class Steps:
    """The steps of `C4._get_pages_pcollection`, grouped by the shuffles between them."""

    def __init__(self, config, args):
        self.config, self.clean_page = config, c4_utils.get_clean_page_fn()
        self.domains = json.loads(Path(args.domains).read_bytes()) if config.realnewslike else None
        if config.realnewslike:
            import tldextract

            tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
        self.detect = c4_utils.detect_english if config.languages == ["en"] else self.cld3()
        words = {path.stem: set(entries(path)) for path in ASSETS.glob("badwords/*.txt")}
        for language, allowed in c4._BADWORDS_ALLOWLIST.items():
            words[language] -= allowed
        self.is_polite = c4_utils.get_badwords_filter_fn(words, config.badwords_filter_fraction)

    def cld3(self):
        class TakesTheStep:
            def __or__(self, transform):
                return transform.fn

        step = c4_utils.detect_languages(TakesTheStep(), self.config.languages)
        step.start_bundle()
        return step.process

    def read(self, path):
        pages = filter(c4_utils.is_valid_length, c4_utils.split_wet_file(path))
        return [page for page in pages if not self.domains or c4_utils.is_realnews_domain(page, self.domains)]

    def clean(self, page):
        if self.config.paragraph_filter and not c4_utils.paragraph_filter(page):
            return []
        return [
            (kept, [line for line, _ in c4_utils._emit_url_to_lines(kept)] if self.config.dedupe else [])
            for kept in (self.clean_page(page) if self.config.clean else [page])
        ]

    def finish(self, page, lines):
        pages = [page]
        if self.config.dedupe:
            joined = page.url, {"pages": pages, "lines": lines}
            sentences = c4_utils._MIN_NUM_SENTENCES if self.config.clean else 0
            pages = c4_utils._remove_lines_from_text(joined, c4_utils.get_counter_inc_fn(""), sentences)
        pages = [found for page in pages for found in self.detect(page)]
        return list(filter(self.is_polite, pages)) if self.config.badwords_filter_fraction else pages


def step(name, *arguments):
    return getattr(STEPS, name)(*arguments)


def build(pool, args):
    def each(name, rows, at_once):
        return [one for some in pool.starmap(step, ((name, *row) for row in rows), at_once) for one in some]

    def by_hash(page):
        return c4_utils._hash_text(page.url)

    captures = {}
    # The original leaves a tie between captures to chance.
    for page in sorted(each("read", zip(args.inputs), 1), key=by_hash):
        captures.setdefault(page.normalized_url, []).append(page)
    pages = list(map(c4_utils.select_newest_page, captures.values()))
    if STEPS.config.webtextlike:
        listed = {c4_utils.normalize_url(url): [True] for url in entries(args.urls)}
        joined = (
            (url, {"pages": [page], "webtextlike_urls": listed.get(url)})
            for url, page in zip(captures, pages, strict=True)
        )
        pages = [page for row in joined for page in c4_utils.filter_by_webtextlike(row)]
    cleaned, keepers = sorted(each("clean", zip(pages), 64), key=lambda pair: by_hash(pair[0])), {}
    won = [
        (page, [x for x in lines if keepers.setdefault(x, page.url) == page.url]) for page, lines in cleaned
    ]
    return each("finish", won, 16)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", choices=CONFIGS)
    parser.add_argument("inputs", nargs="+", help="gzipped WET files")
    parser.add_argument("--output", required=True, help="a JSON Lines file")
    parser.add_argument("--domains", help="RealNews's JSON file")
    parser.add_argument("--urls", help="a file with one URL a line")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    args = parser.parse_args()
    do_without_tensorflow_and_downloads()
    STEPS = Steps(CONFIGS[args.config], args)
    is_held_out = c4_utils.get_hashed_url_filter_fn(lambda number: number % 1000 == 0)
    with multiprocessing.get_context("fork").Pool(args.workers) as pool, open(args.output, "w") as output:
        for page in build(pool, args):
            facts = {name: getattr(page, name) for name in ("url", "timestamp", "language", "text")}
            print(json.dumps(facts | {"split": "validation" if is_held_out(page) else "train"}), file=output)
