"""One row for each trial: plain columns for people, then the rest of the record as JSON."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.amounts import scores_of
from failrate.experiment.silence import SilenceCollector
from failrate.files.tables.writing import MAX_SHEET_CELL
from failrate.importers.fields import present
from failrate.importers.saved_run import saved_case, saved_manifest, warnings_to_save
from failrate.jsondata import JsonObject, as_text, mapping
from failrate.records import FORMAT, Record, Source, condition_id_of

_USAGE = ("input_tokens", "output_tokens", "cost")


def trial_rows(source: Source, *, for_sheet: bool = False) -> Iterator[JsonObject]:
    """What is true of a whole case or run is written once, in its first row."""
    planned = {plan.id: plan.trials for plan in source.planned}
    order = dict.fromkeys(plan.case_id for plan in source.planned)
    places = {case_id: place for place, case_id in enumerate(order, 1)}
    run: JsonObject | None = _run_details(source, places)
    described: set[str] = set()
    for position, record in enumerate(source.read(), 1):
        case = source.cases.get(record.case_id, {})
        row = _row(record, position, source.system, case)
        row["planned_trials"] = planned.get(record.condition_id)
        details = None
        if record.case_id not in described:
            described.add(record.case_id)
            details = _case_details(case, places.get(record.case_id), for_sheet)
        if for_sheet and len(as_text(row["checks"])) > MAX_SHEET_CELL / 2:
            row["checks"] = [_without(check, "details", "reason") for check in record.checks]
        yield {**row, "case_details": details, "run_details": run}
        run = None


def _row(record: Record, position: int, system: str | None, case: JsonObject) -> JsonObject:
    execution, evidence = record.execution, record.evidence
    usage = mapping(execution.get("usage"))
    rest = _without(evidence, "input", "output")
    name, scores = record.perturbation_id, scores_of(record)
    usual_id = condition_id_of(record.case_id, name)
    details = present(
        condition_id=None if record.condition_id == usual_id else record.condition_id,
        seed=record.get("seed"),
        perturbation=_without(mapping(record.get("perturbation")), "id"),
        system_metadata=record.get("system_metadata"),
        execution_metadata=present(
            **_without(execution, "stage", "started_at", "duration_s", "usage"),
            usage=_without(usage, *_USAGE),
        ),
        measurement=_without(record.measurement, "failure", "reason", "checks"),
    )
    return {
        "trial_id": record.trial_id or position,
        "system": system,
        "case_id": record.case_id,
        "perturbation": name,
        "repeat": record.repeat,
        "status": record.status,
        "passed": None if record.failed is None else not record.failed,
        "reason": record.reason,
        "stage": record.stage,
        "input": evidence.get("input", case.get("input")),
        "output": evidence.get("output"),
        "expected": case.get("expected"),
        "duration_s": execution.get("duration_s"),
        **{key: usage.get(key) for key in _USAGE},
        "started_at": execution.get("started_at"),
        "planned_trials": None,
        "checks": record.checks or None,
        # Empty values stay: an empty list of events says that no tool was called.
        "evidence": {key: value for key, value in rest.items() if value is not None} or None,
        "details": details or None,
        # For people. Reading back takes the scores from `checks`.
        "score": next(iter(scores.values())) if len(scores) == 1 else scores or None,
    }


def _without(values: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in values.items() if key not in keys}


def _case_details(case: JsonObject, place: int | None, for_sheet: bool) -> JsonObject | None:
    details = _without(saved_case(case, ""), "id") | present(place=place)
    if for_sheet and len(as_text(details)) > MAX_SHEET_CELL / 2:
        return _without(details, "input", "turns", "expected", "metadata") or None
    return details or None


def _run_details(source: Source, places: dict[str, int]) -> JsonObject:
    ran, silence = set(), SilenceCollector(source)
    for record in source.read():
        ran.add(record["condition_id"])
        silence.add(record)
    never_ran = [
        present(
            id=plan.id,
            case_id=plan.case_id,
            trials=plan.trials,
            perturbation=plan.perturbation,
            place=places[plan.case_id],
        )
        for plan in source.planned
        if plan.id not in ran
    ]
    return present(
        format=FORMAT,
        experiment_id=source.experiment_id,
        incomplete=source.incomplete,
        never_ran=never_ran,
        ordered=source.ordered or None,
        warnings=warnings_to_save(source.notices),
        **saved_manifest(
            {**source.manifest, "tool_calls_unseen": silence.checks()}, with_events=True
        ),
    )
