"""Split a docstring into what a tool does and what each of its parameters means."""

from __future__ import annotations

import inspect
import re
from collections.abc import Container

_SECTION = re.compile(r"(Args|Arguments|Parameters|Params|Keyword Args):?")
_UNDERLINE = re.compile(r"-{3,}")
_GOOGLE = re.compile(r"(\w+)\s*(?:\(.*?\))?\s*:\s*(.*)")
_NUMPY = re.compile(r"(\w+)()\s*(?::.*)?")
_SPHINX = re.compile(r":(?:param|arg)\s+(?:[^:]*\s)?(\w+):\s*(.*)")


def split_docstring(docstring: str, names: Container[str]) -> tuple[str, dict[str, str]]:
    """Google's, NumPy's and Sphinx's styles are read. Anything else stays in the description."""
    lines = inspect.cleandoc(docstring).splitlines()
    kept: list[str] = []
    meanings: dict[str, str] = {}
    entry, name, indent = _SPHINX, None, 0
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text, depth = line.strip(), len(line) - len(line.lstrip())
        found = entry.fullmatch(text)
        if name and text and depth > indent:
            meanings[name] = f"{meanings[name]} {text}".strip()
        elif _SECTION.fullmatch(text):
            entry = _NUMPY if _UNDERLINE.fullmatch(following.strip()) else _GOOGLE
        elif found and found[1] in names:
            name, indent = found[1], depth
            meanings[found[1]] = found[2]
        elif not (entry is _NUMPY and not meanings and _UNDERLINE.fullmatch(text)):
            name = None
            kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), meanings
