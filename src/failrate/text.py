"""Small helpers for the words and numbers in messages."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence

from failrate.errors import BadInput

# C0 and C1 controls but tab and newline, direction overrides, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}


def inert(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _ACTIVE.sub(lambda found: ascii(found.group())[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, limit: int = 120) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit and len(text) <= limit * 8 else line[: limit - 1] + "…"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def percent(rate: float | None) -> str:
    """A rate in percent, with enough digits that it never rounds to 0% or 100% falsely."""
    if rate is None:
        return "unknown"
    digits = 1
    while digits < 8 and 0 < min(rate, 1 - rate) * 100 < 10.0 ** (1 - digits):
        digits += 1
    return f"{rate * 100:.{digits}f}".rstrip("0").rstrip(".") + "%"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 90:
        return f"{seconds:.3g} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def command_line(*arguments: str) -> str:
    """A failrate command that can be pasted into the shell which started this one."""
    return shlex.join([*_program(), *arguments])


def _program() -> list[str]:
    """`failrate` if the shell would find this installation by that name, or else how it started."""
    import shutil

    started = sys.argv[0] if sys.argv else ""
    as_module = started.endswith(os.path.join("failrate", "__main__.py"))
    if not as_module and os.path.basename(started) != "failrate":
        return ["failrate"]
    own = os.path.join(os.path.dirname(sys.executable), "failrate") if as_module else started
    if (found := shutil.which("failrate")) and os.path.realpath(found) == os.path.realpath(own):
        return ["failrate"]
    return [sys.executable, "-m", "failrate"] if as_module else [started]


def as_argument(path: str | os.PathLike[str]) -> str:
    """A path for a suggested command, where it must not pass for a flag."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """The question, if `word` looks like a misspelling of one of `known`."""
    import difflib

    close = difflib.get_close_matches(word.lower().replace("-", "_"), list(known), n=1)
    return f"Did you mean `{close[0]}`?" if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a name that isn't among `known`."""
    names = sorted(known)
    if hint := did_you_mean(word, names):
        return hint
    return f"Use one of: {', '.join(names[:30])}." if names else ""


def parse_seconds(value: object) -> float:
    """Read a time written as `90`, `90s`, `15m` or `2h`."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?)\s*([a-z]*)", str(value).strip().lower())
    if found is None or found[2] not in _SECONDS or not float(found[1]):
        raise BadInput(f"`{clip(str(value))}` is not a time.", "Write it as 90, 90s, 15m or 2h.")
    return float(found[1]) * _SECONDS[found[2]]


def parse_rate(value: object) -> float:
    """Read a share written as `0.01` or `1%`."""
    text = str(value).strip()
    try:
        rate = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise BadInput(f"`{clip(text)}` is not a rate.", "Write it as 0.05 or 5%.") from None
    if not 0 <= rate <= 1:
        hint = f"Did you mean {text}%?" if 1 < rate <= 100 and "%" not in text else ""
        raise BadInput(f"the rate {text} is not between 0 and 1.", hint or "Write 0.05 or 5%.")
    return round(rate, 15)
