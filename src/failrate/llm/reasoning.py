"""Separate a model's reasoning from its answer, where a server sends both as one text."""

from __future__ import annotations

import re
from typing import NamedTuple

from failrate.jsondata import Json, as_text

_CLOSING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_OPENING = re.compile(rf"[\s\ufeff]*({'|'.join(map(re.escape, _CLOSING))})", re.I | re.ASCII)


class Parted(NamedTuple):
    reasoning: str
    answer: str
    finished: bool = True
    """False if the text ends inside the reasoning."""


def part_reasoning(text: str, asked: Json = None, unprompted: bool = False) -> Parted:
    """Take the blocks of reasoning off the start of a text. A tag further on is part of the answer.

    Some chat templates open the block themselves, so that the reply only closes it. Such a lone
    `</think>` counts unless it is quoted, or may be echoed from `asked`, the user's messages.
    Prompts often ask for `<reasoning>` as part of the answer, so it counts only if `unprompted`.
    """
    thoughts, position = [], 0
    before, closed, _ = text.partition("</think>")
    lone = closed and "<think>" not in before.lower() and not _OPENING.match(before)
    if lone and before.count("`") % 2 == 0 and closed not in as_text(asked):
        thoughts, position = [before], len(before) + len(closed)
    while opened := _OPENING.match(text, position):
        if opened[1].lower() == "<reasoning>" and not unprompted:
            break
        end = re.compile(re.escape(_CLOSING[opened[1].lower()]), re.I).search(text, opened.end())
        if end is None:
            return Parted(joined(*thoughts, text[opened.end() :]), "", finished=False)
        thoughts.append(text[opened.end() : end.start()])
        position = end.end()
    return Parted(joined(*thoughts), text[position:].lstrip() if position else text)


def joined(*thoughts: Json) -> str:
    """Those of `thoughts` that are text, as paragraphs."""
    return "\n\n".join(each.strip() for each in thoughts if isinstance(each, str) and each.strip())
