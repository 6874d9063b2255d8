"""c4forge recipes"""

import argparse
import sys

from ..recipes.names import named_recipe_descriptions
from . import arguments
from .terminal import say

SUMMARY = "list the named recipes, or print one as a file that --recipe reads"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", metavar="RECIPE", help="a recipe's name or a TOML file")
    arguments.add_recipe_changes(parser)
    parser.add_argument("--bad-words", action="store_true", help="print its bad words, one a line")


def run(args: argparse.Namespace) -> int:
    if not (args.recipe or args.set or args.steps or args.bad_words):
        say(*(f"{name:<20} {description}" for name, description in named_recipe_descriptions().items()))
        return 0

    from ..recipes.parts import bad_words_of
    from ..recipes.printing import as_toml

    recipe = arguments.recipe_of(args)
    text = "".join(f"{word}\n" for word in bad_words_of(recipe)) if args.bad_words else as_toml(recipe)
    # Both are read back as UTF-8, whatever the locale.
    sys.stdout.buffer.write(text.encode())
    return 0
