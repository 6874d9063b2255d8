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
    """Replace the original's counters and file access, and give it the Punkt model that c4forge ships."""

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
    """The steps of `C4._get_pages_pcollection`, grouped by the shuffles between them.

    `read`, `clean` and `finish` each return a list, as a function of Beam's `FlatMap` does.
    """

    def __init__(self, config, args):
        self.config = config
        self.clean_page = c4_utils.get_clean_page_fn()
        self.domains = None
        if config.realnewslike:
            import tldextract

            self.domains = json.loads(Path(args.domains).read_bytes())
            # With no address and no cache, it uses the suffix list in its own wheel.
            tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
        self.detect = c4_utils.detect_english if config.languages == ["en"] else self.cld3()
        words = {path.stem: set(entries(path)) for path in ASSETS.glob("badwords/*.txt")}
        for language, allowed in c4._BADWORDS_ALLOWLIST.items():
            words[language] -= allowed
        self.has_no_bad_word = c4_utils.get_badwords_filter_fn(words, config.badwords_filter_fraction)

    def cld3(self):
        """Return the function that names a page's language. The original hides it inside a transform."""

        class FakeCollection:
            def __or__(self, transform):
                return transform.fn

        do_fn = c4_utils.detect_languages(FakeCollection(), self.config.languages)
        do_fn.start_bundle()
        return do_fn.process

    def read(self, path):
        pages = filter(c4_utils.is_valid_length, c4_utils.split_wet_file(path))
        return [page for page in pages if not self.domains or c4_utils.is_realnews_domain(page, self.domains)]

    def clean(self, page):
        """Return the cleaned page with the hashes of its lines, or nothing if it is dropped."""
        if self.config.paragraph_filter and not c4_utils.paragraph_filter(page):
            return []
        cleaned = self.clean_page(page) if self.config.clean else [page]
        return [(kept, self.line_hashes(kept)) for kept in cleaned]

    def line_hashes(self, page):
        if not self.config.dedupe:
            return []
        return [line_hash for line_hash, _url in c4_utils._emit_url_to_lines(page)]

    def finish(self, page, kept_hashes):
        """Cut the lines that another page keeps, and check the language and the words of the rest."""
        pages = [page]
        if self.config.dedupe:
            joined = (page.url, {"pages": pages, "lines": kept_hashes})
            min_sentences = c4_utils._MIN_NUM_SENTENCES if self.config.clean else 0
            pages = c4_utils._remove_lines_from_text(joined, c4_utils.get_counter_inc_fn(""), min_sentences)
        pages = [found for page in pages for found in self.detect(page)]
        if self.config.badwords_filter_fraction:
            pages = list(filter(self.has_no_bad_word, pages))
        return pages


def call_step(name, *arguments):
    """Call a method of `STEPS`, which the workers inherit because it cannot be pickled."""
    return getattr(STEPS, name)(*arguments)


def flat_map(pool, name, calls, chunk_size):
    """Call a step with each tuple of arguments, and join the lists that it returns."""
    results = pool.starmap(call_step, [(name, *arguments) for arguments in calls], chunk_size)
    return [item for result in results for item in result]


def url_hash(page):
    return c4_utils._hash_text(page.url)


def newest_captures(pages):
    captures = {}
    # The original leaves a tie between captures to chance.
    for page in sorted(pages, key=url_hash):
        captures.setdefault(page.normalized_url, []).append(page)
    return [c4_utils.select_newest_page(of_one_url) for of_one_url in captures.values()]


def listed_pages(pages, url_file):
    listed = {c4_utils.normalize_url(url): [True] for url in entries(url_file)}
    kept = []
    for page in pages:
        url = page.normalized_url
        kept += c4_utils.filter_by_webtextlike((url, {"pages": [page], "webtextlike_urls": listed.get(url)}))
    return kept


def with_kept_lines(cleaned):
    """Yield each page with the hashes of the lines that it keeps. The lowest hash of a URL keeps a line."""
    url_of_line = {}
    for page, line_hashes in sorted(cleaned, key=lambda pair: url_hash(pair[0])):
        yield page, [line for line in line_hashes if url_of_line.setdefault(line, page.url) == page.url]


def build(pool, args):
    pages = flat_map(pool, "read", [(path,) for path in args.inputs], chunk_size=1)
    pages = newest_captures(pages)
    if STEPS.config.webtextlike:
        pages = listed_pages(pages, args.urls)
    cleaned = flat_map(pool, "clean", [(page,) for page in pages], chunk_size=64)
    return flat_map(pool, "finish", with_kept_lines(cleaned), chunk_size=16)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", choices=CONFIGS)
    parser.add_argument("inputs", nargs="+", help="gzipped WET files")
    parser.add_argument("--output", required=True, help="a JSON Lines file")
    parser.add_argument("--domains", help="RealNews's JSON file")
    parser.add_argument("--urls", help="a file with one URL a line")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    return parser.parse_args()


if __name__ == "__main__":
    args = parse_arguments()
    do_without_tensorflow_and_downloads()
    STEPS = Steps(CONFIGS[args.config], args)
    is_held_out = c4_utils.get_hashed_url_filter_fn(lambda number: number % 1000 == 0)
    with multiprocessing.get_context("fork").Pool(args.workers) as pool, open(args.output, "w") as output:
        for page in build(pool, args):
            row = {name: getattr(page, name) for name in ("url", "timestamp", "language", "text")}
            row["split"] = "validation" if is_held_out(page) else "train"
            print(json.dumps(row), file=output)
