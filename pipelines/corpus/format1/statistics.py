"""Divides the statistics of a format 1 corpus among its steps."""

from collections import Counter
from typing import Any

from ...text.urls import without_login
from ..manifest import Manifest
from ..statistics import Example, Repeat, Statistics
from .numbers import QUALITY_RULES, REPETITION_RULES, Numbers


def migrate_statistics(old: dict[str, Any], manifest: Manifest) -> Statistics:
    numbers = Numbers(manifest)
    new = Statistics.empty(len(manifest.steps))
    new.domains_kept = _without_logins(old["domains_kept"])
    new.domains_dropped = _without_logins(old["domains_dropped"])
    new.lengths = old["lengths"]

    examples = {name: [Example(*row) for row in rows] for name, rows in old["examples"].items()}
    details = _details(old, numbers)
    for record, step in zip(manifest.steps, new.steps, strict=True):
        step.examples = {reason: examples.get(reason, []) for reason in record.dropped}
        step.details = {reason: details[reason] for reason in record.dropped if reason in details}
        line_reasons = record.counts.get("lines", {})
        step.line_examples = {reason: examples.get(f"line/{reason}", []) for reason in line_reasons}
        if record.name == "dedup":
            step.repeats = [Repeat(*row) for row in old["repeats"]]
    return new


def _without_logins(hosts: dict[str, int]) -> dict[str, int]:
    """Format 1 counted a URL's `user:password@` as part of its host."""
    merged: Counter[str] = Counter()
    for host, pages in hosts.items():
        merged[without_login(host)] += pages
    return merged


def _details(old: dict[str, Any], numbers: Numbers) -> dict[str, dict[str, int]]:
    """Return the pages with each detail, by drop reason. Both checks of the language count as the first."""
    bad_words: Counter[str] = Counter()
    for number, pages in old["bad_words"].items():
        bad_words[numbers.bad_word(int(number))] += pages
    languages = numbers.manifest.counts.get("languages_dropped", {})
    gopher = numbers.manifest.counts.get("gopher", {})
    return {
        "bad_word": bad_words,
        "not_english": languages,
        "other_language": languages,
        "low_quality": {rule: pages for rule, pages in gopher.items() if rule in QUALITY_RULES},
        "repetitive": {rule: pages for rule, pages in gopher.items() if rule in REPETITION_RULES},
    }
