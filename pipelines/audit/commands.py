"""The subcommands that look at a corpus, and what they print."""

import argparse
import dataclasses
import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..reasons import label_of
from ..recipe_files import load_recipe, parse_settings
from ..terminal import say

if TYPE_CHECKING:
    from .explain import Capture, Page
    from .verdicts import Line

_TEXT_WIDTH = 400


def _print_json(facts: object) -> None:
    print(json.dumps(facts, indent=1, default=dataclasses.asdict))


def _print_lines(lines: list[Line]) -> None:
    from .verdicts import line_label

    for line in lines:
        why = line_label(line.verdict) + (f' ("{line.phrase}")' if line.phrase else "")
        text = line.text[:_TEXT_WIDTH] + "..." * (len(line.text) > _TEXT_WIDTH)
        say(f"  + {text}" if line.verdict == "kept" else f"  - [{why}] {text}")


def _name(page: Page) -> str:
    place = f"{page.input}, record {page.record:,}"
    return f"{page.url} ({page.date or 'no date'}; {place})" if page.url else place


def _outcome(fate: str, detail: str) -> str:
    label = "kept" if fate == "kept" else f"dropped: {label_of(fate)}"
    return f"{label} ({detail})" if detail else label


def _print_capture(capture: Capture) -> None:
    outcome = _outcome(capture.fate, capture.detail)
    say(_name(capture.page), f"  {outcome}{f' in {capture.shard}' if capture.shard else ''}")
    if capture.replaced_by:
        say(f"  replaced by {_name(capture.replaced_by)}")
    if capture.masked_addresses:
        say(f"  addresses masked: {capture.masked_addresses:,}")
    if not capture.page.url:
        say("  Its text cannot be shown: the input is gone or has changed.")
    _print_lines(capture.lines)
    for repeat in capture.repeats:
        say(f"  Cut as a repeat: {(repeat.text or '')[:_TEXT_WIDTH]}", f"    kept by {_name(repeat.kept_by)}")


def explain(args: argparse.Namespace) -> int:
    from .explain import Explainer

    found = Explainer(args.corpus).explain(args.url)
    if args.json:
        _print_json(found)
        return 0 if found.captures else 1
    for number, capture in enumerate(found.captures):
        say(*[""] * bool(number))
        _print_capture(capture)
    if more := sum(found.fates.values()) - len(found.captures):
        say("", f"{more:,} more captures of this URL were dropped.")
    if not found.captures:
        say(f"No whole record of the inputs has this URL. It was looked up as {found.compared_as}")
    return 0 if found.captures else 1


def try_text(args: argparse.Namespace) -> int:
    from ..named.pins import pin
    from ..text.texts import Texts
    from .verdicts import judge_text

    # A text has no URL, so the lists of URLs and domains do not apply.
    no_lists = dict.fromkeys(("allow_urls", "allow_domains", "block_domains"), ())
    recipe = pin(load_recipe(args.recipe, **parse_settings(args.set)).changed(no_lists))
    try:
        with open(
            sys.stdin.fileno() if args.file == "-" else args.file,
            encoding="utf-8-sig",
            closefd=args.file != "-",
        ) as file:
            text = file.read(recipe.max_record_bytes + 1)
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read {args.file} as UTF-8 text: {error}") from None
    if len(text) > recipe.max_record_bytes:
        raise UsageError(f"{args.file} is over the limit for one page, {recipe.max_record_bytes:,} bytes.")
    judged = judge_text(Texts.of([text]), recipe)
    if args.json:
        _print_json(judged)
    else:
        _print_lines(judged.lines)
        say(f"On its own, this page is {_outcome(judged.fate, judged.detail)}.")
    return 0


def report(args: argparse.Namespace) -> int:
    from .report import make_report

    page, target = make_report([args.corpus, *filter(None, [args.other])]), Path(args.output)
    if target.exists() and b"<title>c4forge report</title>" not in target.read_bytes()[:1000]:
        raise UsageError(f"{target} exists and is no c4forge report. Choose another --output.")
    target.write_text(page, "utf-8")
    say(f"Wrote {target}. It quotes dropped pages, so look before you share it.")
    return 0


def verify(args: argparse.Namespace) -> int:
    from .verify import verify_corpus

    problems = verify_corpus(args.corpus, args.deep)
    if args.json:
        _print_json({"ok": not problems, "problems": problems})
    else:
        checked = "its manifest and its recipe" if args.deep else "its manifest"
        say(*(f"{found.path}: {found.problem}" for found in problems))
        say(f"{args.corpus} {'does not match' if problems else 'matches'} {checked}.")
    return int(bool(problems))


def show(args: argparse.Namespace) -> int:
    from .export import sample_documents

    documents = sample_documents(args.corpus, args.split, args.count, args.seed)
    if args.json:
        _print_json(documents)
        return 0
    for document in documents:
        say(
            "",
            f"{document['url']} ({', '.join(filter(None, (document['timestamp'], document.get('reason'))))})",
        )
        lines = [part for line in document["text"].split("\n") for part in textwrap.wrap(line, 100)]
        say(*(f"  {line}" for line in lines[:8]), *["  ..."] * (len(lines) > 8))
    return 0


def export(args: argparse.Namespace) -> int:
    from .export import export_jsonl

    say(f"Wrote {len(export_jsonl(args.corpus, args.folder)):,} files to {args.folder}.")
    return 0
