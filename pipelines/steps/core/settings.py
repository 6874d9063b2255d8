"""Typed settings: the types that steps declare, and how values are checked and described."""

import ast
import functools
import inspect
import itertools
import os
import textwrap
import typing
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self

import msgspec
from msgspec import Meta
from msgspec import inspect as types

from ...errors import UsageError

# No line break of any kind, and nothing that UTF-8 cannot hold.
_IN_ONE_LINE = r"[^\0\n\v\f\r\x1c-\x1e\x85\u2028\u2029\ud800-\udfff]"

Count = Annotated[int, Meta(ge=0, le=10**9)]
Positive = Annotated[int, Meta(ge=1, le=10**9)]
UpTo100 = Annotated[int, Meta(ge=1, le=100)]
Number = Annotated[float, Meta(ge=0, le=10**9)]
Share = Annotated[float, Meta(ge=0, le=1)]
# A type's description is its name in messages and in the reference.
OneLine = Annotated[str, Meta(pattern=rf"\A{_IN_ONE_LINE}*\Z", description="one line of text")]
Phrase = Annotated[str, Meta(pattern=rf"\A{_IN_ONE_LINE}+\Z", description="one line of text")]
Phrases = Annotated[
    tuple[Phrase, ...], Meta(description="a list of strings, none empty or with a line break")
]
# A file or a folder. It may be relative to the recipe's file. A build notices when its content changes.
FilePath = Annotated[str, Meta(pattern=rf"\A{_IN_ONE_LINE}+\Z", description="a file")]
FilePaths = Annotated[tuple[FilePath, ...], Meta(description="a list of files")]

_PLAIN_TYPES = (
    types.BoolType,
    types.IntType,
    types.FloatType,
    types.StrType,
    types.LiteralType,
    types.NoneType,
)


class Setting(NamedTuple):
    """One field of a `Settings` class."""

    name: str
    annotation: Any
    default: Any
    # Whether it has no default, so that the user must give it.
    is_required: bool = False

    @property
    def accepts(self) -> str:
        """The values that it accepts, in words."""
        return _describe(types.type_info(self.annotation))

    def takes(self, kind: type[types.Type]) -> bool:
        """Say whether one form of its value is of this kind, such as `msgspec.inspect.StrType`."""
        return any(isinstance(form, kind) for form in _forms(types.type_info(self.annotation)))

    def takes_list_of(self, kind: type[types.Type]) -> bool:
        for form in _forms(types.type_info(self.annotation)):
            match form:
                case (
                    types.VarTupleType(item_type=item)
                    | types.ListType(item_type=item)
                    | types.TupleType(item_types=(item, *_))
                ):
                    return any(isinstance(item_form, kind) for item_form in _forms(item))
        return False

    @property
    def takes_list(self) -> bool:
        return self.takes_list_of(types.Type)

    @property
    def takes_text(self) -> bool:
        return self.takes(types.StrType) or self.takes(types.LiteralType)

    @property
    def is_plain(self) -> bool:
        """Whether a recipe file and a manifest can hold all its values."""
        return _is_plain(types.type_info(self.annotation))

    def checked(self, value: object, owner: str) -> Any:
        """Return the value in the setting's type, or refuse it. One string may stand for a list of one."""
        # A file that is not named yet has a blank default, which a printed recipe must be able to give back.
        if value == self.default == "":
            return value
        given = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(given, str) and self.takes_list and not self.takes_text:
            given = [given]
        if isinstance(given, list | tuple):
            given = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in given]
        try:
            return msgspec.convert(given, self.annotation)
        except msgspec.ValidationError, OverflowError, UnicodeEncodeError:
            raise UsageError(f"{owner}{self.name} must be {self.accepts}, not {value!r:.80}.") from None

    def paths_in(self, value: Any) -> list[str]:
        """Return the paths that a value of this setting holds."""
        if isinstance(value, list | tuple):
            return list(value) if _takes_paths(self.annotation) else []
        is_path = FilePath in (self.annotation, *typing.get_args(self.annotation))
        return [value] if is_path and isinstance(value, str) and value else []


# msgspec makes every subclass frozen too, and the decorator tells type checkers so.
@typing.dataclass_transform(frozen_default=True)
class Settings(msgspec.Struct, frozen=True, dict=True):
    """A frozen object whose fields are its settings. Each has a type and a docstring below it."""

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return _settings_of(cls)

    @classmethod
    def setting_docs(cls) -> dict[str, str]:
        """Return the docstring of each setting. Python does not keep those, so they come from the source."""
        docs: dict[str, str] = {}
        for owner in reversed(cls.__mro__):
            if issubclass(owner, Settings):
                docs |= _field_docstrings(owner)
        return docs

    @classmethod
    def checked_value(cls, name: str, value: object, prefix: str) -> Any:
        """Return a value in the type of this setting, or refuse it."""
        return cls.settings()[name].checked(value, prefix)

    def values(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def replace(self, **values: Any) -> Self:
        """Return a copy with some settings changed. The values are not checked."""
        return msgspec.structs.replace(self, **values)

    def paths(self) -> list[str]:
        """Return the paths in all the settings."""
        return [
            path for name, value in self.values().items() for path in self.settings()[name].paths_in(value)
        ]

    def with_paths(self, convert: Callable[[str], str]) -> Self:
        """Return a copy in which each path has been converted."""
        changes: dict[str, Any] = {}
        for name, value in self.values().items():
            if paths := tuple(map(convert, self.settings()[name].paths_in(value))):
                changes[name] = paths[0] if isinstance(value, str) else type(value)(paths)
        return self.replace(**changes)


@functools.lru_cache(256)
def _settings_of(owner: type[Settings]) -> dict[str, Setting]:
    settings = {}
    for field in msgspec.structs.fields(owner):
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        settings[field.name] = Setting(field.name, field.type, default, field.required)
    return settings


def _takes_paths(annotation: Any) -> bool:
    """Say whether one form of a type is a list of paths."""
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) in (list, tuple):
        return FilePath in arguments
    return any(map(_takes_paths, arguments))


def _is_plain(kind: types.Type) -> bool:
    match kind:
        case (
            types.Metadata(type=inner) | types.VarTupleType(item_type=inner) | types.ListType(item_type=inner)
        ):
            return _is_plain(inner)
        case types.DictType(key_type=types.StrType(), value_type=inner):
            return _is_plain(inner)
        case types.UnionType(types=members) | types.TupleType(item_types=members):
            return all(map(_is_plain, members))
    return isinstance(kind, _PLAIN_TYPES)


def _field_docstrings(owner: type) -> dict[str, str]:
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    except OSError, TypeError, SyntaxError:
        # A class from a notebook has no file.
        return {}
    assert isinstance(definition, ast.ClassDef)
    docs = {}
    for statement, following in itertools.pairwise(definition.body):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = " ".join(text.split())
    return docs


def _forms(kind: types.Type) -> list[types.Type]:
    """Return the members of a union, or else the type itself, without their descriptions."""
    if isinstance(kind, types.Metadata):
        return _forms(kind.type)
    if isinstance(kind, types.UnionType):
        return [form for member in kind.types for form in _forms(member)]
    return [kind]


def _describe(kind: types.Type) -> str:
    match kind:
        case types.Metadata(extra_json_schema={"description": str(description)}):
            return description
        case types.Metadata():
            return _describe(kind.type)
        case types.UnionType():
            return " or ".join(_describe(form) for form in kind.types if not isinstance(form, types.NoneType))
        case types.BoolType():
            return "true or false"
        case types.IntType():
            return f"a whole number{_describe_range(kind.ge, kind.le)}"
        case types.FloatType():
            return f"a number{_describe_range(kind.ge, kind.le)}"
        case types.LiteralType():
            return " or ".join(f'"{choice}"' for choice in kind.values)
        case types.DictType():
            return f"a table in which each value is {_describe(kind.value_type)}"
        case types.VarTupleType() | types.ListType():
            return f"a list in which each item is {_describe(kind.item_type)}"
        case types.TupleType():
            return f"a list of {len(kind.item_types)} items, each {_describe(kind.item_types[0])}"
    return "text"


def _describe_range(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f" from {low:,.10g} to {high:,.10g}"
