"""Rebuild the word lists and Punkt's parameters in pipelines/assets from their pinned sources.

Needs `npm` and `micromamba` on the path. The conda package is a 500 MB download.
"""

import collections
import hashlib
import json
import pickle
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

ASSETS = Path(__file__).resolve().parent.parent / "pipelines" / "assets"
ENGLISH_PACKAGE, OTHERS_PACKAGE = "naughty-words@1.0.2", "naughty-words@1.2.0"
# English comes from the older package, and CLD3 knows neither Kabyle nor Klingon.
LEFT_OUT = ("en", "kab", "tlh", "bower", "package")
PUNKT_PACKAGE = "nltk_data=2022.05.27"
SHA256 = {
    OTHERS_PACKAGE: "c34b05e10a97ec7b9e0c3dd91d09888187c0f08d0812eaea79679795585b217e",
    "english.pickle": "5cad3758596392364e3be9803dbd7ebeda384b68937b488a01365f5551bb942c",
    "badwords/en.txt": "a506cbcf8a31935b122299f3bb1d32be6db3d0ad498765d28f365dfc4f4d7b8c",
    "punkt/abbreviations.txt": "c7baa3c333ea86629a32400663db8cfcc5c6d61a37107ddeac60111b550806cd",
    "punkt/sentence_starters.txt": "9288e8cdec3ce0026b82851a145d0b5c3cfbbe64e1ea6dfa0c41d55f2e53c858",
    "punkt/collocations.tsv": "ba850bde20b6d640723a51f3e747f0f4f19c98938f1d67d2692a5595c2cc48e3",
    "punkt/orthography.tsv": "b907db07477c8d682c83331ad38b56178e77120c4ff55bb799bf43044e75d305",
}


def verified(name: str, data: bytes) -> bytes:
    digest = hashlib.sha256(data).hexdigest()
    if digest != SHA256[name]:
        raise SystemExit(f"{name} has SHA-256 {digest}, not {SHA256[name]}. Check the package it came from.")
    return data


def write(name: str, lines: Iterable[str]) -> None:
    data = "".join(f"{line}\n" for line in lines).encode()
    path = ASSETS / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(verified(name, data) if name in SHA256 else data)
    print(f"Wrote {name}")


def word_lists(package: str, scratch: Path) -> dict[str, list[str]]:
    """By language. A regional list joins that of its language."""
    name = subprocess.check_output(["npm", "pack", "--loglevel=error", package], cwd=scratch, text=True)
    tarball, lists = scratch / name.strip(), collections.defaultdict[str, list[str]](list)
    if package in SHA256:
        verified(package, tarball.read_bytes())
    with tarfile.open(tarball) as archive:
        for member in sorted(filter(re.compile(r"package/[\w-]+\.json").fullmatch, archive.getnames())):
            file = archive.extractfile(member)
            assert file is not None
            lists[Path(member).stem.partition("-")[0]] += json.load(file)
    return lists


def fetch_bad_words(scratch: Path) -> None:
    write("badwords/en.txt", word_lists(ENGLISH_PACKAGE, scratch)["en"])
    for language, words in word_lists(OTHERS_PACKAGE, scratch).items():
        if language not in LEFT_OUT:
            write(f"badwords/{language}.txt", dict.fromkeys(map(str.strip, words)))


def fetch_punkt(scratch: Path) -> None:
    prefix = scratch / "env"
    create = ["micromamba", "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
    subprocess.run([*create, "--override-channels", "--channel", "conda-forge", PUNKT_PACKAGE], check=True)
    (path,) = prefix.rglob("punkt/PY3/english.pickle")
    # Loading a pickle can run code, so the hash is checked first. This one imports nltk.
    params = pickle.loads(verified(path.name, path.read_bytes()))._params
    write("punkt/abbreviations.txt", sorted(params.abbrev_types))
    write("punkt/sentence_starters.txt", sorted(params.sent_starters))
    write("punkt/collocations.tsv", sorted(f"{first}\t{second}" for first, second in params.collocations))
    write("punkt/orthography.tsv", sorted(f"{word}\t{flags}" for word, flags in params.ortho_context.items()))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        fetch_bad_words(Path(scratch))
        fetch_punkt(Path(scratch))


if __name__ == "__main__":
    main()
