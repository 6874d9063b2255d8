"""Prints what comes from outside, so that crawled text and file names stay text."""

import dataclasses
import json
import sys
from typing import TextIO

from ..notices import printable


def say(*lines: str, to: TextIO | None = None) -> None:
    """Print lines, with control characters and those that the terminal lacks spelled out."""
    stream = to or sys.stdout
    # A stream in memory has no encoding.
    encoding = stream.encoding or "utf-8"
    for line in lines:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def print_json(facts: object) -> None:
    print(json.dumps(facts, indent=1, default=dataclasses.asdict))
