"""Find whole numbers in text, so that 10 is never read out of 100, 3.10, 10.5 or -10."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from failrate.jsondata import Json

SIGN = r"(?<![A-Za-z0-9)\]%•#-])(?<!\*{4})[-−]"
"""A minus sign, as opposed to the hyphen in T-204, 5-10 or a masked card's ****-4242."""

_GAP = r"(?:[_'’\u00a0\u2009\u202f](?=\d{3}(?!\d))| (?=0\d\d(?!\d)))"
_NUMERAL = re.compile(
    rf"(?P<sign>{SIGN}[$€£¥₹]?)?"
    rf"(?P<digits>(?:(?<![\w.])\.)?\d+(?:(?:[.,]|{_GAP})\d+)*)"
    r"(?P<power>[eE][-+]?\d{1,3}(?!\w))?"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
_PLAIN = re.compile(r"\d+(?:\.\d+)?|\.\d+")


class Numeral(NamedTuple):
    value: Decimal | None
    """None where it has no one reading, as with 1.2.3 or 10,5."""
    text: str
    start: int


def numerals(text: str) -> Iterator[Numeral]:
    for found in _NUMERAL.finditer(text):
        digits = re.sub(r"[^\d.,]", ",", found["digits"])
        sign, power = "-" if found["sign"] else "", found["power"] or ""
        if _PLAIN.fullmatch(digits) or _GROUPED.fullmatch(digits):
            yield Numeral(Decimal(sign + digits.replace(",", "") + power), found[0], found.start())
        elif _is_list(items := digits.split(",")):
            items[0], items[-1] = sign + items[0], items[-1] + power
            yield from (Numeral(Decimal(item), item, found.start()) for item in items)
        else:
            yield Numeral(None, found[0], found.start())


def _is_list(items: list[str]) -> bool:
    return len(items) > 2 and all(map(_PLAIN.fullmatch, items))


def as_number(value: Json) -> Decimal | None:
    """The value of a number, or of a text that is one number and nothing more."""
    if isinstance(value, bool):
        return None
    if isinstance(value, (int, float)):
        return Decimal(repr(value))
    if isinstance(value, str):
        text = value.strip().removeprefix("+").lstrip("$€£¥₹")
        first = next(numerals(text), None)
        return first.value if first and first.text == text else None
    return None
