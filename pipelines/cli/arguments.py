"""The arguments that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..recipes.recipe import Recipe


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a file, folder, glob, URL, hf:// data set, crawl id or wet.paths.gz",
    )
    add_input_options(parser)


def add_input_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--base-url", metavar="URL", help="where crawls lie (default: Common Crawl's web server)")
    add("--source", choices=("wet", "warc"), type=str.lower, default="wet", help="which files of a crawl")
    add("--max-files", type=int, metavar="N", help="take only the first N files by name")
    add("--sample", type=float, metavar="FRACTION", help="take this share of the files, always the same ones")


def input_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "base_url": args.base_url,
        "max_files": args.max_files,
        "sample": args.sample,
        "source": args.source,
    }


def add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe", default="c4", help="one of `c4forge recipes`, or a TOML file (default: c4)"
    )
    add_recipe_changes(parser)


def add_recipe_changes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--steps", metavar="A,B,...", help="run only these steps, in this order; `none` only converts")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="add, remove or change a step; repeatable",
    )


def recipe_of(args: argparse.Namespace) -> Recipe:
    from ..recipes.loading import load_changed_recipe
    from ..recipes.typed_values import Typed, parse_settings

    changes = parse_settings(args.set)
    if args.steps is not None:
        changes["steps"] = args.steps
    for setting in ("text_field", "url_field", "id_field", "date_field"):
        if path := getattr(args, setting, None):
            changes[setting] = path
    if getattr(args, "columns", None) is not None:
        changes["columns"] = Typed(args.columns)
    return load_changed_recipe(args.recipe or "c4", changes)


def add_job(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add_recipe(parser)
    add = parser.add_argument
    add("--text-field", metavar="NAME", help="a table's column with the text, or a dotted path to it")
    add("--url-field", metavar="NAME", help="the same for the URL (default: url, uri and the like)")
    add("--id-field", metavar="NAME", help="the same for the id (default: record_id, id and the like)")
    add("--date-field", metavar="NAME", help="the same for the date (default: timestamp, date and the like)")
    add("--columns", metavar="A,B,...", help="carry only these other columns of a table, or `none`")
    add(
        "--runner",
        choices=("local", "spark", "dataflow"),
        type=_runner,
        default="local",
        help="where it runs (default: local)",
    )
    add(
        "--workers",
        type=int,
        metavar="N",
        help="processes here (default: one a core), or machines on Dataflow",
    )


def _runner(name: str) -> str:
    """Take Beam's names too, such as DataflowRunner."""
    return name.lower().removesuffix("runner")


def add_corpus(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help="a finished corpus")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
