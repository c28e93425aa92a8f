"""The table of trials that `export` writes, read back with all that it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from failrate.errors import BadInput
from failrate.files.json_text import parse_json
from failrate.files.tables.cells import column_key, is_blank, read_truth, read_whole, word
from failrate.files.tables.table import Table
from failrate.importers.fields import amount, present, text
from failrate.importers.saved_run import saved_case, saved_manifest, saved_notices
from failrate.importers.spool import Batches, Spool
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping, objects
from failrate.records import FORMAT, Planned, Record, Source, condition_id_of
from failrate.store.record_shape import refuse_newer
from failrate.text import clip

_SIGNATURE = ("trial_id", "case_id", "perturbation", "status", "passed", "stage")
_AS_JSON = ("checks", "evidence", "details", "case_details", "run_details")
COLUMNS = (
    *("trial_id", "system", "case_id", "perturbation", "repeat", "status", "passed", "reason"),
    *("stage", "input", "output", "expected", "duration_s", "input_tokens", "output_tokens"),
    *("cost", "started_at", "planned_trials", *_AS_JSON, "score"),
)
_BATCH_SIZE = 100_000
"""Characters. Reading a small batch back doesn't set off the garbage collector."""
_AS_WRITTEN = {"true": True, "false": False}

_Readers = tuple[tuple[str, Callable[[Json], Json]], ...]
_EXECUTION: _Readers = (("started_at", text), ("duration_s", amount))
_USAGE: _Readers = (("input_tokens", read_whole), ("output_tokens", read_whole), ("cost", amount))
_DETAILS: _Readers = (("seed", read_whole), ("system_metadata", mapping))


@dataclass
class _System:
    records: Batches
    planned: dict[str, Planned] = field(default_factory=dict)
    cases: dict[str, JsonObject] = field(default_factory=dict)
    places: dict[str, int] = field(default_factory=dict)
    """Where each case stood in the spec. The trials themselves ran in shuffled order."""
    run: JsonObject = field(default_factory=dict)
    timed: bool = True
    """Whether start times give the order of execution, however the rows were sorted since."""


def recognises(table: Table) -> bool:
    return all(table.find(name) for name in _SIGNATURE)


def read(table: Table) -> list[Source]:
    spool, size = Spool(), 0
    systems: dict[str | None, _System] = {}
    for number, (line, row) in enumerate(_rows(table), 1):
        name = text(row.get("system"))
        system = systems.get(name) or systems.setdefault(name, _System(Batches(spool)))
        record = _record(row, table, line, number)
        system.records.waiting.append(record)
        system.timed = system.timed and "started_at" in row
        if record["case_id"] not in system.cases or "case_details" in row:
            given = present(input=row.get("input"), expected=row.get("expected"))
            details = row.get("case_details") or given
            system.cases[record.case_id] = saved_case(details, record.case_id)
            system.places[record.case_id] = read_whole(dig(details, "place")) or 0
        if (
            "planned_trials" in row
            and record["condition_id"] not in system.planned
            and (n := read_whole(row["planned_trials"]))
        ):
            plan = Planned(record.condition_id, record.case_id, n, record.perturbation_id)
            system.planned[plan.id] = plan
        system.run = system.run or mapping(row.get("run_details"))
        if (size := size + len(as_text(row))) > _BATCH_SIZE:
            size = 0
            for each in systems.values():
                each.records.flush()
    if not systems:
        raise table.error("it holds no trials.", "Check the run that it was exported from.")
    return [_source(table, name, system) for name, system in systems.items()]


def _rows(table: Table) -> Iterator[tuple[int | None, JsonObject]]:
    """Each row's filled cells, under our names."""
    ours = {column_key(name): name for name in COLUMNS}
    names = [ours.get(column_key(name), "") for name in table.columns]
    for line, cells in table.as_exported().rows():
        row = {
            name: cell
            for name, cell in zip(names, cells, strict=False)
            if cell != "" and cell is not None
        }
        for name in _AS_JSON:
            if name in row and isinstance(row[name], str):
                try:
                    row[name] = parse_json(row[name])
                except BadInput:
                    del row[name]
                    lost = f"Some cells of `{name}` are cut short or damaged, and were ignored."
                    table.notify("damaged_cells", f"{lost} JSON Lines holds cells of any size.")
        yield line, row


def _record(row: JsonObject, table: Table, line: int | None, number: int) -> Record:
    case_id, cell = text(row.get("case_id")), row.get("passed")
    passed = _AS_WRITTEN[cell] if cell in ("true", "false") else read_truth(cell)
    valid = row.get("status") == "valid" or word(row.get("status")) != "invalid"
    place = "this row" if line else f"row {number}"
    if case_id is None:
        raise table.error(f"{place} has no case_id.", "Fill it in, or delete the row.", line)
    if valid and passed is None:
        said = "empty" if is_blank(row.get("passed")) else f"`{clip(as_text(row['passed']), 40)}`"
        cause = f"{place} is valid, but `passed` is {said}."
        raise table.error(cause, "Write true or false, or set its status to invalid.", line)
    details = mapping(row.get("details"))
    execution = mapping(details.get("execution_metadata"))
    if stage := "complete" if valid else text(row.get("stage")):
        execution["stage"] = stage
    _fill(execution, row, _EXECUTION)
    if usage := _fill(mapping(execution.get("usage")), row, _USAGE):
        execution["usage"] = usage
    evidence = mapping(row.get("evidence"))
    for key in ("input", "output"):
        if key in row:
            evidence.setdefault(key, row[key])
    measurement = mapping(details.get("measurement"))
    measurement["failure"] = not passed if valid else None
    measurement["reason"] = text(row.get("reason"))
    measurement["checks"] = objects(row.get("checks"))
    record = Record(
        {
            "format": FORMAT,
            "trial_id": read_whole(row.get("trial_id")) or number,
            "condition_id": text(details.get("condition_id")) or case_id,
            "case_id": case_id,
            "repeat": read_whole(row.get("repeat")),
            "status": "valid" if valid else "invalid",
            "execution_metadata": execution,
            "evidence": evidence,
            "measurement": measurement,
        }
    )
    _fill(record, details, _DETAILS)
    if name := text(row.get("perturbation")):
        record["perturbation"] = {**mapping(details.get("perturbation")), "id": name}
        record["condition_id"] = text(details.get("condition_id")) or condition_id_of(case_id, name)
    return record


def _fill(block: JsonObject, given: JsonObject, readers: _Readers) -> JsonObject:
    for key, read in readers:
        if key in given and (value := read(given[key])) is not None:
            block[key] = value
    return block


def _source(table: Table, name: str | None, system: _System) -> Source:
    system.records.flush()
    run: Json = system.run
    refuse_newer(run.get("format"), table.path)
    planned = dict(system.planned)
    for item in objects(run.get("never_ran")):
        id, trials = as_text(item.get("id")), read_whole(item.get("trials")) or 0
        plan = Planned(id, text(item.get("case_id")) or id, trials, text(item.get("perturbation")))
        planned.setdefault(id, plan)
        system.places.setdefault(plan.case_id, read_whole(item.get("place")) or 0)
    return Source(
        path=str(table.path),
        format=table.format,
        experiment_id=text(run.get("experiment_id")) or table.path.stem,
        read=lambda: map(Record, system.records),
        system=name,
        planned=sorted(planned.values(), key=lambda plan: system.places[plan.case_id]),
        cases=system.cases,
        manifest=saved_manifest(run, with_events=True),
        ordered=system.timed and run.get("ordered") is True,
        incomplete=text(run.get("incomplete")),
        notices=[*table.notices, *saved_notices(run.get("warnings"))],
    )
