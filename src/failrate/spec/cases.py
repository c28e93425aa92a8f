"""The cases of a spec, whether listed in it or in a file, with the gate's rules applied."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from failrate.blocks import Where
from failrate.experiment.case import Case
from failrate.files.yaml import Document
from failrate.jsondata import MAX_DEPTH, MAX_SIZE, to_json, to_json_whole
from failrate.kinds import describe
from failrate.spec.model import CaseSpec, ExperimentSpec, GateSpec, RuleSpec
from failrate.text import inert, suggest

Located = tuple[Case, Where]


def build_cases(spec: ExperimentSpec, where: Where) -> list[Located]:
    cases: dict[str, Located] = {}
    for raw, place in _listed(spec, where):
        case = _build(raw, place)
        _check_conversation(case, spec, place)
        if case.id in cases:
            first = cases[case.id][1].at("id").line
            raise place.at("id").error(
                f"the case id `{case.id}` is already used"
                + (f" on line {first}." if first else "."),
                "Trials are grouped by case id, so these two would count as one. Rename either.",
            )
        cases[case.id] = case, place
    if not cases:
        raise where.at("cases").error(
            "the experiment has no cases.", "Add `cases:`, with an `id` and an `input` for each."
        )
    located = list(cases.values())
    if isinstance(spec.cases, (str, PathLike)) and spec.user is None:
        _check_blank_inputs(located, spec.system)
    return _with_rules(located, spec.gate, where.at("gate")) if spec.gate else located


def _check_conversation(case: Case, spec: ExperimentSpec, where: Where) -> None:
    if spec.user is None and case.user is not None:
        raise where.at("user").error(
            f"unknown key `user` in the case `{case.id}`, as the spec has no simulated user.",
            "Add a top-level `user:` to say who plays it, or move this under `metadata`.",
        )
    by_a_model = isinstance(spec.user, Mapping) and "model" in spec.user
    if by_a_model and case.input is None and case.user is None:
        raise where.error(
            f"the case `{case.id}` has no opening message and no instructions for the user.",
            "Give it an `input`, a `user`, or both.",
        )


def _check_blank_inputs(cases: list[Located], system: object) -> None:
    """In a file where other cases have an input, a blank one is seldom meant."""
    blank = [(case, place) for case, place in cases if case.input is None]
    if not blank or len(blank) == len(cases):
        return
    case, place = blank[0]
    problem = place.error(
        f"the case `{case.id}` has no input, though other cases have one.",
        'Fill it in, or delete the case. To send empty text, write `"input": ""` in JSON or YAML.',
    )
    # A function is given None, and may expect it. A command can't tell it from empty text.
    if isinstance(system, Mapping) and "command" in system:
        raise problem
    logging.getLogger("failrate").warning("Note: %s", inert(str(problem).partition("\n")[0]))


def _listed(spec: ExperimentSpec, where: Where) -> Iterator[tuple[Any, Where]]:
    place = where.at("cases")
    if spec.condition is not None:
        if spec.cases is not None:
            raise place.error("the spec has both `cases` and `condition`.", "Keep one of them.")
        yield spec.condition, where.at("condition")
    elif isinstance(spec.cases, (str, PathLike)):
        from failrate.files.cases import read_cases

        path = place.path(str(spec.cases))
        for raw, line in read_cases(path, has_user=spec.user is not None):
            document = Document(path=path, lines={("case",): line} if line else {})
            yield raw, replace(where, document=document, keys=("case",))
    elif isinstance(spec.cases, Iterable) and not isinstance(spec.cases, Mapping):
        for index, raw in enumerate(spec.cases):
            yield raw, place.at(index)
    elif spec.cases is not None:
        raise place.error(
            f"`cases` can't be {describe(spec.cases)}.",
            "Give a list, with `- id:` before each case, or the path of a file.",
        )


def _build(raw: Any, where: Where) -> Case:
    if isinstance(raw, Case):
        raw = raw.to_dict()
    spec = where.parse(CaseSpec, raw)
    case_id = to_json(where.at("id").text(spec.id))
    if not case_id.strip():
        raise where.at("id").error("a case's id can't be empty.", "Give it a name.")
    given = [key for key in ("input", "prompt", "turns") if getattr(spec, key) is not None]
    if len(given) > 1:
        cause = f"the case `{case_id}` has both `{given[0]}` and `{given[1]}`."
        raise where.at(given[1]).error(cause, "Keep one of them.")
    said = getattr(spec, given[0]) if given else None
    data, whole = to_json_whole([said, spec.expected, spec.metadata, spec.rewordings, spec.user])
    if not whole:
        raise where.error(
            f"the case `{case_id}` is over the limit of {MAX_SIZE:,} characters "
            f"or {MAX_DEPTH} levels.",
            "Keep large data in a file, and give the system its path.",
        )
    input, expected, metadata, rewordings, user = data
    checks = spec.checks or ()
    return Case(
        case_id,
        input,
        expected,
        metadata=metadata or {},
        tags=[where.at("tags", index).text(tag) for index, tag in enumerate(spec.tags or ())],
        turns=input if spec.turns else None,
        trials=spec.trials,
        checks=checks if isinstance(checks, (list, tuple)) else [checks],
        advisory=bool(spec.advisory),
        weight=spec.weight,
        rewordings=rewordings or (),
        max_failure_rate=spec.max_failure_rate,
        user=user,
    )


def _with_rules(cases: list[Located], gate: GateSpec, where: Where) -> list[Located]:
    """A case's own setting wins, then a rule for its id, then the strictest rule for its tags."""
    rules: dict[tuple[str, str], list[RuleSpec]] = {}
    known = {
        "case": {case.id for case, _ in cases},
        "tag": {tag for case, _ in cases for tag in case.tags},
    }
    for index, rule in enumerate(gate.rules or ()):
        place = where.at("rules", index)
        key = place.one_of(rule.model_dump(exclude_none=True), known)
        name = place.at(key).text(getattr(rule, key))
        if name not in known[key]:
            remedy = suggest(name, known[key]) or "Tag a case with it, or remove the rule."
            raise place.at(key).error(f"there is no {key} `{name}`.", remedy)
        rules.setdefault((key, name), []).append(rule)

    def setting(case: Case, name: str, strictest: Any) -> Any:
        by_tag = [rule for tag in case.tags for rule in rules.get(("tag", tag), ())]
        for holders in ([case], rules.get(("case", case.id), []), by_tag):
            if values := [value for item in holders if (value := getattr(item, name)) is not None]:
                return strictest(values)
        return None

    def ruled(case: Case) -> Case:
        limit = setting(case, "max_failure_rate", min)
        return replace(
            case,
            trials=setting(case, "trials", max),
            max_failure_rate=gate.max_case_failure_rate if limit is None else limit,
        )

    return [(ruled(case), place) for case, place in cases]
