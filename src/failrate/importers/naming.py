"""Which system a file is of, for tools that record it only in a file's or a folder's name."""

from __future__ import annotations

import re

_MODEL = re.compile(r"gpt|claude|sonnet|opus|haiku|gemini|llama|mistral|qwen|grok|deepseek|^o\d")
_DOMAIN = re.compile(r"[-_. ]*(airline|retail).*")
_WHICH_RUN = re.compile(
    r"([-_. ]+(copy|run|trial|part|repeat)[-_ ]?\d*| ?\(\d+\)|_\d\d?|_\d{10,})+$"
)


def system_in(name: str) -> str | None:
    """Only a name with a well-known model in it counts, as `run2` or `monday` is no system."""
    name = _WHICH_RUN.sub("", _DOMAIN.sub("", name))
    return name if _MODEL.search(name.lower()) else None
