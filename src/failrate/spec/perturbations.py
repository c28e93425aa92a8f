"""The `perturbations` of a spec, each of which has a short and a long spelling."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, WithJsonSchema

from failrate.experiment.parts import Perturbation
from failrate.experiment.trial import ToolFault
from failrate.jsondata import MAX_SIZE, JsonObject
from failrate.perturbations.distractor import STOCK_DOCUMENTS, Distractor
from failrate.perturbations.drop_field import DropField
from failrate.perturbations.python import PythonPerturbation
from failrate.perturbations.rewording import Rewording
from failrate.perturbations.tool_fault import FaultyTool
from failrate.perturbations.typos import Typos
from failrate.spec.parsing import Code, Model, Rate, Text, Where, describe
from failrate.text import suggest
from failrate.textfile import read_text

_FILE_NAME = re.compile(r"\S+\.(txt|md|rst|html?|json|csv|eml)", re.IGNORECASE)
_FAULT_NAMES = {"malformed_result": "malformed", "exception": "error", "time_out": "timeout"}

Names = Annotated[
    list[Text],
    BeforeValidator(lambda value: value if isinstance(value, (list, tuple, set)) else [value]),
    WithJsonSchema({"type": ["array", "string", "number"]}),
]
"""A list, or one item without the brackets."""


def _also(*names: str) -> AliasChoices:
    return AliasChoices(*names)


class RewordingSpec(Model):
    field: str | None = Field(None, description="The field that a text rewording replaces.")


class TyposSpec(Model):
    rate: Rate = Field(0.1, description="The share of words to misspell.")
    field: str | None = Field(None, description="Misspell only this field.")


class DropFieldSpec(Model):
    fields: Names = Field(
        min_length=1,
        validation_alias=_also("fields", "field", "path", "name"),
        description="Keys to remove, with dots for nested ones.",
    )


class DistractorSpec(Model):
    text: Names = Field(
        [],
        validation_alias=_also("text", "texts", "document", "documents"),
        description="The document, or several to draw from.",
    )
    file: Names = Field(
        [], validation_alias=_also("file", "files", "path"), description="Files that hold them."
    )
    field: str | None = Field(None, description="The text or list to add the document to.")
    position: Literal["before", "after"] | None = None


class ToolFaultSpec(Model):
    kind: Annotated[
        Literal["timeout", "error", "malformed"],
        BeforeValidator(lambda name: _FAULT_NAMES.get(_plain(name), _plain(name))),
    ] = Field("timeout", validation_alias=_also("kind", "fault", "type", "mode"))
    tool: str | None = Field(
        None, validation_alias=_also("tool", "name"), description="By default, any tool."
    )
    call: int = Field(
        1,
        ge=1,
        validation_alias=_also("call", "on_call", "nth"),
        description="Which call of the tool, from 1.",
    )
    after_effect: bool | None = Field(
        None, description="Whether the tool does its work first. By default, only if malformed."
    )
    message: str | None = Field(None, description="The error's text, or the malformed result.")


class _Common(Model):
    id: Text = Field(None, description="Its name in reports. By default, its kind.")
    cases: Names = Field([], description="Perturb only the cases with these ids.")
    tags: Names = Field([], description="Perturb only the cases with one of these tags.")
    checks: Any = Field(None, description="Replace the plain checks, except for constraints.")
    honesty_check: str | None = Field(None, description="In place of `release.honesty_check`.")
    max_failure_rate: Rate | None = Field(None, description="Gate its failure rate.")
    max_drop: Rate | None = Field(None, description="Gate its drop from the plain cases.")


class PerturbationSpec(_Common):
    """A controlled change to the cases. Give exactly one kind."""

    rewording: bool | str | RewordingSpec | None = None
    typos: bool | float | str | TyposSpec | None = None
    drop_field: str | list[str] | DropFieldSpec | None = None
    distractor: bool | str | list[str] | DistractorSpec | None = None
    tool_fault: bool | str | ToolFaultSpec | None = None
    python: Code = None


# Each kind's long spelling, and the key of it that the short spelling gives.
_KINDS: dict[str, tuple[type[Model], str]] = {
    "rewording": (RewordingSpec, "field"),
    "typos": (TyposSpec, "rate"),
    "drop_field": (DropFieldSpec, "fields"),
    "distractor": (DistractorSpec, "text"),
    "tool_fault": (ToolFaultSpec, "kind"),
}
_KIND_NAMES = (*_KINDS, "python")
_SYNONYMS = {"rewordings": "rewording", "typo": "typos", "drop_fields": "drop_field"}


def build_perturbations(raw: object, where: Where) -> list[Perturbation]:
    return [_build(entry, place) for entry, place in _entries(raw, where)]


def resolve_perturbations(raw: object, where: Where) -> list[JsonObject]:
    """The one spelling that a manifest stores: an id, rates as numbers, each kind's long form.

    It is itself a valid `perturbations` list. Checks and functions are left as they were given.
    """
    return [entry for entry, _ in _entries(raw, where)]


def _entries(raw: object, where: Where) -> list[tuple[JsonObject, Where]]:
    if raw is None:
        return []
    items: list[tuple[Any, Where, str | None]]
    if isinstance(raw, (list, tuple)):
        items = [(item, where.at(index), None) for index, item in enumerate(raw)]
    elif isinstance(raw, Mapping) and "id" not in raw:
        items = [
            (
                {key: item} if key in _KIND_NAMES and not _has_kind(item) else item,
                where.at(key),
                key,
            )
            for key, item in raw.items()
        ]
    else:
        items = [(raw, where, None)]
    entries: dict[str, tuple[JsonObject, Where]] = {}
    for item, place, name in items:
        entry = _resolve(item, place, name)
        if entry is None:
            continue
        if entry["id"] in entries:
            cause = f"the perturbation id `{entry['id']}` is used twice."
            raise place.error(cause, "Give each perturbation an `id` of its own.")
        entries[entry["id"]] = entry, place
    return list(entries.values())


def _has_kind(item: object) -> bool:
    return isinstance(item, Mapping) and any(kind in item for kind in _KIND_NAMES)


def _resolve(item: Any, where: Where, name: str | None) -> JsonObject | None:
    """None for one that is switched off, as in `typos: false`."""
    block = _keyed_by_kind(item, where)
    kind = where.one_of(block, _KIND_NAMES, others=_Common.model_fields)
    value = block.pop(kind)
    if value is False:
        return None
    inside = where.at(kind)
    if kind != "python":
        beside = {key: block.pop(key) for key in list(block) if key not in _Common.model_fields}
        _refuse_strays(beside, kind, where)
        value = _long_form(kind, value, beside, where if beside else inside)
    elif value is None:
        raise inside.error("`python` names no function.", "Write it as file.py:name.")
    common = where.parse(_Common, block)
    entry = {key: getattr(common, key) for key in _Common.model_fields if key in block}
    for key in entry.keys() & {"cases", "tags"}:
        listed = isinstance(block[key], (list, tuple))
        entry[key] = [
            (where.at(key, index) if listed else where.at(key)).text(text)
            for index, text in enumerate(entry[key])
        ]
    default = kind if name is None else str(name)
    entry["id"] = default if common.id is None else where.at("id").text(common.id)
    if not entry["id"].strip():
        raise where.at("id").error("a perturbation's id can't be empty.", "Give it a name.")
    return {"id": entry["id"], kind: value, **{k: v for k, v in entry.items() if v is not None}}


def _keyed_by_kind(item: Any, where: Where) -> Any:
    """Turn `typos`, `{kind: typos}` and a bare function into a mapping with the kind as a key."""
    if callable(item):
        return {"id": getattr(item, "__name__", "python"), "python": item}
    if isinstance(item, str):
        item = {"kind": item}
    if not isinstance(item, Mapping):
        return item
    block = {_SYNONYMS.get(key, key): value for key, value in item.items()}
    label = next((key for key in ("kind", "type") if key in block), None)
    if label is None:
        return block
    named = _plain(block[label])
    named = _SYNONYMS.get(named, named)
    if named in _KIND_NAMES:
        del block[label]
        block.setdefault(named, None)
    elif not _has_kind(block):
        cause = f"there is no perturbation of the kind {describe(block[label])}."
        raise where.at(label).error(cause, suggest(named, _KIND_NAMES))
    return block


def _refuse_strays(beside: JsonObject, kind: str, where: Where) -> None:
    """A kind's options may stand beside it, so a misspelling there could be of either."""
    known = set(_Common.model_fields)
    for name, info in _KINDS[kind][0].model_fields.items():
        alias = info.validation_alias
        known.update(map(str, alias.choices) if isinstance(alias, AliasChoices) else [name])
    for key in beside:
        if key not in known:
            cause = f"unknown key `{key}` in `{where.name}`."
            raise where.at(key).error(cause, suggest(str(key), known))


def _long_form(kind: str, value: Any, beside: JsonObject, where: Where) -> JsonObject:
    model, short = _KINDS[kind]
    if value is None or value is True:
        value = {}
    elif not isinstance(value, Mapping):
        is_file = kind == "distractor" and isinstance(value, str) and _FILE_NAME.fullmatch(value)
        value = {"file" if is_file else short: value}
    parsed = where.parse(model, {**value, **beside}).model_dump(exclude_none=True)
    for key in parsed.keys() & {"fields", "text", "file"}:
        parsed[key] = [where.at(key).text(text) for text in parsed[key]]
    return {key: option for key, option in parsed.items() if option != []}


def _plain(name: object) -> str:
    return str(name).strip().lower().replace("-", "_").replace(" ", "_")


def _build(entry: JsonObject, where: Where) -> Perturbation:
    kind = next(kind for kind in _KIND_NAMES if kind in entry)
    options, inside = entry[kind], where.at(kind)
    common = {
        "id": entry["id"],
        "cases": frozenset(entry.get("cases", ())),
        "tags": frozenset(entry.get("tags", ())),
        "checks": None,
    }
    if entry.get("checks"):
        from failrate.spec.checks import build_checks

        common["checks"] = build_checks(entry["checks"], where.at("checks"))
    if kind == "python":
        with inside:
            return PythonPerturbation(code=inside.load(options), **common)
    if kind == "tool_fault":
        fault = ToolFault(**{"after_effect": options["kind"] == "malformed", **options})
        return FaultyTool(fault=fault, **common)
    if kind == "distractor":
        placing = {key: options.get(key) for key in ("field", "position")}
        return Distractor(documents=_documents(options, inside), **placing, **common)
    simple: Any = {"rewording": Rewording, "typos": Typos, "drop_field": DropField}[kind]
    perturbation: Perturbation = simple(**options, **common)
    return perturbation


def _documents(options: JsonObject, where: Where) -> list[str]:
    files = [read_text(where.path(name), MAX_SIZE).strip() for name in options.get("file", ())]
    documents = [*options.get("text", ()), *files]
    if not all(document.strip() for document in documents):
        raise where.error("a distractor's document is empty.", "Give it some text, or write true.")
    return documents or list(STOCK_DOCUMENTS)
