"""Turns a fuzzer's bytes into choices: texts, edits, recipes and steps."""

import gzip
import io
from collections.abc import Callable, Sequence
from compression import zstd
from pathlib import Path

from c4forge.pipelines import Recipe, load_recipe
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.core import Step

PROSE = (
    "The river runs through the town. People walk along it with their children. Some of them read on the "
    "bank. Others have come to buy bread at the market. In winter the water is high and the path is closed."
)
# Kernels give a fuzzer no coverage to follow, so texts are made of what their branches look for.
TEXT = [
    *" \n\r\t\0.?!\"'()[]{}@:-_,#*/%+aAzZ019",
    *"\x1c\x85\xa0\u2028\u3000\ufeff\u0301\u200dİıẞßΣȺǅ…•“”’«é中あ한яع٣😀\U0010ffff",
    *("...", ". ", "--", "\n\n", "Mr.", "U.S.", "e.g.", "J. ", "3.14", "the ", " and ", "NASA", "n't", "sex"),
    *("[1]", "[edit]", "[citation needed]", "lorem ipsum", "JavaScript", "terms of use", "WARC", "http://"),
    *("a@b.cc", "@example.org", "www.", "8.8.8.8", "255.", "::", "2a00:1450::1", "::ffff:", "version "),
    *(PROSE, f"{PROSE}\n", PROSE[:33]),
]
SYNTAX = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"'\\[]{}<>,:=.#/-0\xff\xc3"),
    *(b"\r\n\r\n", b"WARC/1.0\r\n", b"Content-Length: ", b"9" * 18, b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"),
    *(b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\\ud800", b"\\u0000", b"null", b"NaN", b"1e999", b"PAR1"),
    *(b"[" * 2000, b'{"a":' * 2000, b"9" * 5000, b"<table><td colspan=999>", b"charset=utf-16", "²".encode()),
]
COUNTS = (1, 2, 3, 5, 33, 100)
SWITCHES = (
    *("require_date", "numbered_citations", "strip_after_citations", "strip_lines", "newest_capture"),
    *("clean_lines", "english_only", "gopher_quality", "gopher_repetition", "near_duplicates"),
    *("mask_emails", "mask_ips", "split"),
)
# None of these names a file or a module, so a recipe that is drawn from them reaches nothing outside.
SETTINGS = {
    **dict.fromkeys(("max_record_bytes", "max_page_chars"), (1, 300, 190_000, 190_000)),
    **dict.fromkeys(("long_line_chars", "max_word_chars", "min_words_per_line", "min_sentences"), COUNTS),
    **dict.fromkeys(("span_sentences", "shingle_words", "minhash_bands", "minhash_band_size"), COUNTS),
    **dict.fromkeys(("min_long_lines", "validation_one_in"), (1, 2)),
    **dict.fromkeys(
        ("header_prefixes", "citations", "end_marks", "bad_endings", "code_marks", "bad_words"),
        ((), (".",), (" ",), ("İ", "Σ"), ("a", "aa", "[1]"), ("😀", PROSE)),
    ),
    **dict.fromkeys(SWITCHES, (False, True)),
    "dedup": ("sentences", "lines", "none"),
}
BASES = ("c4", "tfds-en", "c4-plus", "tfds-en-noclean")


class Draw:
    """Spends a fuzzer's bytes on choices. When none are left, each choice is its first."""

    def __init__(self, data: bytes, folder: Path) -> None:
        self.data = io.BytesIO(data)
        self.folder = folder

    def below(self, limit: int) -> int:
        return int.from_bytes(self.data.read(2 if limit > 256 else 1)) % limit

    def one_of[Item](self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def some[Item](self, make: Callable[[], Item], most: int) -> list[Item]:
        return [make() for _ in range(self.below(most + 1))]

    def raw(self) -> bytes:
        return self.data.read(self.below(9))

    def text(self) -> bytes:
        def piece() -> bytes:
            repeats = self.one_of((*[1] * 20, 2, 3, 31, 32, 33, 64, 300, 0))
            return self.one_of(TEXT).encode() * repeats or self.raw()

        return b"".join(self.some(piece, 30))

    def edited(self, data: bytes) -> bytes:
        """Return the data with a few pieces inserted or overwritten, or with its end cut off."""
        for _ in range(self.one_of((0, 0, 1, 1, 2, 5))):
            place = self.below(len(data) + 1)
            new = self.one_of(SYNTAX) if self.below(2) else self.raw()
            removed = self.one_of((len(new), len(new), 0, 1, 40, len(data)))
            data = data[:place] + new + data[place + removed :]
        return data

    def recipe(self) -> Recipe:
        names = self.some(lambda: self.one_of(list(SETTINGS)), 6)
        return load_recipe(self.one_of(BASES), **{name: self.one_of(SETTINGS[name]) for name in names})

    def step(self, name: str) -> Step:
        """Return a step with the settings that a named recipe gives it, and a few of them drawn anew."""
        recipe = load_recipe(self.one_of(BASES), steps=[name])
        settings = [setting for setting in recipe.steps[0].settings() if setting in SETTINGS]
        chosen = self.some(lambda: self.one_of(settings), 4) if settings else []
        changes = {setting: self.one_of(SETTINGS[setting]) for setting in chosen}
        if name in ("bad_words", "dedup") and self.below(2):
            changes[name] = self.one_of([value for value in SETTINGS[name] if value not in ((), "none")])
        return load_recipe(recipe, **changes).placed_steps[-1].step

    def file(self, name: str, content: bytes) -> Source:
        (self.folder / name).write_bytes(content)
        return Source(str(self.folder / name), name, len(content))


def gzipped(data: bytes) -> bytes:
    return gzip.compress(data, 1, mtime=0)


CODECS: dict[str, Callable[[bytes], bytes]] = {"": bytes, ".gz": gzipped, ".zst": zstd.compress}
