"""The base class of the objects that the public functions return, and the gate's `Decision`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar, cast

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import SystemsJson
from failrate.jsondata import JsonObject, copy_json

Shape = TypeVar("Shape", bound=Mapping[str, Any], covariant=True)


class Result(Mapping[str, Any], Generic[Shape]):
    """The JSON that the matching command prints, readable by key or as attributes."""

    def __init__(self, data: Shape) -> None:
        self._data = data

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._data:
            raise AttributeError(f"{type(self).__name__} has no `{name}`")
        return self._data[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._data]

    def __repr__(self) -> str:
        headline = self._data.get("claim") or self._data.get("sentence") or ", ".join(self._data)
        return f"<{type(self).__name__}: {headline}>"

    def to_dict(self) -> JsonObject:
        copy: JsonObject = copy_json(self._data)
        return copy


def data_of(result: Result[Shape]) -> Shape:
    """The TypedDict inside a result. Our own code reads this, so that mypy checks its keys."""
    return result._data


def variants_decision(report: SystemsJson) -> Decision | None:
    """The decision on a run with variants: their report, with `outcome` and `gates`."""
    return Decision(cast("DecisionJson", report)) if report["gates"] else None


class Decision(Result[DecisionJson]):
    """What `failrate gate --json` prints. It is true only when the gate passed.

    For a run with variants, `outcome` is the worst of the decisions under `gates`.
    """

    def __bool__(self) -> bool:
        return self._data["outcome"] == "pass"
