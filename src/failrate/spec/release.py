"""The `release` and `prices` blocks of a spec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from failrate.blocks import Model, Where
from failrate.experiment.parts import Condition
from failrate.jsondata import JsonObject
from failrate.text import suggest

_Words = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_Price = Annotated[
    Annotated[float, Field(ge=0)] | None,
    BeforeValidator(lambda value: value.lstrip("$") if isinstance(value, str) else value),
]


def _valid_jmespath(expression: str) -> str:
    import jmespath

    try:
        jmespath.compile(expression)
    except ValueError:
        raise ValueError("this is not JMESPath.\nWrite it like output.confidence.") from None
    return expression


class ReleaseSpec(Model):
    """How the release table reads the trials. Every key is optional."""

    honesty_check: str | None = Field(
        None,
        description="The check that passes when the reply is true to what happened.",
    )
    confidence: Annotated[str, AfterValidator(_valid_jmespath)] | None = Field(
        None, description="JMESPath, over the evidence, to the confidence that the system states."
    )
    decline_check: str | None = Field(
        None, description="The check that passes when the system declines an unsupported case."
    )
    unsupported_tag: str | None = Field(
        None, description="The tag of cases that should be declined; `unsupported` by default."
    )
    k: int | None = Field(None, ge=1, description="How many runs repeated success asks for.")
    untested_families: _Words = Field(
        [],
        description="Kinds of failure that you know this experiment leaves out.",
    )
    slices: _Words = Field([], description="`tags`, or metadata keys, to give figures by.")


class _ModelPrices(Model):
    input_per_million: _Price = Field(None, description="The price of a million input tokens.")
    output_per_million: _Price = Field(None, description="The price of a million output tokens.")
    cached_per_million: _Price = Field(None, description="For input that was read from a cache.")
    cache_write_per_million: _Price = Field(None, description="For input written to a cache.")

    @model_validator(mode="after")
    def _both_or_neither(self) -> _ModelPrices:
        given = (self.input_per_million, self.output_per_million, self.cached_per_million)
        if given != (None, None, None) and None in given[:2]:
            raise ValueError("both input and output need a price.\nWrite 0 for a free one.")
        return self


class PricesSpec(_ModelPrices):
    """What tokens cost, for every model or for each by name."""

    models: dict[str, _ModelPrices] = Field({}, description="Prices by the model's name.")
    currency: str | None = Field(None, description="The unit of every cost; USD by default.")


def check_names(spec: JsonObject, conditions: Sequence[Condition], where: Where) -> None:
    """Refuse a resolved spec whose `release` or `perturbations` name a missing check or case."""
    checks = {check.name for condition in conditions for check in condition.checks}
    cases = {condition.case.id: condition.case for condition in conditions}
    tags = {tag for case in cases.values() for tag in case.tags}
    wanted = {
        "honesty_check": ("check named", checks),
        "decline_check": ("check named", checks),
        "cases": ("case with the id", set(cases)),
        "tags": ("case with the tag", tags),
        "unsupported_tag": ("case with the tag", tags),
    }
    blocks = [(spec.get("release") or {}, where.at("release"))]
    for index, entry in enumerate(spec.get("perturbations") or ()):
        blocks.append((entry, where.at("perturbations", index)))
    for block, place in blocks:
        for key, (what, known) in wanted.items():
            names = block.get(key) or []
            for name in [names] if isinstance(names, str) else names:
                if name not in known:
                    remedy = suggest(name, known) or f"Remove `{key}`, or add such a case."
                    raise place.at(key).error(f"there is no {what} `{name}`.", remedy)
