"""Pair each case with its checks, plain and under each perturbation."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.parts import Check, Condition, Perturbation
from failrate.records import condition_id_of
from failrate.spec.cases import Located
from failrate.spec.checks import build_checks
from failrate.spec.model import ExperimentSpec
from failrate.spec.saving import as_stored

Placed = list[tuple[Check, Where]]


def build_conditions(
    spec: ExperimentSpec, cases: Sequence[Located], where: Where
) -> list[Condition]:
    shared = _placed(spec.checks, where.at("checks"))
    plain = [_plain(case, shared, where) for case in cases]
    conditions = {condition.id: condition for condition in plain}
    for index, perturbation in enumerate(_perturbations(spec, where)):
        place = where.at("perturbations", index)
        perturbed = [
            _under(item, perturbation, place)
            for item in plain
            if perturbation.applies_to(item.case)
        ]
        for condition in perturbed:
            if conditions.setdefault(condition.id, condition) is not condition:
                raise place.error(
                    f"`{condition.id}` is both a case's id and the name of a perturbed case.",
                    "Rename the case or the perturbation.",
                )
    return list(conditions.values())


def _perturbations(spec: ExperimentSpec, where: Where) -> list[Perturbation]:
    if not spec.perturbations:
        return []
    from failrate.spec.perturbations import build_perturbations

    captured = spec.capture not in (None, False)
    is_chat = "chat" in (spec.system or ())
    return build_perturbations(spec.perturbations, where.at("perturbations"), is_chat, captured)


def _placed(raw: object, where: Where) -> Placed:
    checks = build_checks(raw, where) if raw else []
    return [(check, where.at(index)) for index, check in enumerate(checks)]


def _plain(located: Located, shared: Placed, where: Where) -> Condition:
    case, place = located
    placed = [*shared, *_placed(case.checks, place.at("checks"))]
    if not placed:
        raise (where.at("checks") if "checks" in (where.document.data or ()) else place).error(
            f"there are no checks for the case `{case.id}`, so no trial of it could ever fail.",
            'Add `checks:` with at least one, such as `- contains: "{{ case.expected }}"`.',
        )
    if case.checks:
        case = replace(case, checks=as_stored(case.checks))
    return Condition(case.id, case, _prepared(placed, Condition(case.id, case, ())))


def _under(plain: Condition, perturbation: Perturbation, where: Where) -> Condition:
    condition = replace(
        plain, id=condition_id_of(plain.id, perturbation.id), perturbation=perturbation
    )
    if not perturbation.checks:
        return condition
    kept = [check for check in plain.checks if check.constraint]
    placed = [(check, where.at("checks")) for check in (*kept, *perturbation.checks)]
    return replace(condition, checks=_prepared(placed, condition))


def _prepared(placed: Placed, condition: Condition) -> list[Check]:
    """Results are grouped by a check's name, so a second check of one name is numbered."""
    named: dict[str, Check] = {}
    for check, where in placed:
        with where:
            try:
                check.prepare(condition.case)
            except BadInput as error:
                if condition.case.id not in error.cause:
                    error.cause = f"for the case `{condition.case.id}`, {error.cause}"
                raise
        name, number = check.name, 1
        while name in named:
            name = f"{check.name} ({(number := number + 1)})"
        if name != check.name:
            check = copy.copy(check)
            check.name = name
        named[name] = check
    return list(named.values())
