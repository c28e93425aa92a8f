"""The `number` check."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import MAX_PREC, Decimal, localcontext
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from failrate.checks.builtin import PASSED, BuiltIn, in_words
from failrate.checks.numerals import Numeral, as_number, in_doubt, numerals
from failrate.checks.values import parts, shown, structured
from failrate.errors import BadInput
from failrate.experiment.case import Verdict
from failrate.jsondata import Json, as_text, to_json
from failrate.kinds import Block, Key, Schema
from failrate.text import clip, listing

if TYPE_CHECKING:
    from failrate.blocks import Where

MAX_TEXT = 1_000_000

_FLOAT_NOISE = Decimal("1e-14")
"""So that 0.1 + 0.2 is 0.3. It never applies between two whole numbers."""


_Amount = Annotated[Any, Schema({"type": ["number", "string"]})]


class _NumberSpec(Block):
    value: Any = None
    tolerance: Any = None
    min: Any = None
    max: Any = None
    pick: Literal["first", "last"] | None = None


@dataclass(frozen=True)
class _Target:
    value: Decimal | None
    tolerance: Decimal
    min: Decimal | None
    max: Decimal | None

    def admits(self, number: Decimal) -> bool:
        with localcontext(prec=MAX_PREC):  # The usual 28 digits would round a long integer.
            return self._admits(number)

    def _admits(self, number: Decimal) -> bool:
        lows, highs = [self.min], [self.max]
        if self.value is not None:
            lows.append(self.value - self.tolerance if self.tolerance else self.value)
            highs.append(self.value + self.tolerance if self.tolerance else self.value)
        noise = abs(number) * _FLOAT_NOISE if number != number.to_integral_value() else 0
        return all(low is None or low - number <= noise for low in lows) and all(
            high is None or number - high <= noise for high in highs
        )

    def __str__(self) -> str:
        words = []
        if self.value is not None:
            margin = f" ± {self.tolerance.normalize():f}" if self.tolerance else ""
            words.append(f"{self.value}{margin}")
        if self.min is not None:
            words.append(f"at least {self.min}")
        if self.max is not None:
            words.append(f"at most {self.max}")
        return " and ".join(words)


@dataclass(kw_only=True, eq=False)
class Number(BuiltIn):
    """The `number` check. `wanted` holds any of `value`, `tolerance`, `min` and `max`."""

    kind = "number"

    class Keys(Block):
        number: Any = Key(
            None,
            description="The number that the output must hold, or `{value, tolerance, min, max, "
            "pick}`.",
        )
        tolerance: _Amount = Key(None, description="For number: 0.01, or 1% of the expected one.")
        min: _Amount = Key(None, description="For number: the least that passes.")
        max: _Amount = Key(None, description="For number: the most that passes.")
        pick: Literal["first", "last"] | None = Key(
            None, description="For number: which one to read from a text that holds several."
        )

    pick: str | None = None

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        """Make the check. Its options may stand inside `number` or beside it."""
        given = to_json(value)
        block = where.parse(_NumberSpec, given if isinstance(given, dict) else {"value": given})
        wanted = {name: item for name, item in vars(block).items() if item is not None}
        if "pick" in wanted:
            fields["pick"] = wanted.pop("pick")
        for name in ("tolerance", "min", "max"):
            if (beside := fields.pop(name, None)) is not None:
                wanted[name] = to_json(beside)
        return cls.create(wanted, where, fields, cls.kind, in_words(wanted).removeprefix("value "))

    def compile(self, wanted: Json) -> _Target:
        value, low, high = (
            _required(key, wanted[key]) if key in wanted else None
            for key in ("value", "min", "max")
        )
        if value is None and ("tolerance" in wanted or (low is None and high is None)):
            raise BadInput("`number` has nothing to compare with.", "Give `value`, `min` or `max`.")
        if low is not None and high is not None and low > high:
            raise BadInput(f"`min` ({low}) is above `max` ({high}).", "Swap them.")
        given = as_text(wanted.get("tolerance", 0)).strip()
        tolerance = _required("tolerance", given.removesuffix("%"))
        if tolerance < 0:
            raise BadInput("`tolerance` is negative.", "Write it as 0.01 or 1%.")
        if given.endswith("%"):
            tolerance *= abs(value or Decimal(0)) / 100
        return _Target(value, tolerance, low, high)

    async def decide(self, wanted: _Target, found: Json) -> Verdict:
        if isinstance(found, str) and len(found) > MAX_TEXT:
            return Verdict(False, f"expected {wanted}, got {len(found):,} characters of text")
        numbers = _numbers_in(found)
        if self.pick:
            numbers = numbers[:1] if self.pick == "first" else numbers[-1:]
            if isinstance(structured(found), str):
                numbers = [in_doubt(number, found) for number in numbers]
        distinct = {number.value: clip(number.text, 30) for number in numbers}
        if not distinct:
            return Verdict(False, f"expected {wanted}, got no number in {shown(found)}")
        if len(distinct) > 1:
            return Verdict(
                False,
                f"expected {wanted}, got several numbers ({listing(list(distinct.values()))}) "
                f"in {shown(found)}; choose one with `pick: last` or `of`",
            )
        [(number, text)] = distinct.items()
        if number is None:
            return Verdict(False, f"expected {wanted}, got {text}, which has no one reading")
        if wanted.admits(number):
            return PASSED
        place = "" if as_number(found) is not None else f" in {shown(found)}"
        return Verdict(False, f"expected {wanted}, got {text}{place}")


def _required(key: str, value: Json) -> Decimal:
    number = as_number(value)
    if number is None:
        raise BadInput(f"`{key}` is {shown(value)}, which isn't a number.", "Write it as 1234.5.")
    return number


def _numbers_in(found: Json) -> list[Numeral]:
    data = structured(found)
    if isinstance(data, str):
        return list(numerals(data))
    plain = (part for part in parts(data) if type(part) in (int, float))
    return [Numeral(as_number(part), as_text(part), 0) for part in plain]
