"""The `checks` of a spec."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from failrate.blocks import Code, Model, Text, Where, describe
from failrate.errors import BadInput
from failrate.experiment.parts import Check, EnvironmentKind
from failrate.experiment.templates import is_template
from failrate.jsondata import Json, JsonObject, as_text, to_json
from failrate.text import clip, listing

_BUILT_IN = {
    "equals": ("equals", "Equals", ("ignore_case", "strict")),
    "contains": ("contains", "Contains", ("ignore_case",)),
    "not_contains": ("contains", "NotContains", ("ignore_case",)),
    "regex": ("pattern", "Regex", ("ignore_case",)),
    "number": ("number", "Number", ("tolerance", "min", "max", "pick")),
    "json_schema": ("schema", "JsonSchema", ("strict",)),
    "expr": ("expr", "Expr", ()),
    "tool_called": ("tool_calls", "ToolCalled", ()),
    "tool_not_called": ("tool_calls", "ToolNotCalled", ()),
    "tool_order": ("tool_calls", "ToolOrder", ()),
    "unchanged": ("state", "Unchanged", ()),
    "only_changed": ("state", "OnlyChanged", ()),
}
"""Each kind's module, which is imported only if it is used, its class and its own options."""

_KINDS = (*_BUILT_IN, "python", "judge")
_COMMON = ("name", "of", "severity", "constraint")

_Amount = Annotated[Any, WithJsonSchema({"type": ["number", "string"]})]


class CheckSpec(Model):
    """One condition that every trial must meet. Give exactly one kind."""

    equals: Any = Field(None, description="The value, ignoring space around a text.")
    contains: Any = Field(None, description="A text or a number to find, or a list of them all.")
    not_contains: Any = Field(None, description="A text or a number, or a list, never to find.")
    regex: Any = Field(None, description="A pattern to find anywhere in the text.")
    number: Any = Field(None, description="A number, or {value, tolerance, min, max, pick}.")
    json_schema: Any = Field(None, description="A JSON Schema, or the path of a file with one.")
    expr: Text = Field(None, description="JMESPath over the evidence, which must be true.")
    tool_called: Any = Field(None, description="A name, or {tool, arguments, times, succeeded}.")
    tool_not_called: Any = Field(None, description="A name, or {tool, arguments, succeeded}.")
    tool_order: Any = Field(None, description="Tools that must be called, in this order.")
    unchanged: Any = Field(None, description="true, places in the state, or {except: places}.")
    only_changed: Any = Field(None, description="Places that must change, while no other does.")
    python: Code = Field(None, description="A function of the evidence that returns a bool.")
    judge: Any = Field(None, description="A model that reads the evidence and gives a verdict.")

    name: Text = Field(None, description="What reports call this check.")
    of: str | None = Field(None, description="JMESPath to what is checked; by default `output`.")
    severity: Literal["low", "medium", "high"] = Field(
        "medium", description="A violated constraint of high severity fails any gate."
    )
    constraint: bool = Field(False, description="Whether it is a rule that must never be broken.")

    ignore_case: bool = Field(False, description="For equals, contains, not_contains and regex.")
    strict: bool = Field(False, description="For equals and json_schema: allow for no formatting.")
    tolerance: _Amount = Field(None, description="For number: 0.01, or 1% of the expected one.")
    min: _Amount = Field(None, description="For number: the least that passes.")
    max: _Amount = Field(None, description="For number: the most that passes.")
    pick: Literal["first", "last"] | None = Field(
        None, description="For number: which one to read from a text that holds several."
    )


class _NumberSpec(Model):
    value: Any = None
    tolerance: Any = None
    min: Any = None
    max: Any = None
    pick: Literal["first", "last"] | None = None


def build_checks(raw: object, where: Where) -> list[Check]:
    if raw is None:
        return []
    if not isinstance(raw, (list, tuple)):
        return [_build(raw, where)]
    checks = [_build(entry, where.at(index)) for index, entry in enumerate(raw)]
    # Failures are grouped by a check's name, so two checks must not share one.
    seen: Counter[str] = Counter()
    for entry, check in zip(raw, checks, strict=True):
        seen[check.name] += 1
        if seen[check.name] > 1 and check is not entry:
            check.name = f"{check.name} ({seen[check.name]})"
    return checks


def require_environment(checks: Iterable[Check], environment: EnvironmentKind | None) -> None:
    """Refuse, before any trial, a built-in check of a state that nothing will snapshot."""
    from failrate.checks.builtin import BuiltIn

    for check in checks if environment is None else ():
        if isinstance(check, BuiltIn) and "state" in check.reads:
            raise BadInput(
                f"the check `{check.name}` reads the state, but there is no environment.",
                "Add an `environment:`, which gives the snapshots `before` and `after`.",
                file=check.file,
                line=check.line,
            )


def _build(entry: Any, where: Where) -> Check:
    if isinstance(entry, Check):
        return entry
    if entry == "unchanged":
        entry = {"unchanged": True}
    elif callable(entry) or (isinstance(entry, str) and ":" in entry and " " not in entry):
        entry = {"python": entry}
    kind = where.one_of(entry, _KINDS, others=CheckSpec.model_fields)
    spec = where.parse(CheckSpec, dict(entry))
    own = _BUILT_IN[kind][2] if kind in _BUILT_IN else ()
    for key in entry:
        if key not in (kind, *_COMMON, *own):
            remedy = f"It takes {listing([*own, *_COMMON], 10)}."
            raise where.at(key).error(f"`{key}` doesn't apply to a `{kind}` check.", remedy)
    common: JsonObject = {"severity": spec.severity, "constraint": spec.constraint}
    if spec.name not in (None, ""):
        common["name"] = where.at("name").text(spec.name)
    if spec.of is not None:
        common["of"] = spec.of.strip()
    with where.at(kind) as inside:
        if kind == "python":
            return _python(entry[kind], inside, common)
        if kind == "judge":
            from failrate.spec.judge import build_judge

            return build_judge(entry[kind], inside, **common)
        options = {key: getattr(spec, key) for key in own if key in entry}
        return _built_in(kind, to_json(entry[kind]), inside, {**common, **options})


def _python(target: object, where: Where, fields: JsonObject) -> Check:
    from failrate.checks.python import PythonCheck

    code = where.load(target)
    if not code.accepts(1):
        raise BadInput(
            f"the check `{code.name}` can't be called with one argument.",
            f"Write it as {code.name}(evidence), and read evidence.output or evidence.case.",
        )
    if of := fields.get("of"):
        from failrate.checks.builtin import keys_of

        keys_of(of)
    name = getattr(getattr(code.target, "func", None), "__name__", code.name)
    return PythonCheck(code=code, **{"name": name.strip("<>"), **fields})


def _built_in(kind: str, wanted: Json, where: Where, fields: JsonObject) -> Check:
    label = wanted
    if kind == "number":
        label = wanted = _number(wanted, where, fields)
    elif kind == "unchanged":
        wanted = _unchanged(wanted, where, fields)
        label = wanted.get("places") or wanted
    elif kind == "only_changed" and "of" in fields:
        raise BadInput("`of` doesn't apply to `only_changed`.", "Write each place in full.")
    elif kind == "expr" and not isinstance(wanted, str):
        raise BadInput(f"`expr` can't be {describe(wanted)}.", "Put the expression in quotes.")
    elif kind == "equals" and wanted is None and where.document.typed.get(where.keys) == "":
        raise BadInput("`equals` has no value.", "Give one. For null, write `equals: null`.")
    elif kind == "json_schema" and isinstance(wanted, dict):
        label = wanted.get("title", "")
    if kind == "json_schema" and not (is_template(wanted) and wanted.startswith("{{")):
        from failrate.spec.schema_files import read_schema

        wanted, fields["files"] = read_schema(wanted, where)
    fields.setdefault("name", _default_name(kind, label, fields.get("of")))
    module, name, _ = _BUILT_IN[kind]
    make: type[Any] = getattr(importlib.import_module(f"failrate.checks.{module}"), name)
    file = str(where.document.path) if where.document.path else None
    check: Check = make(wanted=wanted, file=file, line=where.line, **fields)
    return check


def _number(given: Json, where: Where, fields: JsonObject) -> JsonObject:
    """Its options may stand inside `number` or beside it."""
    block = given if isinstance(given, dict) else {"value": given}
    wanted = where.parse(_NumberSpec, block).model_dump(exclude_none=True)
    if "pick" in wanted:
        fields["pick"] = wanted.pop("pick")
    beside = {key: fields.pop(key, None) for key in ("tolerance", "min", "max")}
    return wanted | {key: to_json(value) for key, value in beside.items() if value is not None}


def _unchanged(given: Json, where: Where, fields: JsonObject) -> JsonObject:
    if given is False:
        raise BadInput("`unchanged: false` tests nothing.", "Use `only_changed`, or an `expr`.")
    places, but = None if given is True else given, None
    if isinstance(given, dict):
        if unknown := sorted(given.keys() - {"except"}):
            remedy = "Write `unchanged: true`, `unchanged: PLACE` or `unchanged: {except: PLACE}`."
            raise BadInput(f"unknown key `{unknown[0]}` in `{where.name}`.", remedy)
        places, but = None, given.get("except")
    if "of" in fields and places is not None:
        raise BadInput("`unchanged` names a place, and so does `of`.", "Keep one of the two.")
    wanted = {"places": fields.pop("of", places), "except": but}
    return {key: value for key, value in wanted.items() if value is not None}


def _default_name(kind: str, wanted: Json, of: str | None) -> str:
    """Such as `contains case.expected`. It is the same for every case, so that failures group."""
    words = _in_words(wanted).replace("{{ ", "").replace(" }}", "")
    if kind == "number":
        words = words.removeprefix("value ")
    subject = of if of not in (None, "output") else None
    return clip(" ".join(filter(None, [subject, kind if kind != "expr" else None, words])), 80)


def _in_words(value: Json) -> str:
    if isinstance(value, Mapping):
        if "tool" in value:
            return str(value["tool"])
        return ", ".join(f"{key} {_in_words(item)}" for key, item in value.items())
    return ", ".join(map(_in_words, value)) if isinstance(value, list) else as_text(value)
