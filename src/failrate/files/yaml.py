"""The YAML 1.2 reader. It gives plain data, with each value's line and original spelling."""

from __future__ import annotations

import contextlib
import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from failrate.errors import BadInput
from failrate.files.text import read_text
from failrate.files.yaml_size import surely_more_values
from failrate.jsondata import Json, to_json

MAX_BYTES = 20_000_000
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 200_000_000
MAX_NESTING = 64

KeyPath: TypeAlias = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_EXPONENT = re.compile(r"[-+]?[1-9][0-9]*[eE][-+]?[0-9]{1,2}")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_TOO_MANY = f"it has over {MAX_VALUES:,} values, which is the limit for a YAML file."
_USE_JSON_LINES = "Move the cases to a JSON Lines file."
_ODD = "[\xa0\u2007\u202f\u3000]"
_ODD_SPACE_AT_KEY = re.compile(rf" *(- +)?(-?{_ODD}\s*(- )?[\w.-]+:|[\w.-]+ ?:{_ODD})")
_ODD_SPACE_IN_KEY = re.compile(rf"^-?{_ODD}|{_ODD}$|^[\w.-]+:{_ODD}")
_ODD_SPACE = (
    "this line has a no-break space beside a key, where YAML needs an ordinary one.",
    "Type the spaces again: they often come from a web page. If it is text, put it in quotes.",
)
_LINE_END = re.compile(r"\r\n|[\r\n\x85\u2028\u2029]")
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "map", "seq"}


@dataclass
class Document:
    """Data, with the line of each value and the text of each scalar that isn't text."""

    data: Json = None
    path: Path | None = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    typed: dict[KeyPath, str] = field(default_factory=dict)

    def line(self, keys: KeyPath) -> int | None:
        """The line of the value at `keys`, or of the nearest one that holds it."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys)


def read_yaml(path: Path) -> Document:
    """Numbers with leading zeros and dates stay text, and so do all keys."""
    return parse_yaml(read_text(path, MAX_BYTES), path)


def parse_yaml(text: str, path: Path | None = None) -> Document:
    import yaml

    if surely_more_values(text, MAX_VALUES):
        raise BadInput(_TOO_MANY, _USE_JSON_LINES, file=path)
    # libyaml is some 25 times as quick. ruamel reads all of YAML 1.2, and explains errors better.
    if yaml.__with_libyaml__:
        with contextlib.suppress(yaml.YAMLError):
            return _Reader(Document(path=path), text).read(yaml.parse(text, yaml.CBaseLoader))
    return _read_with_ruamel(text, path)


def _read_with_ruamel(text: str, path: Path | None) -> Document:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return _Reader(Document(path=path), text).read(YAML(typ="safe", pure=True).parse(text))
    except YAMLError as error:
        problem = _syntax_error(error, text, path)
        above = text.split("\n")[: problem.line]
        # YAML takes such a line for text, and stumbles only on a later one.
        for line in range(len(above), max(len(above) - 3, 0), -1):
            if _ODD_SPACE_AT_KEY.match(above[line - 1]):
                problem = BadInput(*_ODD_SPACE, file=path, line=line)
        raise problem from None


def _syntax_error(error: Any, text: str, path: Path | None) -> BadInput:
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    start = getattr(error, "context_mark", None)
    if start and start.line + 1 != line and error.context:
        problem += f" ({error.context} that starts on line {start.line + 1})"
    remedy = "Check the indentation and brackets, and quote any text that holds `: ` or `#`."
    if "\\t" in problem:
        remedy = "Indent with spaces, not tabs."
    elif "escape" in problem:
        remedy = "Put text with backslashes in single quotes."
    return BadInput(f"this isn't valid YAML: {problem}.", remedy, file=path, line=line)


class _Anchor(NamedTuple):
    value: Json
    values: int
    characters: int
    height: int
    typed: list[tuple[KeyPath, str]]


class _Reader:
    """Builds data from parser events, so that limits apply before anything is expanded."""

    def __init__(self, document: Document, text: str) -> None:
        self.document, self.lines = document, _LINE_END.split(text)
        self.anchors: dict[str, _Anchor] = {}
        self.deepest = 0
        self.values = 0
        self.characters = 0
        self.aliased = False

    def refuse(self, event: Any, cause: str, remedy: str) -> BadInput:
        return BadInput(cause, remedy, file=self.document.path, line=event.start_mark.line + 1)

    def read(self, events: Any) -> Document:
        self.events = events = iter(events)
        for event in events:
            if type(event).__name__ != "DocumentStartEvent":
                continue
            first = next(events)
            if self.document.data is None:
                self.document.data = self.value(first, ())
            elif getattr(first, "value", None) != "":
                raise self.refuse(event, "a second document starts here.", "Remove the `---`.")
        return self.document

    def count(self, event: Any, depth: int, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_NESTING:
            raise self.refuse(event, f"values nest over {MAX_NESTING} deep.", "Flatten them.")
        if self.values > MAX_VALUES and not self.aliased:
            raise self.refuse(event, _TOO_MANY, _USE_JSON_LINES)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            raise self.refuse(
                event,
                f"with its aliases expanded, it is over the limit of {MAX_VALUES:,} values "
                f"or {MAX_CHARACTERS:,} characters.",
                "Move the cases to a JSON Lines file, and don't nest aliases.",
            )

    def value(self, event: Any, keys: KeyPath) -> Json:
        self.document.lines.setdefault(keys, event.start_mark.line + 1)
        if type(event).__name__ == "AliasEvent":
            return self.alias(event, keys)
        if not event.anchor:
            return self.node(event, keys)
        values, characters, deepest = self.values, self.characters, self.deepest
        typed, known = self.document.typed, len(self.document.typed)
        self.deepest = 0
        value = self.node(event, keys)
        within = itertools.islice(reversed(typed.items()), min(len(typed) - known, 100))
        self.anchors[event.anchor] = _Anchor(
            value,
            self.values - values,
            self.characters - characters,
            self.deepest - len(keys),
            [(path[len(keys) :], text) for path, text in within],
        )
        self.deepest = max(deepest, self.deepest)
        return value

    def node(self, event: Any, keys: KeyPath) -> Json:
        tag = str(event.tag or "")
        if tag and tag.removeprefix(_TAG) not in _PLAIN_TAGS:
            raise self.refuse(
                event, f"the tag {tag} isn't supported.", "Quote text that starts with `!`."
            )
        self.count(event, len(keys), 1, len(getattr(event, "value", "")))
        kind = type(event).__name__
        if kind == "ScalarEvent":
            plain = not event.style and tag != _TAG + "str"
            if plain and not event.value.isascii():
                self.check_spaces(event)
            return self.scalar(event.value, keys) if plain else to_json(event.value, MAX_BYTES)
        if kind == "MappingStartEvent":
            return self.mapping(keys)
        items: list[Json] = []
        while type(item := next(self.events)).__name__ != "SequenceEndEvent":
            items.append(self.value(item, (*keys, len(items))))
        return items

    def check_spaces(self, event: Any) -> None:
        """Refuse `key:<no-break space>value` at the start of a line, which YAML reads as text."""
        if _ODD_SPACE_AT_KEY.match(event.value):
            mark = event.start_mark
            if not "".join(self.lines[mark.line : mark.line + 1])[: mark.column].strip(" -"):
                raise self.refuse(event, *_ODD_SPACE)

    def scalar(self, text: str, keys: KeyPath) -> Json:
        value: Json
        if text in _WORDS:
            value = _WORDS[text]
        elif _INTEGER.fullmatch(text):
            value = int(text)
        elif len(text) < 100 and (_DECIMAL.fullmatch(text) or _EXPONENT.fullmatch(text)):
            value = float(text)
        else:
            return text
        self.document.typed[keys] = text
        return value

    def mapping(self, keys: KeyPath) -> dict[str, Json]:
        own: dict[str, Json] = {}
        while type(event := next(self.events)).__name__ != "MappingEndEvent":
            if type(event).__name__ != "ScalarEvent":
                raise self.refuse(
                    event,
                    "a key must be plain text.",
                    'If this is a template, quote it: "{{ case.expected }}".',
                )
            key = to_json(event.value)
            if not key.isascii() and not event.style and _ODD_SPACE_IN_KEY.search(key):
                raise self.refuse(event, *_ODD_SPACE)
            self.characters += len(key)
            if key in own:
                raise self.refuse(
                    event,
                    f"the key `{key}` is already set on line {self.document.line((*keys, key))}.",
                    "Remove one of the two.",
                )
            self.document.lines[(*keys, key)] = event.start_mark.line + 1
            own[key] = self.value(next(self.events), (*keys, key))
        merged = own.get("<<")
        bases = merged if isinstance(merged, list) else [merged]
        if all(isinstance(base, dict) for base in bases):
            del own["<<"]
            for base in bases:
                own = {**base, **own}  # type: ignore[dict-item]
        return own

    def alias(self, event: Any, keys: KeyPath) -> Json:
        """The anchor's value is shared, not copied, but counts in full against the limits."""
        anchor = self.anchors.get(event.anchor)
        if anchor is None:
            raise self.refuse(
                event,
                f"the alias *{event.anchor} has no finished anchor above it.",
                "Define it first, or quote text that starts with `*`.",
            )
        self.aliased = True
        self.count(event, len(keys) + anchor.height, anchor.values, anchor.characters)
        for inner, text in anchor.typed:
            self.document.typed[(*keys, *inner)] = text
        return anchor.value
