"""The values of `gate.max_increase` and `gate.max_score_drop`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from failrate.blocks import Model
from failrate.text import clip


def _amount(value: object, example: str) -> float:
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"`{clip(text)}` is not a limit of 0 or more.\nWrite it as {example}.")
    return round(number, 15)


def _increase(value: object) -> float:
    number = _amount(value, "20% or 0.2")
    if number > 1 and "%" not in str(value):
        raise ValueError(
            f"{number:g} could be a percentage or a multiple.\n"
            f"Write the rise with a percent sign: {number:g}%, or {(number - 1) * 100:g}% for "
            f"{number:g} times as much."
        )
    return number


_NUMBER_OR_PERCENT = WithJsonSchema({"type": ["number", "string"], "examples": [0.2, "20%"]})
Increase = Annotated[float, BeforeValidator(_increase), _NUMBER_OR_PERCENT]
ScoreDrop = Annotated[float, BeforeValidator(lambda v: _amount(v, "0.05")), _NUMBER_OR_PERCENT]


class IncreaseSpec(Model):
    """How far each mean may rise over the baseline's, such as 20%."""

    cost: Increase | None = Field(None, description="The cost of a trial.")
    tokens: Increase | None = Field(None, description="Input and output tokens together.")
    duration: Increase | None = Field(None, description="The system's time in a trial.")

    @model_validator(mode="before")
    @classmethod
    def _names_its_quantities(cls, value: object) -> object:
        if not isinstance(value, Mapping):
            raise ValueError("it must say what it limits.\nWrite it as {cost: 20%, duration: 50%}.")
        return value
