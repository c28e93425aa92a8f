"""Find out whether a Python system has any `@failrate.tool` that it could call."""

from __future__ import annotations

import gc
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

from failrate.experiment import tools

_MOST_OBJECTS = 200_000
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_DEAD_ENDS = (str, bytes, int, float, types.FrameType, types.CodeType, types.BuiltinFunctionType)


def reaches_a_tool(*roots: object) -> bool:
    """Whether these objects refer to a tool, directly or through the user's other code.

    A tool that is merely defined somewhere in the process, as for another experiment, doesn't
    count. One that this misses costs only a warning, and only in a run that logs no call at all.
    """
    if not tools.DEFINED:
        return False
    waiting: list[Any] = list(roots)
    seen = {id(root) for root in roots}
    for value in waiting:
        if type(value) is types.FunctionType and "_failrate_tool" in vars(value):
            return True
        if len(waiting) < _MOST_OBJECTS:
            for other in _referents(value):
                if id(other) not in seen and not issubclass(type(other), _DEAD_ENDS):
                    seen.add(id(other))
                    waiting.append(other)
    return False


def _referents(value: Any) -> list[Any]:
    if issubclass(type(value), types.ModuleType):
        names = object.__getattribute__(value, "__dict__")
        return [] if _is_library(names) else [v for k, v in names.items() if k[:2] != "__"]
    if type(value) is not types.FunctionType:
        return gc.get_referents(value)
    own = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
    names = value.__globals__
    return own if _is_library(names) else [*own, *map(names.get, _names(value.__code__))]


def _is_library(names: dict[str, Any]) -> bool:
    if names.get("__name__") in tools.DEFINED:
        return False
    file = names.get("__file__")
    if not file:  # A built-in module, or else a notebook.
        return names.get("__name__") != "__main__"
    return str(file).startswith(_LIBRARIES) or names["__name__"].partition(".")[0] == "failrate"


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
