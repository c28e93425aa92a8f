"""The text that a reader sees, which is what every text check compares.

A model writes `can’t` as readily as `can't`. So characters that look alike are made the same, and
those that don't show are dropped, unless the wanted value itself holds such a character.
"""

from __future__ import annotations

import functools
import html
import re
import unicodedata
from collections.abc import Callable

_UNSEEN_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_MARKDOWN = re.compile(r"\\(?=[!-/:-@\[-`{-~])|[*`]+|~~|(?<!\w)_+|(?<!_)_++(?!\w)")
_MARKUP = re.compile(
    r"</?(?:a|b|i|u|em|strong|span|code|mark)(?: [^<>]{0,500})?>|(?<=\n)>+(?= )"
    r"|\[([^][]{1,500})]\([^()\s]{0,2000}\)"
)
"""HTML's inline tags, a quotation's margin, and a Markdown link, of which the words are kept."""

_LOOKALIKES = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032\u00b4", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    **dict.fromkeys("\u00a0\u202f\u205f\u3000", " "),
    **dict.fromkeys(map(chr, range(0x2000, 0x200B)), " "),
    **dict.fromkeys("\u0085\u2028\u2029", "\n"),
    "\u2026": "...",
}


def as_written(text: str, ignore_case: bool = False) -> str:
    """One spelling for line ends and accented letters, and no other change."""
    text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
    return text.casefold() if ignore_case else text


def visible(text: str) -> str:
    """The text without what doesn't show, and with styled letters and digits made plain."""
    if "&" in text or "\x1b" in text:
        text = _ENTITY.sub(_unescaped, _UNSEEN_CODES.sub("", text))
    text = text.replace("\0", "")  # As between the letters of UTF-16 that was read as UTF-8.
    return text if text.isascii() else _replaced(text, _plain)


def _replaced(text: str, plain: Callable[[str], str]) -> str:
    for character in set(text):
        if (new := plain(character)) != character:
            text = text.replace(character, new)
    return text


def _unescaped(entity: re.Match[str]) -> str:
    """Escaped markup stays so, since a check for `<script>` is about just that difference."""
    character = html.unescape(entity[0])
    return entity[0] if character in ("<", ">") else character


@functools.cache
def _plain(character: str) -> str:
    if unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return ""
    is_styled = unicodedata.decomposition(character).startswith(("<wide>", "<font>", "<small>"))
    is_ligature = "\ufb00" <= character <= "\ufb06"
    return unicodedata.normalize("NFKC", character) if is_styled or is_ligature else character


def as_seen(text: str, ignore_case: bool = False) -> str:
    """`visible`, with typographic quotes, dashes and spaces as they are typed on a keyboard."""
    text = visible(text)
    if not text.isascii():
        text = _replaced(text, lambda character: _LOOKALIKES.get(character, character))
    return as_written(text, ignore_case)


def is_exact(wanted: str) -> bool:
    """Whether a wanted value holds a character that `as_seen` would change, and so means it."""
    return as_seen(wanted) != as_written(wanted)


def as_prose(seen: str) -> str:
    """Text that was `as_seen`, as running words: on one line, without emphasis or links."""
    if ">" in seen or "](" in seen:
        seen = _MARKUP.sub(r"\1", seen)
    if any(mark in seen for mark in "*_`~\\"):
        seen = _MARKDOWN.sub("", seen)
    return " ".join(seen.split())
