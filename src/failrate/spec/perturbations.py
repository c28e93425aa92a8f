"""The `perturbations` of a spec, each of which has a short and a long spelling."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from failrate.blocks import Code, Model, Rate, Text, Where, describe, listed
from failrate.experiment.parts import Perturbation
from failrate.experiment.trial import ToolFault
from failrate.files.text import read_text
from failrate.jsondata import MAX_SIZE, JsonObject
from failrate.perturbations.distractor import STOCK_DOCUMENTS, Distractor
from failrate.perturbations.drop_field import DropField
from failrate.perturbations.python import PythonPerturbation
from failrate.perturbations.rewording import Rewording
from failrate.perturbations.tool_fault import FaultyTool
from failrate.perturbations.typos import Typos

_FILE_NAME = re.compile(r"\S+\.(txt|md|rst|html?|json|csv|eml)", re.IGNORECASE)

Names = Annotated[
    list[Text],
    BeforeValidator(listed),
    WithJsonSchema({"type": ["array", "string", "number"]}),
]
"""A list, or one item without the brackets."""


class RewordingSpec(Model):
    field: str | None = Field(None, description="The field that a text rewording replaces.")


class TyposSpec(Model):
    rate: Rate = Field(0.1, description="The share of words to misspell.")
    field: str | None = Field(None, description="Misspell only this field.")


class DropFieldSpec(Model):
    field: Names = Field(min_length=1, description="Keys to remove, with dots for nested ones.")


class DistractorSpec(Model):
    text: Names = Field([], description="The document, or several to draw from.")
    file: Names = Field([], description="A file that holds a document, or several.")
    field: str | None = Field(None, description="The text or list to add the document to.")
    position: Literal["before", "after"] | None = None


class ToolFaultSpec(Model):
    kind: Literal["timeout", "error", "malformed"] = "timeout"
    tool: str | None = Field(None, description="By default, any tool.")
    call: int = Field(1, ge=1, description="Which call of the tool, from 1.")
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
    "drop_field": (DropFieldSpec, "field"),
    "distractor": (DistractorSpec, "text"),
    "tool_fault": (ToolFaultSpec, "kind"),
}
_KIND_NAMES = (*_KINDS, "python")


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
    if not isinstance(raw, (list, tuple)):
        cause = f"`{where.name}` should be a list, not {describe(raw)}."
        raise where.error(cause, "Write it like [{id: no-zip, drop_field: zip}].")
    entries: dict[str, tuple[JsonObject, Where]] = {}
    for index, item in enumerate(raw):
        place = where.at(index)
        if (entry := _resolve(item, place)) is None:
            continue
        if entry["id"] in entries:
            cause = f"the perturbation id `{entry['id']}` is used twice."
            raise place.error(cause, "Give each perturbation an `id` of its own.")
        entries[entry["id"]] = entry, place
    return list(entries.values())


def _resolve(item: Any, where: Where) -> JsonObject | None:
    """None for one that is switched off, as in `typos: false`."""
    if callable(item):
        item = {"id": getattr(item, "__name__", None), "python": item}
    elif isinstance(item, str):
        item = {item: True}
    kind = where.one_of(item, _KIND_NAMES, others=_Common.model_fields)
    if item[kind] is False:
        return None
    common = _common({key: value for key, value in item.items() if key != kind}, kind, where)
    return {"id": common["id"], kind: _long_form(kind, item[kind], where.at(kind)), **common}


def _common(block: JsonObject, kind: str, where: Where) -> JsonObject:
    options = _KINDS[kind][0].model_fields if kind in _KINDS else ()
    for key in block:
        if key in options:
            remedy = f"Write it as {kind}: {{{key}: ...}}."
            raise where.at(key).error(f"`{key}` belongs inside `{kind}`.", remedy)
    entry = {key: value for key, value in where.parse(_Common, block) if value not in (None, [])}
    for key in entry.keys() & {"cases", "tags"}:
        entry[key] = _as_typed(block[key], where.at(key))
    entry["id"] = where.at("id").text(entry.get("id", kind))
    if not entry["id"].strip():
        raise where.at("id").error("a perturbation's id can't be empty.", "Give it a name.")
    return entry


def _long_form(kind: str, value: Any, where: Where) -> Any:
    if kind == "python":
        if value is None or value is True:
            raise where.error("`python` names no function.", "Write it as file.py:name.")
        return value
    if kind == "rewording" and isinstance(value, (list, tuple)):
        remedy = "List them under the case's `rewordings`, and write `rewording: true` here."
        raise where.error("each case brings its own rewordings.", remedy)
    model, short = _KINDS[kind]
    if value is None or value is True:
        value = {}
    elif not isinstance(value, Mapping):
        is_file = kind == "distractor" and isinstance(value, str) and _FILE_NAME.fullmatch(value)
        value = {"file" if is_file else short: value}
    return {
        key: _as_typed(option, where.at(key)) if isinstance(option, list) else option
        for key, option in where.parse(model, value)
        if option not in (None, [])
    }


def _as_typed(names: Any, where: Where) -> list[str]:
    if isinstance(names, (list, tuple, set)):
        return [where.at(index).text(name) for index, name in enumerate(names)]
    return [where.text(names)]


def _build(entry: JsonObject, where: Where) -> Perturbation:
    kind = next(kind for kind in _KIND_NAMES if kind in entry)
    options, inside = entry[kind], where.at(kind)
    common: JsonObject = {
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
        placing: JsonObject = {key: options.get(key) for key in ("field", "position")}
        return Distractor(documents=_documents(options, inside), **placing, **common)
    if kind == "drop_field":
        return DropField(fields=options["field"], **common)
    return (Typos if kind == "typos" else Rewording)(**options, **common)


def _documents(options: JsonObject, where: Where) -> list[str]:
    files = [read_text(where.path(name), MAX_SIZE).strip() for name in options.get("file", ())]
    documents = [*options.get("text", ()), *(text.replace("\r\n", "\n") for text in files)]
    if not all(document.strip() for document in documents):
        raise where.error("a distractor's document is empty.", "Give it some text, or write true.")
    return documents or list(STOCK_DOCUMENTS)
