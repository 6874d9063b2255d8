"""Paths that lead into a column's structs and maps, such as `meta.score`."""

import re
from collections.abc import Mapping

import pyarrow as pa

from ...errors import UsageError
from ...inputs.columns import cast_values, is_string, plain_type
from .batch import Batch

# The name of a column, and then those of the fields within it.
ColumnPath = tuple[str, ...]


def path_of(written: str) -> ColumnPath:
    """Split a path at its dots. A name that holds a dot stands in `backticks`."""
    return tuple(name.strip("`") for name in re.findall(r"`[^`]+`|[^.]+", written)) or (written,)


def values_at(pages: Batch, path: ColumnPath) -> pa.Array:
    """Return a field's values, with NaN as null. They are all null if these pages lack it."""
    import pyarrow.compute as pc  # It is slow to load, and most builds read no column.

    values = pages.column(path[0])
    values = cast_values(values, plain_type(values.type))
    for name in path[1:]:
        if pa.types.is_map(values.type) and is_string(values.type.key_type):
            values = pc.map_lookup(values, pa.scalar(name, values.type.key_type), "first")
        elif pa.types.is_struct(values.type) and name in values.type.names:
            values = pc.struct_field(values, [name])
        else:
            # A batch of JSON Lines has only the fields that its own rows have.
            return pa.nulls(len(pages))
    if values.type == pa.float16():
        values = values.cast(pa.float32())
    return pc.if_else(pc.is_nan(values), None, values) if pa.types.is_floating(values.type) else values


def check_path(path: ColumnPath, types: Mapping[str, pa.DataType], step_name: str) -> None:
    """Raise a `UsageError` if a column of these types has no such field."""
    kind = types.get(path[0], pa.null())
    for name in path[1:]:
        if pa.types.is_null(kind) or pa.types.is_map(kind):
            return
        if name not in getattr(kind, "names", ()):
            raise UsageError(
                f"{step_name} needs {'.'.join(path)!r:.80}, and {kind!s:.200} has no {name!r:.80}."
            )
        kind = kind.field(name).type
