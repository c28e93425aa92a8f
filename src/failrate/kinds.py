"""What a kind of check, system, environment or perturbation declares its spec keys with.

A kind's module is also imported by worker processes, which never read a spec and must not pay
for pydantic. So a `Block` is a plain class, and becomes a pydantic model when it is first parsed.
"""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from failrate.errors import BadInput
from failrate.text import clip, parse_rate

if TYPE_CHECKING:
    from pydantic import BaseModel, ConfigDict

STRICT: ConfigDict = {
    "extra": "forbid",
    "defer_build": True,
    "populate_by_name": True,
    "allow_inf_nan": False,
}
"""The pydantic settings of every block of a spec."""


_F = TypeVar("_F", bound=Callable[..., Any])


def _cached(function: _F) -> _F:
    """`functools.cache`, which mypy doesn't let a class be passed to."""
    return cast("_F", functools.cache(function))


class Block:
    """A mapping in a spec, with one annotated attribute for each key.

    `Where.parse` validates data against it. Its docstring and its keys' descriptions go into the
    JSON Schema for editors.
    """

    other_keys: ClassVar[bool] = False
    """Whether keys that it doesn't list are kept, and not refused."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return handler.generate_schema(model_of(cls))


class _FieldArguments(dict[str, Any]):
    pass


def Key(default: Any = ..., **options: Any) -> Any:
    """A key's default, description and limits, as for `pydantic.Field`. No default: required."""
    return _FieldArguments(options if default is ... else {"default": default, **options})


@_cached
def key_types(block: type[Block]) -> dict[str, Any]:
    """Each key's annotation, those of base classes first."""
    hints = get_type_hints(block, include_extras=True)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}


def fields_of(block: type[Block]) -> dict[str, Any]:
    """A block's keys as `make_model` takes them."""
    from pydantic import Field

    fields = {}
    for name, hint in key_types(block).items():
        given = getattr(block, name, ...)
        fields[name] = hint, Field(**given) if isinstance(given, _FieldArguments) else given
    return fields


@_cached
def model_of(block: type[Block]) -> type[BaseModel]:
    """The pydantic model that validates a block."""
    return make_model(block.__name__, fields_of(block), block.__doc__, other_keys=block.other_keys)


def make_model(
    name: str, fields: Mapping[str, Any], doc: str | None = None, *, other_keys: bool = False
) -> type[BaseModel]:
    """A pydantic model with these fields, and the settings of a spec."""
    from pydantic import create_model

    config: ConfigDict = {**STRICT, "extra": "allow" if other_keys else "forbid"}
    return create_model(name, __config__=config, __doc__=doc, **fields)


def blocks_in(annotation: Any) -> list[type[Block]]:
    """The blocks that an annotation such as `list[MessageSpec] | None` mentions."""
    if get_origin(annotation) is None and isinstance(annotation, type):
        return [annotation] if issubclass(annotation, Block) else []
    return [block for inner in get_args(annotation) for block in blocks_in(inner)]


def given_keys(parsed: Any) -> dict[str, Any]:
    """A parsed block as a mapping, without the keys that were left to their defaults."""
    return dict(parsed.model_dump(exclude_unset=True))


@dataclass(frozen=True, eq=False)
class Before:
    """Within `Annotated`: a function that converts the value first, or raises `ValueError`."""

    function: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator

        return BeforeValidator(self.function).__get_pydantic_core_schema__(source, handler)


class Limits:
    """First within `Annotated`: limits on a value that isn't a key's own, as in a list."""

    def __init__(self, **limits: Any) -> None:
        self.limits = limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import Field

        return handler.generate_schema(Annotated[source, Field(**self.limits)])


@dataclass(frozen=True, eq=False)
class Schema:
    """Within `Annotated`: the JSON Schema for editors, in place of that of the type."""

    schema: dict[str, Any]

    def __get_pydantic_json_schema__(self, source: Any, handler: Any) -> dict[str, Any]:
        return dict(self.schema)


def describe(value: object) -> str:
    """A wrong value, as an error message names it."""
    if value is None:
        return "empty"
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, (list, tuple)):
        return "a list" if value else "an empty list"
    return f"`{clip(str(value), 60)}`"


def listed(value: object) -> Any:
    """Let one item be written without the brackets of a list."""
    return value if isinstance(value, (list, tuple, set)) else [value]


def as_value_error(read: Any, value: object) -> Any:
    """Call `read`, and turn its `BadInput` into the `ValueError` that pydantic expects."""
    try:
        return read(value)
    except BadInput as error:
        raise ValueError(str(error)) from None


Rate = Annotated[
    float,
    Before(lambda value: as_value_error(parse_rate, value)),
    Schema({"type": ["number", "string"], "examples": [0.05, "5%"]}),
]
"""A share, written as 0.05 or 5%."""

Code = Annotated[Any, Schema({"type": "string", "examples": ["app.py:answer"]})]
"""`file.py:name`, `package.module:name` or, from Python, the object. See `Where.load`."""

Text = Annotated[Any, Schema({"type": ["string", "number", "boolean"]})]
"""Text that YAML may have read as something else. See `Where.text`."""

FileName = Annotated[
    str,
    Limits(min_length=1),
    Before(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path),
]
"""The path of a file or folder. See `Where.path`."""

Names = Annotated[list[Text], Before(listed), Schema({"type": ["array", "string", "number"]})]
"""A list of texts, or one without the brackets. See `Where.texts`."""


class Kind:
    """The base class of all that a spec chooses by a key, as `equals:` chooses a check."""

    kind: ClassVar[str]
    """That key, which is also its name in its package's table."""
    Keys: ClassVar[type[Block]]
    """That key's type and description, then any options that may stand beside it."""
    may_hold_secrets: ClassVar[bool] = False
    """Whether its value may hold headers, addresses or arguments with a key written out in them.

    These are masked in the stored spec. For a system or an environment they always are.
    """


K = TypeVar("K", bound=Kind)


class Kinds(Generic[K]):
    """A table of kinds by name. A kind's module is imported when the kind is first looked up."""

    def __init__(self, package: str, classes: Mapping[str, str]) -> None:
        """Each class is written as `module:Class`, where the module is within `package`."""
        self._package = package
        self._classes = classes

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._classes

    def __getitem__(self, name: str) -> type[K]:
        module, _, attribute = self._classes[name].partition(":")
        found: type[K] = getattr(importlib.import_module(f"{self._package}.{module}"), attribute)
        return found

    def options(self, name: str) -> list[str]:
        """The keys that may stand beside this kind's own."""
        return [option for option in key_types(self[name].Keys) if option != name]

    def fields(self, common: type[Block] = Block) -> dict[str, Any]:
        """Every kind's key, then the `common` keys, then all options. This imports every kind."""
        declared = {
            key: field for name in self for key, field in fields_of(self[name].Keys).items()
        }
        return {name: declared[name] for name in self} | fields_of(common) | declared
