"""Turns Arrow rows into records. Parquet, other tables and data in memory all come this way."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from ..text.kernel import Ints
from ..text.texts import Texts, arrow_numbers, as_array, valid_rows
from .columns import ColumnTypes, plain_type, types_of
from .dates import read_dates
from .fields import find_field, has_keys, holds_text, is_nested, spellings, ways_in
from .json_columns import utf8_of
from .own_columns import BESIDE_THE_TEXT, TIMESTAMP, URL, carried_names, no_such_field, records_of
from .records import ReadOptions, Records

Columns = dict[str, pa.Array]


def records_of_table(
    rows: pa.RecordBatch, location: str, options: ReadOptions, offsets: Ints, skips: Ints
) -> Records:
    """Return the records of some Arrow rows, with the columns that they carry."""
    check_schema(rows.schema, location, options)
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    text = next(find_field(columns, options.text_field), None)
    texts = Texts.blank(rows.num_rows) if text is None else texts_of(text)
    records = records_of(texts, columns, location, options, offsets, skips)
    if text is None:
        records.absent_fields["text_field"] = no_such_field(
            location, "text_field", options.text_field, columns
        )
    records.columns = _carried_columns(columns, options)
    return records


def check_schema(schema: pa.Schema, location: str, options: ReadOptions) -> None:
    """Refuse a table that has a name twice, or that cannot have a field that the options name."""
    _check_unique_names(schema, location)
    types = dict(zip(schema.names, schema.types, strict=True))
    text_type = _type_at(types, options.text_field)
    if text_type is None or not holds_text(text_type):
        raise no_such_field(location, "text_field", options.text_field, _no_rows(schema))
    for own in BESIDE_THE_TEXT:
        path = own.named_field(options)
        if path and _type_at(types, path) is None:
            raise no_such_field(location, own.setting, path, _no_rows(schema))


def carried_types(schema: pa.Schema, options: ReadOptions) -> ColumnTypes:
    """Return the columns that rows of this schema carry, as long as each of their timestamps is a date."""
    return types_of(_carried_columns(_no_rows(schema), options))


def timestamp_source(types: ColumnTypes, options: ReadOptions) -> str | None:
    """Return the column that becomes the corpus's `timestamp`, and so is carried only where it is no date."""
    names = TIMESTAMP.sources(types, options)
    return names[0] if names and not is_nested(types[names[0]]) else None


def no_url_column(inputs: str, step: str) -> UsageError:
    return UsageError(
        f"No row of {inputs} has a URL, so {step} cannot apply. A URL is taken from a column or a key of "
        f"the metadata named {' or '.join(URL.usual_names)}. Name another with --url-field, "
        f"or leave the step out with --set {step}=false."
    )


def _no_rows(schema: pa.Schema) -> Columns:
    return {field.name: pa.nulls(0, field.type) for field in schema}


def _check_unique_names(fields: Iterable[pa.Field], location: str, prefix: str = "") -> None:
    fields = list(fields)
    for name, count in Counter(field.name for field in fields).items():
        if count > 1:
            raise UsageError(
                f"{location} has {count} columns named {prefix + name!r:.200}. Give each a name of its own."
            )
    for field in fields:
        inner = [field.type.field(number) for number in range(field.type.num_fields)]
        if inner:
            _check_unique_names(inner, location, f"{prefix}{field.name}.")


def _type_at(types: Mapping[str, pa.DataType], path: str) -> pa.DataType | None:
    """Return the type of a field. It is the null type if only the values can show whether there is one."""
    if names := spellings(types, path):
        return types[names[0]]
    for name, rest in ways_in(types, path):
        kind = types[name]
        if has_keys(kind):
            return pa.null()
        inner = {field.name: field.type for field in kind} if pa.types.is_struct(kind) else {}
        if (found := _type_at(inner, rest)) is not None:
            return found
    return None


def texts_of(values: pa.Array | list[object]) -> Texts:
    """Return the values' bytes, without a copy if they are plain strings. A null is an empty text."""
    if isinstance(values, list):
        return Texts.of_bytes([utf8_of(value) if isinstance(value, str) else b"" for value in values])
    if not len(values) or not holds_text(values.type):
        return Texts.blank(len(values))
    column = values.cast(plain_type(values.type)).cast(pa.large_binary())
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, count=len(column) + 1, offset=column.offset * 8)
    # A slice of a table shares the whole table's buffer.
    texts = Texts.packed(as_array(data or b"")[bounds[0] : bounds[-1]], bounds - bounds[0])
    return texts._replace(ends=np.where(valid_rows(column), texts.ends, texts.starts))


def _carried_columns(columns: Columns, options: ReadOptions) -> Columns:
    """Return what the corpus's own four columns leave over, under its names in the shards."""
    others = _without_field(columns, options.text_field)
    source = timestamp_source(types_of(others), options)
    no_dates = _all_but_dates(others[source]) if source else None
    for own in BESIDE_THE_TEXT:
        names = own.sources(others, options)
        if names and not is_nested(others[names[0]].type):
            del others[names[0]]
    if source and no_dates is not None:
        others[source] = no_dates
    return {new_name: others[name] for name, new_name in carried_names(list(others), options).items()}


def _all_but_dates(values: pa.Array) -> pa.Array | None:
    """Return the column with nulls in place of its dates, or None if that leaves no value."""
    is_no_date = read_dates(values).is_unreadable
    if not is_no_date.any():
        return None
    rows = arrow_numbers(np.arange(len(values)), pa.int64(), valid=is_no_date)
    return values.cast(plain_type(values.type)).take(rows)


def _without_field(columns: Columns, path: str) -> Columns:
    """Remove a column or a field of a struct, and any struct that this leaves empty."""
    others = dict(columns)
    if names := spellings(columns, path):
        del others[names[0]]
        return others
    for name, rest in ways_in(columns, path):
        struct = columns[name]
        if not pa.types.is_struct(struct.type):
            continue
        children = {field.name: struct.field(field.name) for field in struct.type}
        if _type_at(types_of(children), rest) is None:
            continue
        if kept := _without_field(children, rest):
            fields = [struct.type.field(child).with_type(values.type) for child, values in kept.items()]
            others[name] = pa.StructArray.from_arrays(kept.values(), fields=fields, mask=struct.is_null())
        else:
            del others[name]
        break
    return others
