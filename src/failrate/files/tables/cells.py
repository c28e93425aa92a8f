"""Parsers for one table cell: numbers, booleans, tags and blanks, as people type them."""

from __future__ import annotations

import math
import re
import unicodedata

from failrate.jsondata import Json, as_text

_INVISIBLE = "\ufeff\u200b\u200c\u200d\u2060\ufe0f\x00"
_PADDING = " \t\r\n\xa0\u3000\u2009\u202f\ufeff\u200b\x00"
_NOTHING = {"", "-", "--", "—", "–", "?", "na", "n/a", "nan", "null", "none", "nil", "<na>"}
_TOTALS = ("total", "totals", "grand total", "sum", "average", "avg", "mean", "overall", "summe")
_YES = """true t yes y pass passed passing success succeeded successful correct ok okay resolved
    solved ✓ ✔ ✅ ☑ wahr vrai verdadero vero verdadeiro waar ja oui si sí sim"""
_NO = """false f no n fail failed failing failure unsuccessful incorrect wrong ko nok unresolved
    unsolved ✗ ✘ ❌ ✖ ☐ falsch faux falso onwaar nein non nee não"""
_TRUTH = {
    **dict.fromkeys(_YES.split(), True),
    **dict.fromkeys([*_NO.split(), "not ok", "not passed"], False),
}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ ,.'])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@＝＋－＠])")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def column_key(name: str) -> str:
    """One spelling for `Case ID`, `case-id`, `caseId` and `case_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def trim(text: str) -> str:
    return text.strip(_PADDING)


def word(cell: Json) -> str:
    """A cell in lower case, without padding, colour codes or a full stop."""
    text = re.sub(rf"\x1b\[[0-9;]*m|[{_INVISIBLE}]", "", as_text(cell)[:200])
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def is_blank(cell: Json) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    if cell is None or cell == "":
        return True
    if not isinstance(cell, str) or len(cell) > 20:
        return False
    return word(cell) in _NOTHING or is_formula_error(cell)


def is_formula_error(cell: str) -> bool:
    """Whether a cell is what a spreadsheet shows for a broken formula, such as `#DIV/0!`."""
    return "#" in cell[:3] and bool(re.fullmatch(r"#(n/a|[a-z/0]+[!?])", word(cell)))


def names_a_total(cell: Json) -> bool:
    """Whether a cell could head the row in which a spreadsheet sums up the others."""
    return word(cell).rstrip(":") in _TOTALS


def read_truth(cell: Json) -> bool | None:
    """True for `TRUE`, `pass`, `yes` or 1, False for their opposites, and otherwise None."""
    if isinstance(cell, bool):
        return cell
    number = read_number(cell)
    if number is not None:
        return bool(number) if number in (0, 1) else None
    return _TRUTH.get(word(cell).strip("[]")) if isinstance(cell, str) else None


def read_number(cell: Json, *, decimal_comma: bool | None = None) -> float | None:
    """A finite number, or None.

    `1,234` is None unless `decimal_comma` says which of its two meanings the file has.
    """
    if isinstance(cell, bool) or not isinstance(cell, (str, int, float)):
        return None
    try:
        number = float(cell)
    except OverflowError:
        return None
    except ValueError:
        return _read_formatted(word(cell), decimal_comma)
    if decimal_comma and isinstance(cell, str) and _GROUPED.fullmatch(cell.strip()):
        return _read_formatted(cell.strip(), decimal_comma)
    return number if math.isfinite(number) else None


def _read_formatted(text: str, decimal_comma: bool | None) -> float | None:
    scale = 100 if text.endswith("%") else 1
    text = text.strip("%$€£ ").replace("−", "-")
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[1]
        lone = mark in ",." and len(re.findall("[,.]", text)) == 1
        if lone and mark == "," and decimal_comma is None:
            return None
        if not lone or (mark == ",") != bool(decimal_comma):
            text = text.replace(mark, "")
    try:
        number = float(text.replace(",", ".")) / scale
    except ValueError:
        return None
    return round(number, 15) if math.isfinite(number) else None


def read_whole(cell: Json) -> int | None:
    """A count, in which `1,234` can only be a thousand and more."""
    if type(cell) is int:
        return cell if 0 <= cell < 2**63 else None
    if type(cell) is str and cell.isascii() and cell.isdigit() and len(cell) < 19:
        return int(cell)
    number = read_number(cell, decimal_comma=False)
    return int(number) if number is not None and 0 <= number < 2**53 and number % 1 == 0 else None


def read_tags(cell: Json) -> list[str]:
    """A list, or text such as `money, refunds` or `["money", "refunds"]`."""
    if isinstance(cell, list):
        return [as_text(tag) for tag in cell]
    tags = (tag.strip(" \t\r\"'") for tag in re.split(r"[,;|\n]", as_text(cell).strip("[] ")))
    return [tag for tag in tags if tag]


def defuse(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def undo_defuse(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text
