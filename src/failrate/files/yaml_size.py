"""Count a YAML text's values without parsing it, so that a huge file is refused at once."""

from __future__ import annotations

import re

_VALUE_START = r"(?:^|(?<=[\[{,:-]))[ \t]*+(?:[&!]\S{0,80}+[ \t]++){0,2}+"
_FREE_TEXT = re.compile(
    r"^(?P<indent>[ ]*+).*[|>][-+0-9]*+[ \t]*+(?:\#.*+)?\r?\n(?:(?P=indent)[ ].*+\n|\s*?\n)*+"
    rf"""|{_VALUE_START}(?:"(?:[^"\\]++|\\[\s\S])*+"|'(?:[^']++|'')*+')"""
    r"|(?<!\S)\#.*+",
    re.MULTILINE,
)
"""Block scalars, quoted text and comments, where a comma or a dash starts no value."""
_OPENING = re.compile(r"(?:^|[:-] )[ \t]*+(?:&\S{1,80}+ ++)?[\[{]", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}]")
_ENTRY = re.compile(r"^[ ]*+(?:-|[^\n:]*+:)(?!\S)", re.MULTILINE)


def surely_more_values(text: str, limit: int) -> bool:
    """Whether it has over `limit` values. It may count too few, and the parser then finds out."""
    if text.count(",") + text.count("\n") <= limit:
        return False
    text = _FREE_TEXT.sub(lambda found: "x\n" if found["indent"] is not None else " x", text)
    count = place = 0
    while count <= limit and (opening := _OPENING.search(text, place)):
        count += len(_ENTRY.findall(text, place, opening.start()))
        depth, place = 1, opening.end()
        while depth and count <= limit and (bracket := _BRACKET.search(text, place)):
            count += text.count(",", place, bracket.start())
            depth += 1 if bracket[0] in "[{" else -1
            place = bracket.end()
    return count > limit or count + len(_ENTRY.findall(text, place)) > limit
