"""The list of all steps. A step's module is imported only when a recipe uses the step."""

import enum
import importlib
from typing import NamedTuple

from .core.step import Step, name_of_class


class Phase(enum.Enum):
    """The parts of a usual recipe, in their usual order."""

    READ = enum.auto()
    CLEAN = enum.auto()
    FILTER = enum.auto()
    DEDUP = enum.auto()
    MASK = enum.auto()
    SPLIT = enum.auto()


# One line for each step, as module:Class. `--set NAME=true` adds a step at its place in this order.
_STEPS = {
    Phase.READ: [
        "url_filter:UrlFilter",
        "extractor:Extractor",
        "strip_lines:StripLines",
        "domains:BlockDomains",
        "domains:AllowDomains",
        "newest_capture:NewestCapture",
        "urls:BlockUrls",
        "urls:AllowUrls",
    ],
    Phase.CLEAN: [
        "min_long_lines:MinLongLines",
        "clean_lines:CleanLines",
        "own_rules:LineRules",
        "own_rules:PageRules",
        "own_rules:PageRewrites",
    ],
    Phase.FILTER: [
        "english_only:EnglishOnly",
        "languages:Languages",
        "fasttext.language:FasttextLanguage",
        "bad_words:BadWords",
        "gopher.quality:GopherQuality",
        "gopher.repetition:GopherRepetition",
        "fineweb_quality:FinewebQuality",
        "decontaminate:Decontaminate",
        "fasttext.classifier:Classifier",
        "own_rules:PageScores",
        "keep_if:KeepIf",
    ],
    Phase.DEDUP: [
        "exact_duplicates:ExactDuplicates",
        "near_duplicates:NearDuplicates",
        "dedup:Dedup",
        "repeated_substrings:RepeatedSubstrings",
    ],
    Phase.MASK: [
        "masking:MaskEmails",
        "masking:MaskIps",
    ],
    Phase.SPLIT: [
        "split:Split",
    ],
}


class Entry(NamedTuple):
    phase: Phase
    module: str
    class_name: str

    def load(self) -> type[Step]:
        module = importlib.import_module(f".{self.module}", __package__)
        step_class: type[Step] = getattr(module, self.class_name)
        return step_class


def _entries() -> dict[str, Entry]:
    entries = {}
    for phase, lines in _STEPS.items():
        for line in lines:
            module, _, class_name = line.partition(":")
            entries[name_of_class(class_name)] = Entry(phase, module, class_name)
    return entries


# By the step's name, in the usual order.
REGISTRY = _entries()
