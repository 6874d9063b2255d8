"""Reads a task's examples from the files that benchmarks publish and people save."""

import csv
import io
import itertools
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from .errors import UsageError
from .tasks import Example, Row, Task

MAX_BYTES = 2**31 - 1
HEADER_ROWS = 20
TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".zip"}
QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+"(?![^\t\n])')

Rows = Iterable[tuple[int, Row]]
Layouts = list[dict[str, list[str]]]


def load_examples(task: Task, paths: list[str], columns: dict[str, str], training: bool) -> list[Example]:
    layouts = _layouts(task, columns)
    examples = []
    for path, rows in _pair(task, paths, layouts) or ((path, _rows(task, path, layouts)) for path in paths):
        found = list(_examples(task, path, rows, layouts))
        if not found:
            raise UsageError(f"{path} holds no examples. Give a file with at least one row of data.")
        examples += found
    if training:
        examples = [kept for example in examples for kept in task.for_training(example)]
    if not examples:
        raise UsageError(
            f"{task.name} trains on true examples only, and {', '.join(paths)} has none. Add some."
        )
    return examples


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _layouts(task: Task, columns: dict[str, str]) -> Layouts:
    """For each set of columns that the task takes, the names that a file may give to each."""
    specs = [[column.split("|") for column in layout.split()] for layout in task.columns.split(",")]
    layouts = [{names[0]: names for names in spec} for spec in specs]
    mapped = {ours.lower(): [theirs] for ours, theirs in columns.items()}
    if fitting := [layout | mapped for layout in layouts if mapped.keys() <= layout.keys()]:
        return fitting
    known = " or ".join(", ".join(layout) for layout in layouts)
    raise UsageError(f"--columns maps {', '.join(columns)}, but {task.name} has {known}. Write OURS=THEIRS.")


def _match(header: Iterable[str], layouts: Layouts) -> dict[str, str | None]:
    """The file's name for each of our columns, in the layout that lacks the fewest."""
    theirs = {_key(name): name for name in header}
    matches = [
        {
            ours: next((theirs[key] for key in map(_key, names) if key in theirs), None)
            for ours, names in layout.items()
        }
        for layout in layouts
    ]
    return min(matches, key=lambda match: [*match.values()].count(None))


def _examples(task: Task, path: str, rows: Rows, layouts: Layouts) -> Iterator[Example]:
    match: dict[str, Any] = {}
    header: Any = None
    for number, row in rows:
        if row.keys() != header:
            header, match = row.keys(), _match(row, layouts)
        try:
            if missing := [ours for ours, theirs in match.items() if theirs is None]:
                raise ValueError(
                    f"{task.name} needs the column {' and '.join(missing)}, and found {str([*row])[:300]}. "
                    f"Name the columns in a header, or map them with --columns {missing[0]}=NAME"
                )
            yield task.write(task, {ours: _value(task, ours, row[theirs]) for ours, theirs in match.items()})
        except ValueError as error:
            raise UsageError(f"{path}, row {number}: {error}.") from None


def _value(task: Task, column: str, value: Any) -> Any:
    if value is None:
        raise ValueError(f"{column} has no value. Fill it in, or remove the row")
    if column == "label":
        return _label(task, value)
    if column in ("answers", "entities", "candidates"):
        if isinstance(value, str) and re.match(r"""\[["'{\]]|\{["']""", value):
            raise ValueError(f"{column} is a list printed as text. Save the file as JSON Lines or Parquet")
        items = value if isinstance(value, list) else [value] * (value != "")
        if not items:
            raise ValueError(f"{column} is empty. Remove the rows that have none")
        return [_value(task, "text", item.get("text") if isinstance(item, dict) else item) for item in items]
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{column} is {str(value)[:60]}, not text. Choose another column with --columns")
    return str(value).encode().decode()  # JSON can hold half a surrogate pair, which no tokenizer takes.


def _label(task: Task, value: Any) -> float:
    text = str(value).strip()
    number = float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?([eE][+-]?\d+)?", text) else -1
    if not task.labels:
        if 0 <= number <= 5:
            return number
        raise ValueError(f"the label {value!r} is not a score. Use a number from 0 to 5")
    words = {_key(word): index for index, word in enumerate(task.labels)}
    if len(task.labels) == 2:
        # Entailment is number 0, and yet it is what "true" means.
        true = int(task.labels[0] != "entailment")
        words |= {"true": true, "yes": true, "false": 1 - true, "no": 1 - true}
    if number in range(len(task.labels)) or _key(text) in words:
        return words.get(_key(text), int(number))
    known = ", ".join(f"{index} or {word}" for index, word in enumerate(task.labels))
    raise ValueError(f"the label {value!r} is not one of {task.name}'s. Use {known}")


def _bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            content = _limited(path, file)
        if not content.startswith(b"PK\3\4"):
            return content
        archive = zipfile.ZipFile(io.BytesIO(content))
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise UsageError(f"{path} holds {len(names)} files. Unpack it, or save a workbook as CSV.")
        return _limited(path, archive.open(names[0]))
    except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} cannot be read ({error}). Check the path and the file.") from None


def _limited(path: str, file: IO[bytes]) -> bytes:
    content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} passes the limit of {MAX_BYTES:,} bytes. Split it into several files.")
    return content


def _text(path: str, content: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start:,}). Save it as UTF-8.") from None


def _pair(task: Task, paths: list[str], layouts: Layouts) -> list[tuple[str, Rows]]:
    """The rows of two line-aligned text files, or nothing if the paths are something else."""
    if (
        len(paths) != 2
        or "input" not in layouts[0]
        or TABLE_SUFFIXES & {Path(p).suffix.lower() for p in paths}
    ):
        return []
    sources, references = (_text(path, _bytes(path)).split("\n") for path in paths)
    for side in (sources, references):
        while side and not side[-1].strip():
            side.pop()
    if None not in _match(re.split("[\t,;]", "".join(sources[:1])), layouts).values():
        return []  # Spreadsheets save tables as .txt too.
    if len(sources) != len(references):
        raise UsageError(
            f"{paths[0]} has {len(sources):,} lines and {paths[1]} has {len(references):,}. "
            "Give one reference for each line of the source."
        )
    header = [names[0] for names in layouts[0].values()]
    lines = enumerate(zip(sources, references, strict=True), 1)
    return [
        (paths[0], ((at, dict(zip(header, two, strict=True))) for at, two in lines if "".join(two).strip()))
    ]


def _rows(task: Task, path: str, layouts: Layouts) -> Rows:
    content = _bytes(path)
    try:
        if content.startswith(b"PAR1"):
            import pyarrow.parquet

            records = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read().to_pylist()
        elif re.match(r'\s*(\[\s*)?\{\s*"', text := _text(path, content)) or ".json" in Path(path).suffix:
            records = _json_records(text)
        else:
            return _table(task, path, text, layouts)
        return list(enumerate((row for record in records for row in _flat(record)), 1))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged ({error}). Mend it, or save it again.") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} has a record of an unknown shape ({error!r}). Use flat rows.") from None


def _json_records(text: str) -> Iterator[Any]:
    """One document, an array, or a document on each line."""
    decoder, start, end = json.JSONDecoder(), re.compile(r"\S"), 0
    while found := start.search(text, end):
        value, end = decoder.raw_decode(text, found.start())
        yield from value if isinstance(value, list) else [value]


def _flat(record: Row) -> Iterator[Row]:
    """The rows in a record: SQuAD, ReCoRD and MultiRC nest many, each in its own way."""
    passage = record.get("passage")
    if isinstance(parts := record.get("data", record.get("paragraphs")), list):
        yield from (row for part in parts for row in _flat(part))
    elif "qas" in record and isinstance(passage, dict):
        entities = sorted({passage["text"][span["start"] : span["end"] + 1] for span in passage["entities"]})
        for query in record["qas"]:
            answers = sorted({answer["text"] for answer in query.get("answers", [])})
            yield query | {"passage": passage["text"], "entities": entities, "answers": answers}
    elif "qas" in record:
        yield from (question | {"context": record["context"]} for question in record["qas"])
    elif isinstance(passage, dict) and "questions" in passage:
        for question in passage["questions"]:
            shared = {"paragraph": passage["text"], "question": question["question"]}
            yield from (answer | shared | {"answer": answer["text"]} for answer in question["answers"])
    elif record:
        row = {key: value for key, value in record.items() if not isinstance(value, dict)}
        nested = (key for key in record if key not in row)
        yield row | {f"{key}.{inner}": value for key in nested for inner, value in record[key].items()}


def _header(task: Task, text: str, layouts: Layouts) -> tuple[int, str, list[str]]:
    """The lines before the data, the delimiter, and the early line that names the most of our columns."""
    tried = [
        (number, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True)))
        for number, line in enumerate(text.split("\n", HEADER_ROWS)[:HEADER_ROWS], 1)
        for mark in "\t,;|"
    ]

    def fit(attempt: tuple[int, str, list[str]]) -> tuple[int, bool, bool]:
        _, mark, cells = attempt
        split = len([*filter(None, cells)]) > 1
        return sum(map(bool, _match(cells, layouts).values())), split and mark == "\t", split

    number, mark, cells = max(tried, key=fit)
    if task.name == "cola" and len(cells) >= 4 and cells[1].strip()[:1].isdigit():
        return number - 1, mark, ["source", "label", "mark", "sentence"]
    return number, mark, cells


def _table(task: Task, path: str, text: str, layouts: Layouts) -> Rows:
    csv.field_size_limit(MAX_BYTES)
    above, mark, header = _header(task, text, layouts)
    keys = [_key(name) for name in header]
    if twice := [name for name in _match(header, layouts).values() if name and keys.count(_key(name)) > 1]:
        raise UsageError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    body = "".join(text.split("\n", above)[above:])
    # GLUE's quotes are part of the text. A program that quotes cells leaves no quote outside of them.
    bare = mark == "\t" and '"' in QUOTED_CELL.sub("", body)
    reader = csv.reader(io.StringIO(body), delimiter=mark, quotechar=None if bare else '"', strict=True)
    number = above + 1
    try:
        for cells in reader:
            # A header that lacks a column is the likelier cause of a long row, and is reported instead.
            if "".join(cells[len(header) :]).strip() and all(_match(header, layouts).values()):
                raise csv.Error(f"it has {len(cells)} cells, and the header has {len(header)}")
            if "".join(cells).strip() and cells != header:
                yield number, dict(itertools.zip_longest(header, cells[: len(header)]))
            number = above + 1 + reader.line_num
    except csv.Error as error:
        raise UsageError(
            f"{path}, row {number}: {error}. Quote each cell that holds {mark!r} or a quote."
        ) from None
