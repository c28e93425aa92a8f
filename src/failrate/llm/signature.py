"""Describe a Python function to a model, and check the arguments that the model gives it."""

from __future__ import annotations

import functools
import inspect
import re
import typing
import warnings
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from failrate.errors import BadInput
from failrate.experiment.tools import tool_name
from failrate.experiment.usercode import describe_error, innermost
from failrate.jsondata import JsonObject, to_json
from failrate.llm.docstring import split_docstring
from failrate.text import clip

_ENV = "env"
"""A parameter of this name is given the environment, and is hidden from the model."""

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_SPREAD = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and each costs tokens in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class ToolSignature:
    def __init__(
        self, function: Callable[..., Any], name: str | None, *, unbound: bool, has_env: bool
    ) -> None:
        """An `unbound` function is a method as its class holds it, with `self` still to come."""
        inner = innermost(function)
        self.name = tool_name(function) or name or getattr(inner, "__name__", "")
        if not _NAME.fullmatch(self.name):
            raise BadInput(
                f"`{self.name or function}` can't be a tool's name.",
                "Use a named function, or @failrate.tool(name=...): up to 64 of a-z, 0-9, _ and -.",
            )
        try:
            parameters = list(inspect.signature(function).parameters.values())[unbound:]
            fixed = function.keywords if isinstance(function, functools.partial) else {}
            self._parameters = [
                item for item in parameters if item.kind not in _SPREAD and item.name not in fixed
            ]
            self._takes_env = has_env and any(item.name == _ENV for item in self._parameters)
            self._shown = [
                item for item in self._parameters if not (self._takes_env and item.name == _ENV)
            ]
            is_open = any(item.kind is Parameter.VAR_KEYWORD for item in parameters)
            self._model = _arguments_model(inner, self._shown, is_open)
            self.description = self._describe(inspect.getdoc(inner) or "")
        except Exception as error:
            why = clip(describe_error(error).partition(". Set ")[0], 200)
            raise BadInput(
                f"the parameters of the tool `{self.name}` can't be described in JSON ({why}).",
                "Annotate them with types such as str, int, list, Literal or a dataclass.",
            ) from None

    def _describe(self, docstring: str) -> JsonObject:
        with warnings.catch_warnings(action="ignore"):
            schema = self._model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]  # Some servers reject the keyword.
        purpose, meanings = split_docstring(docstring, schema["properties"])
        for name, meaning in meanings.items():
            schema["properties"][name].setdefault("description", meaning)
        function = {"name": self.name, **({"description": purpose} if purpose else {})}
        parameters = to_json({"type": "object", **schema})
        return {"type": "function", "function": {**function, "parameters": parameters}}

    def bind(self, arguments: JsonObject, env: object) -> tuple[list[Any], dict[str, Any]]:
        """Arguments of the annotated types, or a `ValueError` in words meant for the model."""
        try:
            checked = self._model.model_validate(arguments)
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
                for problem in error.errors()[:10]
            ]
            raise ValueError("; ".join(problems)) from None
        given = dict(checked.model_extra or {})
        for index, item in enumerate(self._shown):
            needed = isinstance(item.default, FieldInfo) or item.kind is item.POSITIONAL_ONLY
            if item.name in arguments or needed:
                given[item.name] = getattr(checked, _field(index))
        if self._takes_env:
            given[_ENV] = env
        ordered = [item.name for item in self._parameters if item.kind is item.POSITIONAL_ONLY]
        return [given.pop(name) for name in ordered], given


def _field(index: int) -> str:
    """Not the parameter's own name, which may be one that pydantic keeps for itself."""
    return f"argument_{index}"


def _arguments_model(function: Any, parameters: list[Parameter], is_open: bool) -> type[BaseModel]:
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    fields: dict[str, Any] = {}
    for index, item in enumerate(parameters):
        annotation: Any = Any if item.annotation is item.empty else _resolve(item.annotation, scope)
        default = ... if item.default is item.empty else item.default
        fields[_field(index)] = (Annotated[annotation, Field(alias=item.name)], default)
    config = ConfigDict(extra="allow" if is_open else "forbid", allow_inf_nan=False)
    return create_model("Arguments", __config__=config, **fields)


def _resolve(annotation: Any, scope: dict[str, Any]) -> Any:
    """One at a time, since the return type or `env`'s may exist only for a type checker."""

    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    return typing.get_type_hints(holder, scope, include_extras=True)["value"]
