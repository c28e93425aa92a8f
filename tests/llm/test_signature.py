import dataclasses
import datetime
import enum
import functools
import socket
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import Field

from failrate.errors import BadInput
from failrate.llm.signature import ToolSignature


class Size(enum.Enum):
    SMALL = "small"


@dataclasses.dataclass
class Address:
    city: str


def order(
    items: list[str],
    /,
    size: Size,
    to: "Address",
    day: datetime.date,
    schema: Literal["a", "b"] = "a",
    count: Annotated[int, Field(ge=1, description="How many.")] = 1,
    tip: float = Field(0.5, le=9),
    note=None,
) -> "OnlyForTheTypeChecker":  # noqa: F821
    """Order something."""


GOOD = {"items": ["tea"], "size": "small", "to": {"city": "Oslo"}, "day": "2030-01-02"}


def signature(function, has_env=False):
    return ToolSignature(function, None, unbound=False, has_env=has_env)


def parameters(function, **options):
    return signature(function, **options).description["function"]["parameters"]


def test_arguments_arrive_as_their_annotated_types():
    jsonschema.validate(GOOD, parameters(order))
    assert parameters(order)["properties"]["count"]["description"] == "How many."
    day = datetime.date(2030, 1, 2)
    named = {"size": Size.SMALL, "to": Address("Oslo"), "day": day, "tip": 0.5}
    assert signature(order).bind(GOOD, None) == ([["tea"]], named)


@pytest.mark.parametrize(
    "change", [{"items": "tea"}, {"size": "huge"}, {"to": {}}, {"schema": "c"}, {"count": 0}]
)
def test_the_schema_and_the_check_agree_on_what_is_wrong(change):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**GOOD, **change}, parameters(order))
    with pytest.raises(ValueError, match=f"^{next(iter(change))}"):
        signature(order).bind({**GOOD, **change}, None)


def test_an_invented_argument_is_wrong_unless_the_tool_takes_any():
    def anything(**fields): ...

    with pytest.raises(ValueError, match="colour"):
        signature(order).bind({**GOOD, "colour": "red"}, None)
    assert signature(anything).bind({"colour": "red"}, None) == ([], {"colour": "red"})


def test_the_environment_is_passed_and_the_model_can_neither_see_nor_set_it():
    def rows(env: socket.socket, table: str): ...

    assert list(parameters(rows, has_env=True)["properties"]) == ["table"]
    assert signature(rows, True).bind({"table": "t"}, "db") == ([], {"table": "t", "env": "db"})
    with pytest.raises(ValueError, match="env"):
        signature(rows, True).bind({"table": "t", "env": "mine"}, "db")


def test_what_a_partial_has_bound_is_hidden_from_the_model():
    def search(index: str, query: str, token: str):
        """Search."""

    described = signature(functools.partial(search, "docs", token="made-up")).description
    assert described["function"]["name"] == "search"
    assert list(described["function"]["parameters"]["properties"]) == ["query"]


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    city (str): Where\n        to look.\n    days: How far.",
        "Parameters\n----------\ncity : str\n    Where to look.\ndays\n    How far.",
        ":param str city: Where\n    to look.\n:param days: How far.",
    ],
)
def test_parameters_are_described_from_the_docstring(section):
    def weather(city: str, days: int = 1): ...

    weather.__doc__ = f"The forecast.\n\n{section}\n\nIt may be wrong."
    function = signature(weather).description["function"]
    meanings = [item["description"] for item in function["parameters"]["properties"].values()]
    assert meanings == ["Where to look.", "How far."]
    assert function["description"] == "The forecast.\n\nIt may be wrong."


def test_a_tool_that_cannot_be_described_is_refused():
    def listen(on: socket.socket): ...

    with pytest.raises(BadInput, match="`listen` can't be described"):
        signature(listen)
    with pytest.raises(BadInput, match="can't be a tool's name"):
        signature(lambda: None)
