"""Find whole numbers in text, so that 10 is never read out of 100, 3.10, 10.5 or -10.

This is the one reader of numbers for all checks. It reads them as a person would, in LaTeX too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from failrate.checks.reading import visible
from failrate.jsondata import Json

SIGN = r"(?<![A-Za-z0-9)\]%•#-])(?<!\*{4})[-−–‐‑‒]"
"""A minus sign, as opposed to the hyphen in T-204, 5-10 or a masked card's ****-4242."""

_LATEX = (
    (re.compile(r"(?<=\d)(?:\{([,.])\}|([,.])\\!|\\text\{([,.])\})(?=\d)"), r"\1\2\3"),
    (re.compile(r"(?<=\d)(?:\\[,;: ]|~|\\thinspace|\{\\,\}) ?(?=\d{3}(?!\d))"), "\u2009"),
    (re.compile(r"\\\$"), "$"),
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+", "^{}()")
_EXPONENT = r"(?:\^(?:[{(][-+]?\d{1,3}[})]|[-+]?\d{1,3}(?!\d))|[⁻⁺]?[⁰¹²³⁴-⁹]{1,3})"
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_SCALES["trillion"] = 12

_GAP = r"(?:[_'’\u00a0\u2009\u202f](?=\d{3}(?!\d))| (?=0\d\d(?!\d)))"
_NUMERAL = re.compile(
    rf"(?P<sign>{SIGN})?(?P<money>[$€£¥₹])?"
    r"(?:\\[dt]?frac\{(?P<over>-?\d{1,30})\}\{(?P<under>[1-9]\d{0,29})\}|"
    rf"(?P<digits>(?:(?<![\w.])\.)?\d+(?:(?:[.,]|{_GAP})\d+)*)"
    r"(?:[eE](?P<power>[-+]?\d{1,3})(?!\w)"
    rf"| ?(?:\\times|\\cdot|[x×·*]) ?10(?P<tens>{_EXPONENT})"
    r"|(?P<raised>\^(?:[{(][-+]?\d+[})]|[-+]?\d+)|(?<=\b10)[⁻⁺]?[⁰¹²³⁴-⁹]+)"
    r"|(?P<scale>\s?(?i:thousand|million|billion|trillion|bn)|k|(?(money)[KMBm]|(?!)))\b)?)"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
_PLAIN = re.compile(r"\d+(?:\.\d+)?|\.\d+")
_SPACED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)?(?!\d)")


class Numeral(NamedTuple):
    value: Decimal | None
    """None where it has no one reading, as with 1.2.3, 10,5 or 2^10."""
    text: str
    start: int
    """Where it is in the text, once that is `cleaned`."""


def cleaned(text: str) -> str:
    """The visible text, with LaTeX's ways to write a separator made plain."""
    text = visible(text)
    if "\\" in text or "{" in text or "~" in text:
        for pattern, plain in _LATEX:
            text = pattern.sub(plain, text)
    return text


def numerals(text: str) -> Iterator[Numeral]:
    for found in _NUMERAL.finditer(cleaned(text)):
        sign = "-" if found["sign"] else ""
        start = found.start() + bool(found["money"] and not sign)
        whole = found.string[start : found.end()]
        if found["over"]:
            value = Decimal(found["over"]) / Decimal(found["under"])
            yield Numeral(-value if sign else value, whole, start)
            continue
        digits, power = re.sub(r"[^\d.,]", ",", found["digits"]), _power(found)
        if found["raised"]:
            yield Numeral(None, whole, start)
        elif _PLAIN.fullmatch(digits) or _GROUPED.fullmatch(digits):
            yield Numeral(Decimal(sign + digits.replace(",", "") + power), whole, start)
        elif _is_list(items := digits.split(",")):
            items[0], items[-1] = sign + items[0], items[-1] + power
            yield from (Numeral(Decimal(item), item, start) for item in items)
        else:
            yield Numeral(None, whole, start)


def _power(found: re.Match[str]) -> str:
    if scale := found["scale"]:
        return f"e{_SCALES[scale.strip().lower()]}"
    power = found["power"] or found["tens"]
    return f"e{power.translate(_SUPERSCRIPTS)}" if power else ""


def _is_list(items: list[str]) -> bool:
    return len(items) > 2 and all(map(_PLAIN.fullmatch, items))


def in_doubt(numeral: Numeral, text: str) -> Numeral:
    """The numeral, or all of `7 250` with no value if it is a part of that: it may be 7250."""
    for group in _SPACED.finditer(cleaned(text)):
        overlaps = group.start() < numeral.start + len(numeral.text) and numeral.start < group.end()
        if overlaps and group[0] not in numeral.text:
            return Numeral(None, group[0], group.start())
    return numeral


def as_number(value: Json) -> Decimal | None:
    """The value of a number, or of a text that is one number and nothing more."""
    if isinstance(value, bool):
        return None
    if isinstance(value, (int, float)):
        return Decimal(repr(value))
    if isinstance(value, str):
        text = cleaned(value).strip().removeprefix("+")
        first = next(numerals(text), None)
        return first.value if first and first.text == text.lstrip("$€£¥₹") else None
    return None
