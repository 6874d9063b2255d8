"""Prints what comes from outside, so that crawled text and file names stay text."""

import dataclasses
import json
import sys
from typing import TextIO

from ..notices import printable


def say(*lines: str, to: TextIO | None = None) -> None:
    """Print lines, with control characters and those that the terminal lacks spelled out."""
    stream = to or sys.stdout
    for line in lines:
        encoded = printable(line).encode(stream.encoding, "backslashreplace")
        print(encoded.decode(stream.encoding), file=stream)


def print_json(facts: object) -> None:
    print(json.dumps(facts, indent=1, default=dataclasses.asdict))
