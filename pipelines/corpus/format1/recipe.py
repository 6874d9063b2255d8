"""Turns the 48 settings of a format 1 recipe into a list of steps."""

from collections.abc import Mapping
from typing import Any

# Only a recipe of format 1 has this setting.
ORDER_SETTING = "filter_before_dedup"
# What the release printed in place of a list that the user had yet to give.
_MISSING_LIST = "<your file>"
_OF_THE_RECIPE = ("name", "text_field", "max_record_bytes", "require_date", "url_cut_marks", "rule_folder")
_OF_CLEAN_LINES = (
    *("max_word_chars", "citations", "numbered_citations", "strip_after_citations", "end_marks"),
    *("bad_endings", "min_words_per_line", "placeholder_phrases", "script_phrases", "code_marks"),
    *("policy_phrases", "min_sentences"),
)

Fields = Mapping[str, Any]
StepFields = dict[str, Any]


def migrate_recipe(old: Fields) -> dict[str, Any]:
    """Return the recipe's own settings and its `steps`. The settings of absent steps are left out."""
    filters = _filters(old)
    dedup = _dedup(old)
    steps = _reading(old) + _cleaning(old)
    steps += filters + dedup if old[ORDER_SETTING] else dedup + filters
    steps += [{"step": name} for name in ("mask_emails", "mask_ips") if old[name]]

    is_cut_after_filters = old[ORDER_SETTING] and old["dedup"] != "none"
    if is_cut_after_filters or old["mask_emails"] or old["mask_ips"]:
        steps += _second_check(filters)
    steps.append(_step(old, "split", "validation_one_in"))
    return {name: old[name] for name in _OF_THE_RECIPE} | {"steps": steps}


def _step(old: Fields, name: str, *settings: str, **main_setting: Any) -> StepFields:
    return {"step": name, **main_setting, **{setting: old[setting] for setting in settings}}


def _given_list(value: Any) -> Any:
    return [] if value in (_MISSING_LIST, [_MISSING_LIST]) else value


def _reading(old: Fields) -> list[StepFields]:
    steps = [_step(old, "strip_lines", "header_prefixes", "max_page_chars")]
    for name in ("block_domains", "allow_domains"):
        if old[name]:
            steps.append(_step(old, name, domains=_given_list(old[name])))
    steps.append(_step(old, "newest_capture"))
    if old["allow_urls"]:
        steps.append(_step(old, "allow_urls", files=_given_list(old["allow_urls"])))
    return steps


def _cleaning(old: Fields) -> list[StepFields]:
    steps = []
    if old["min_long_lines"]:
        steps.append(_step(old, "min_long_lines", "long_line_chars", lines=old["min_long_lines"]))
    if old["clean_lines"]:
        steps.append(_step(old, "clean_lines", *_OF_CLEAN_LINES))
    for name in ("line_rules", "page_rules"):
        if old[name]:
            steps.append(_step(old, name, functions=old[name]))
    return steps


def _filters(old: Fields) -> list[StepFields]:
    steps = []
    if old["languages"]:
        steps.append(_step(old, "languages", "min_language_probability", codes=old["languages"]))
    elif old["english_only"]:
        steps.append(_step(old, "english_only", "min_english_probability"))
    if old["bad_words"]:
        steps.append(_step(old, "bad_words", "bad_word_share", words=old["bad_words"]))
    steps += [{"step": name} for name in ("gopher_quality", "gopher_repetition") if old[name]]
    if old["decontaminate"]:
        # An item that was shorter than a run matched nothing.
        settings = {"files": old["decontaminate"], "min_item_words": old["contamination_words"]}
        steps.append(_step(old, "decontaminate", "contamination_words", **settings))
    return steps


def _dedup(old: Fields) -> list[StepFields]:
    steps = []
    if old["near_duplicates"]:
        steps.append(_step(old, "near_duplicates", "shingle_words", "minhash_bands", "minhash_band_size"))
    if old["dedup"] != "none":
        steps.append(_step(old, "dedup", "span_sentences", unit=old["dedup"]))
    return steps


def _second_check(filters: list[StepFields]) -> list[StepFields]:
    """Return the filters that looked again at a page whose text had changed."""
    by_name = {step["step"]: step for step in filters}
    if "english_only" in by_name:
        return [by_name["english_only"] | {"reason": "not_english_after_dedup"}]
    if "languages" in by_name:
        return [by_name[name] for name in ("languages", "bad_words") if name in by_name]
    return []
