# /// script
# requires-python = "==3.11.*"
# dependencies = ["regex==2026.12.32"]
# ///
"""Writes pipelines/assets/unicode.tsv, which pins the rules to Python 3.11's view of Unicode.

Each row opens a range of code points: the first of them, their properties, and the distance to
their lower case. Punkt's classes come from `regex`, the engine that NLTK runs its patterns on.
`uv run tools/make_unicode_table.py` runs this on that Python, whichever the project uses.
"""

import re
import sys
import unicodedata
from pathlib import Path

import regex

TARGET = Path(__file__).parent.parent / "pipelines" / "assets" / "unicode.tsv"


def describe(char: str) -> str:
    """Return a row's last two columns: the letters of the properties, and the distance to the lower case."""
    # Python shows these two properties only through its choice of the final sigma.
    is_cased = f"{char}Σ".lower().endswith("ς")
    is_case_ignorable = not is_cased and f"a{char}Σ".lower().endswith("ς")
    # pipelines/text/unicode.py gives each letter its name.
    properties = {
        "s": char.isspace(),
        "b": char.splitlines() != [char],
        "d": re.match(r"\d", char),
        "w": re.match(r"\w", char),
        "u": char.isupper(),
        "l": char.islower(),
        "c": is_cased,
        "i": is_case_ignorable,
        "S": regex.match(r"\s", char),
        "D": regex.match(r"\d", char),
        "L": regex.match(r"[^\W\d]", char),
        "a": unicodedata.category(char) != "Cn",
    }
    letters = "".join(letter for letter, holds in properties.items() if holds)
    lowered = char.lower()
    # İ becomes two characters, which the kernels treat as a special case.
    shift = ord(lowered) - ord(char) if len(lowered) == 1 else 0
    return f"{letters}\t{shift}"


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit("The table is of Unicode 14. Run this with `uv run`, which finds Python 3.11.")
    rows = []
    previous = ""
    for code in range(sys.maxunicode + 1):
        description = describe(chr(code))
        if description != previous:
            rows.append(f"{code:x}\t{description}\n")
        previous = description
    TARGET.write_text("".join(rows), "ascii")


if __name__ == "__main__":
    main()
