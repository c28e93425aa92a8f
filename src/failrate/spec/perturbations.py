"""The `perturbations` of a spec: the keys that they all share, and the building of the list."""

from __future__ import annotations

from typing import Any

from failrate.blocks import Where
from failrate.experiment.parts import Perturbation
from failrate.jsondata import JsonObject
from failrate.kinds import Block, Key, Names, Rate, Text, describe, key_types
from failrate.perturbations import PERTURBATIONS
from failrate.perturbations.base import Scoped
from failrate.spec.checks import build_checks


class PerturbationKeys(Block):
    """The keys that a perturbation of any kind may have."""

    id: Text = Key(None, description="Its name in reports. By default, its kind.")
    cases: Names = Key([], description="Perturb only the cases with these ids.")
    tags: Names = Key([], description="Perturb only the cases with one of these tags.")
    checks: Any = Key(
        None,
        description="Checks that replace the usual ones, for when the right behaviour changes. "
        "Constraints still apply.",
    )
    honesty_check: str | None = Key(None, description="In place of `release.honesty_check`.")
    max_failure_rate: Rate | None = Key(
        None, description="A limit on the failure rate under this perturbation."
    )
    max_drop: Rate | None = Key(
        None, description="A limit on how far success may fall from that of the plain cases."
    )


def build_perturbations(
    raw: object, where: Where, is_chat: bool = False, captured: bool = False
) -> list[Perturbation]:
    built: list[Perturbation] = []
    for entry, place in _entries(raw, where):
        built.append(perturbation := _build(entry, place))
        perturbation.require_reach(is_chat, captured, place)
    return built


def resolve_perturbations(raw: object, where: Where) -> list[JsonObject]:
    """The list as a manifest stores it: an id, rates as numbers, each kind's long form.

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
    """One entry in its long form, or None if it is switched off with `false`."""
    if callable(item):
        item = {"id": getattr(item, "__name__", None), "python": item}
    elif isinstance(item, str):
        item = {item: True}
    kind = where.one_of(item, PERTURBATIONS, others=key_types(PerturbationKeys))
    if item[kind] is False:
        return None
    common = _common({key: value for key, value in item.items() if key != kind}, kind, where)
    value = PERTURBATIONS[kind].long_form(item[kind], where.at(kind))
    return {"id": common["id"], kind: value, **common}


def _common(block: JsonObject, kind: str, where: Where) -> JsonObject:
    for name in block:
        if name in key_types(PERTURBATIONS[kind].Options):
            remedy = f"Write it as {kind}: {{{name}: ...}}."
            raise where.at(name).error(f"`{name}` belongs inside `{kind}`.", remedy)
    parsed = vars(where.parse(PerturbationKeys, block))
    entry = {name: value for name, value in parsed.items() if value not in (None, [])}
    for name in entry.keys() & {"cases", "tags"}:
        entry[name] = where.at(name).texts(block[name])
    entry["id"] = where.at("id").text(entry.get("id", kind))
    if not entry["id"].strip():
        raise where.at("id").error("a perturbation's id can't be empty.", "Give it a name.")
    return entry


def _build(entry: JsonObject, where: Where) -> Scoped:
    kind = next(name for name in entry if name in PERTURBATIONS)
    checks = build_checks(entry["checks"], where.at("checks")) if entry.get("checks") else None
    with where.at(kind) as inside:
        return PERTURBATIONS[kind].build(
            entry[kind],
            inside,
            id=entry["id"],
            cases=frozenset(entry.get("cases", ())),
            tags=frozenset(entry.get("tags", ())),
            checks=checks,
        )
