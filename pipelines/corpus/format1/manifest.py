"""Divides the counts of a format 1 manifest among the steps that its recipe becomes."""

from typing import Any

from .recipe import migrate_recipe

# Each step's drop reasons, with their labels.
_REASONS = {
    "read": {"oversize_record": "record too large to load", "no_date": "no date"},
    "extractor": {
        "http_error": "the server sent no page",
        "not_html": "not HTML",
        "truncated": "cut short by the crawler",
        "unreadable_body": "unreadable response",
        "html_too_complex": "HTML too large or complex",
    },
    "strip_lines": {"empty": "empty", "too_long": "too long"},
    "block_domains": {"blocked_domain": "blocked domain"},
    "allow_domains": {"unlisted_domain": "domain not in the list"},
    "newest_capture": {"older_capture": "another capture of the URL was kept"},
    "allow_urls": {"unlisted_url": "URL not in the list"},
    "min_long_lines": {"too_few_long_lines": "too few long lines"},
    "clean_lines": {
        "placeholder": "placeholder text (lorem ipsum)",
        "code": "code (curly brace)",
        "too_few_sentences": "too few sentences",
    },
    "line_rules": {"too_few_sentences": "too few sentences"},
    "english_only": {"not_english": "not English"},
    "languages": {"other_language": "another language"},
    "bad_words": {"bad_word": "bad word"},
    "gopher_quality": {"low_quality": "low quality (Gopher)"},
    "gopher_repetition": {"repetitive": "repetitive (Gopher)"},
    "decontaminate": {"contaminated": "shares text with an evaluation file"},
    "near_duplicates": {"near_duplicate": "near-duplicate of another page"},
    "dedup": {"too_short_after_dedup": "too few sentences after dedup"},
}
_MASKED_KINDS = {"mask_emails": "emails", "mask_ips": "ip_addresses"}


def migrate_manifest(old: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of today's manifest. A reason that two steps share is counted for the first."""
    recipe = migrate_recipe(old["recipe"])
    unassigned = {reason: pages for step in old["steps"] for reason, pages in step["dropped"].items()}
    sizes = old["counts"]["bytes_as_read"]
    records = []
    pages_in = old["pages_in"]
    for step in [{"step": "read"}, {"step": "extractor"}, *recipe["steps"]]:
        labels = _labels_of(step)
        dropped = {reason: unassigned.pop(reason) for reason in labels if reason in unassigned}
        pages_out = pages_in - sum(dropped.values())
        records.append(
            {
                "name": step["step"],
                "pages_in": pages_in,
                "dropped": dropped,
                "pages_out": pages_out,
                "dropped_bytes": {reason: sizes.get(reason, 0) for reason in dropped},
                "labels": labels,
                "counts": _counts_of(step, old["counts"], old["recipe"]["line_rules"]),
            }
        )
        pages_in = pages_out
    return old | {"recipe": recipe, "steps": records}


def function_name(rule: str) -> str:
    return rule.partition(":")[2]


def _labels_of(step: dict[str, Any]) -> dict[str, str]:
    if step["step"] == "page_rules":
        return {function_name(rule): function_name(rule) for rule in step["functions"]}
    if step.get("reason") == "not_english_after_dedup":
        return {"not_english_after_dedup": "not English after dedup"}
    return _REASONS.get(step["step"], {})


def _counts_of(step: dict[str, Any], counts: dict[str, Any], line_rules: list[str]) -> dict[str, Any]:
    own_reasons = set(map(function_name, line_rules))
    lines = counts.get("lines", {})
    match step["step"]:
        case "clean_lines":
            return {"lines": {name: n for name, n in lines.items() if name not in own_reasons}}
        case "line_rules":
            return {"lines": {name: n for name, n in lines.items() if name in own_reasons}}
        case "dedup":
            return {"cut_as_repeats": counts.get("cut_as_repeats", {})}
        case "decontaminate":
            return {"contamination": counts.get("contamination", {})}
        case "mask_emails" | "mask_ips":
            kind = _MASKED_KINDS[step["step"]]
            return {"masked": {kind: counts.get("masked", {}).get(kind, 0)}}
    return {}
