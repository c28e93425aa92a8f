"""The `json_schema` check. A `$ref` is never fetched from the network."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urljoin, urlsplit

import jsonschema
import referencing
from jsonschema.exceptions import SchemaError, best_match
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from failrate.checks.builtin import PASSED, STRICT, BuiltIn, in_words
from failrate.checks.values import MISSING, json_in, shown, structured
from failrate.errors import BadInput
from failrate.experiment.case import Verdict
from failrate.experiment.templates import is_template
from failrate.files.text import read_text
from failrate.files.yaml import MAX_BYTES, read_yaml
from failrate.jsondata import Json, JsonObject, load_json, to_json
from failrate.kinds import Block, Key
from failrate.redaction import redact
from failrate.text import clip, did_you_mean

if TYPE_CHECKING:
    from failrate.blocks import Where

_MAX_FILES = 200
_ANNOTATIONS = {"title", "description", "default", "examples", "definitions", "deprecated", "id"}
_COMPANIONS = {"then", "else", "minContains", "maxContains", "readOnly", "writeOnly"}
_IMPLIED_TYPES = {"properties": "object", "required": "object", "items": "array"}
_WITH_PATTERNS = {"pattern", "patternProperties", "additionalProperties", "unevaluatedProperties"}
_FOR_TEXT = {"enum", "const", "pattern", "format", "minLength", "maxLength"}


@dataclass(kw_only=True, eq=False)
class JsonSchema(BuiltIn):
    kind = "json_schema"

    class Keys(Block):
        json_schema: Any = Key(
            None,
            description="A JSON Schema, or the path of a JSON or YAML file with one. At the top "
            "level a misspelt keyword or an empty schema is refused, `properties` or "
            "`required` implies an object, and `items` an array. `format` is checked, "
            "and `$ref` may name only local files.",
        )
        strict: bool = STRICT

    strict: bool = False
    files: JsonObject = field(default_factory=dict)
    """The schemas that a `$ref` may name, by their path from the main one."""

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        wanted = to_json(value)
        title = in_words(wanted.get("title", "") if isinstance(wanted, dict) else wanted)
        if not (is_template(wanted) and wanted.startswith("{{")):
            wanted, fields["files"] = _read_schema(wanted, where)
        return cls.create(wanted, where, fields, cls.kind, title)

    def compile(self, wanted: Json) -> Any:
        schema = structured(wanted)
        if not isinstance(schema, dict):
            raise BadInput(f"{shown(schema)} isn't a JSON Schema.", "Give a mapping or a file.")
        draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            for document in (schema, *self.files.values()):
                draft.check_schema(document)
        except SchemaError as error:
            cause = f"the schema is wrong at {error.json_path}: {clip(error.message)}."
            raise BadInput(cause, "Correct it.") from None
        _refuse_misspelling(schema, set(draft.VALIDATORS))
        # By the standard, `required` is met by anything that isn't an object, such as 4.
        implied = [kind for key, kind in _IMPLIED_TYPES.items() if key in schema]
        schema = {"type": implied[0], **schema} if implied else schema
        registry = referencing.Registry[Json]().with_resources(
            (name, DRAFT202012.create_resource(_undeclared(document)))
            for name, document in self.files.items()
        )
        _require_references(schema, registry)
        bounded = _bounded(draft)
        return bounded(_undeclared(schema), registry=registry, format_checker=draft.FORMAT_CHECKER)

    async def decide(self, wanted: Any, found: Json) -> Verdict:
        data = found
        if isinstance(found, str) and not _describes_text(wanted.schema):
            data = json_in(found, fenced=not self.strict)
            if data is MISSING:
                return Verdict(False, f"expected JSON, got {shown(found, 160)}")
        error = best_match(wanted.iter_errors(data))
        if error is None:
            return PASSED
        place = error.json_path.removeprefix("$").removeprefix(".")
        message = redact(error.message).replace(redact(repr(error.instance)), shown(error.instance))
        return Verdict(False, f"{place}{': ' * bool(place)}{clip(message, 200)}")


def _undeclared(schema: Json) -> Json:
    """The schema without its `$schema`.

    A `$schema` would switch to the stock validator, whose patterns have no time limit.
    """
    if not isinstance(schema, dict):
        return schema
    return {key: value for key, value in schema.items() if key != "$schema"}


def _describes_text(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return False
    if "type" in schema:
        return "string" in schema["type"] and not {"object", "array"} & set(schema["type"])
    options = schema.get("anyOf") or schema.get("oneOf") or ()
    if "enum" in schema or "const" in schema:
        return all(isinstance(item, str) for item in schema.get("enum", [schema.get("const")]))
    return not _FOR_TEXT.isdisjoint(schema) or (
        bool(options) and all(map(_describes_text, options))
    )


def _search(pattern: str, text: str) -> bool:
    from failrate.checks.pattern import matches

    return matches(pattern, text)


@functools.cache
def _bounded(draft: Any) -> Any:
    """The validator class, with the time limit of `regex` on every keyword that takes a pattern.

    jsonschema has no setting for that, and matches `patternProperties` in several helpers. So
    these are copies of its functions, which find our `search` where they look for `re`.
    """
    copies: dict[str, dict[str, Any]] = {}

    def copy(value: Any) -> Any:
        if not isinstance(value, FunctionType) or not value.__module__.startswith("jsonschema."):
            return value
        if (names := copies.get(value.__module__)) is None:
            names = copies[value.__module__] = {}
            names.update({name: copy(item) for name, item in value.__globals__.items()})
            names["re"] = SimpleNamespace(search=_search)
        return FunctionType(value.__code__, names, None, value.__defaults__, value.__closure__)

    keywords = {key: copy(rule) for key, rule in draft.VALIDATORS.items() if key in _WITH_PATTERNS}
    return jsonschema.validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _refuse_misspelling(schema: JsonObject, keywords: set[str]) -> None:
    """Refuse a misspelt keyword, which JSON Schema would ignore, and then pass everything."""
    for key in schema.keys() - keywords - _ANNOTATIONS - _COMPANIONS:
        if key.isalpha() and (hint := did_you_mean(key, keywords)):
            raise BadInput(f"JSON Schema has no keyword `{key}`.", hint)
    if keywords.isdisjoint(schema):
        raise BadInput(
            "the schema has no rule, so anything would pass.",
            "Write it as {type: object, properties: {...}, required: [...]}.",
        )


def _references(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        yield schema["$ref"]
    if isinstance(schema, (dict, list)):
        for item in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(item)


def _require_references(schema: JsonObject, registry: referencing.Registry[Json]) -> None:
    resolver = registry.resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise BadInput(
                f"the schema's $ref `{clip(reference)}` leads nowhere.",
                "Nothing is fetched from the network. Put it under `$defs`, or in a file nearby.",
            ) from None


def _read_schema(given: Json, where: Where) -> tuple[Json, JsonObject]:
    """The schema, and each local file that it refers to, under the address that it resolves to."""
    schema, folder = structured(given), ""
    if isinstance(schema, str):
        folder = posixpath.dirname(schema.replace("\\", "/"))
        schema = _read(where.path(schema))
    files: JsonObject = {}
    own_id = schema.get("$id") if isinstance(schema, dict) else None
    waiting = [(schema, own_id if isinstance(own_id, str) else "", folder)]
    while waiting:
        document, address, folder = waiting.pop()
        for name in {reference.partition("#")[0] for reference in _references(document)}:
            target = urljoin(address, name)
            if not name or urlsplit(name).scheme or name.startswith("//") or target in files:
                continue
            if len(files) >= _MAX_FILES:
                raise BadInput(f"the schema refers to over {_MAX_FILES} files.", "Merge some.")
            path = posixpath.join(folder, unquote(name))
            files[target] = _read(where.path(path))
            waiting.append((files[target], target, posixpath.dirname(path)))
    return schema, files


def _read(path: Path) -> Json:
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_yaml(path).data
    try:
        return to_json(load_json(read_text(path, MAX_BYTES), lenient=True))
    except ValueError as error:
        cause = f"this isn't valid JSON: {getattr(error, 'msg', 'it nests too deeply')}."
        line = getattr(error, "lineno", None)
        raise BadInput(cause, "Check its commas and quotes.", file=path, line=line) from None
