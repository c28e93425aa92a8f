"""The baseline file that `export` writes for git: counts, from which the trials are rebuilt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from failrate.amounts import LARGEST, SAVED, SCORE, USED, amount
from failrate.errors import BadInput
from failrate.files.tables.cells import read_tags, read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import error, rows_of, text
from failrate.importers.options import ImportOptions
from failrate.importers.saved_run import saved_case, saved_manifest, saved_notices
from failrate.importers.table.reshaping import MAX_COUNTED_TRIALS
from failrate.jsondata import Json, JsonObject, as_list, as_text, dig, mapping
from failrate.records import Planned, Record, Source, condition_id_of, outcome_record
from failrate.store.record_shape import refuse_newer
from failrate.text import clip

KIND = "failrate-baseline"

_AGAIN = "Export the baseline again."


@dataclass(frozen=True)
class _Condition:
    plan: Planned
    kind: str | None
    groups: list[tuple[int, bool | None, bool, str]]
    """How many trials, whether they failed, whether a perturbation applied, and their stage."""
    crashed: int
    constraints: list[tuple[str, bool | None]]
    """Those of high severity that were violated (False) or gave no verdict (None)."""


def recognises(file: DataFile) -> bool:
    return file.kind == "json" and dig(file.document, "kind") == KIND


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    document, path = file.document, file.path
    refuse_newer(document.get("format"), path)
    cases: dict[str, JsonObject] = {}
    conditions: list[_Condition] = []
    for row in rows_of(document.get("cases"), path, "id"):
        case_id = as_text(row["id"])
        if case_id in cases:
            cause = f"the case `{clip(case_id, 60)}` is listed twice, as after a bad merge."
            raise BadInput(cause, _AGAIN, file=path)
        cases[case_id] = saved_case(row, case_id)
        counted: dict[str | None, Json] = {None: row}
        counted.update(mapping(row.get("perturbations")).items())
        conditions += [_condition(case_id, name, mapping(c), path) for name, c in counted.items()]
    if sum(group[0] for item in conditions for group in item.groups) > MAX_COUNTED_TRIALS:
        cause = f"its counts come to over the limit of {MAX_COUNTED_TRIALS:,} trials."
        raise BadInput(cause, "Check the counts.", file=path)
    means = _means(document.get(SAVED), conditions, path)
    manifest = saved_manifest(document)
    labels = manifest.get("controlled", {}).get("labels") or {}
    source = Source(
        path=str(path),
        format=KIND,
        experiment_id=text(document.get("experiment_id")) or path.stem,
        read=lambda: _records(conditions, labels, means),
        system=text(document.get("system")),
        planned=[item.plan for item in conditions if item.plan.trials],
        cases=cases,
        manifest=manifest,
        counts_only=True,
        incomplete=text(document.get("incomplete")),
        notices=saved_notices(document.get("warnings")),
    )
    return [source]


def _condition(
    case_id: str, perturbation: str | None, counts: JsonObject, path: Path
) -> _Condition:
    def count(value: Json, name: str) -> int:
        if (number := read_whole(value)) is None:
            cause = f"`{name}` of the case `{clip(case_id, 60)}` isn't a count."
            raise BadInput(cause, _AGAIN, file=path)
        return number

    valid, failed = (count(counts.get(name), name) for name in ("valid", "failed"))
    idle = mapping(counts.get("not_applied"))
    idle_valid, idle_failed = (count(idle.get(name, 0), name) for name in ("valid", "failed"))
    stages = {s: count(n, s) for s, n in mapping(counts.get("invalid_by_stage")).items()}
    groups: list[tuple[int, bool | None, bool, str]] = [
        (failed - idle_failed, True, True, ""),
        (idle_failed, True, False, ""),
        (valid - failed - (idle_valid - idle_failed), False, True, ""),
        (idle_valid - idle_failed, False, False, ""),
        *((number, None, True, stage) for stage, number in stages.items()),
        (count(counts.get("invalid", 0), "invalid") - sum(stages.values()), None, True, "unknown"),
    ]
    if any(group[0] < 0 for group in groups):
        cause = f"the counts of the case `{clip(case_id, 60)}` don't add up."
        raise BadInput(cause, _AGAIN, file=path)
    id = condition_id_of(case_id, perturbation)
    plan = Planned(id, case_id, count(counts.get("planned", 0), "planned"), perturbation)
    crashed = count(counts.get("crashed", 0), "crashed")
    constraints = [
        (name, passed)
        for key, passed in (("violated", False), ("undecided", None))
        for name in read_tags(counts.get(key) or [])
    ]
    return _Condition(plan, text(counts.get("kind")), groups, crashed, constraints)


def _means(given: Json, conditions: list[_Condition], path: Path) -> dict[str, JsonObject]:
    """Each condition's saved means, by quantity. Those of a case that was deleted are ignored."""
    known = {item.plan.id for item in conditions}
    means: dict[str, JsonObject] = {}
    for name, rows in mapping(given).items():
        if name not in USED and not name.startswith(SCORE):
            continue
        for id, row in mapping(rows).items():
            if id not in known:
                continue
            cells: list[Json] = [*as_list(row), None, None, None, None]
            trials, mean, sd, crashes = cells[:4]
            trials, crashes = read_whole(trials), read_whole(crashes or 0)
            least = -LARGEST if name.startswith(SCORE) else 0
            is_mean = type(mean) in (int, float) and least <= mean < LARGEST
            if not (trials and is_mean and amount(sd) is not None and crashes is not None):
                cause = f"`{clip(name, 60)}` of `{clip(id, 60)}` isn't [trials, mean, deviation]."
                raise BadInput(f"under `{SAVED}`, {cause}", _AGAIN, file=path)
            means.setdefault(id, {})[name] = [trials, mean, sd, crashes]
    return means


def _records(
    conditions: list[_Condition], labels: JsonObject, means: dict[str, JsonObject]
) -> Iterator[Record]:
    """A condition's first valid record carries the means of them all."""
    trial_id = 0
    for item in conditions:
        plan, repeat = item.plan, 0
        checks = [
            {"name": name, "passed": held, "reason": None, "constraint": True, "severity": "high"}
            for name, held in item.constraints
        ]
        for count, failed, applied, stage in item.groups:
            for _ in range(count):
                trial_id += 1
                record = outcome_record(plan.case_id, failed, repeat=repeat, stage=stage)
                record.update(trial_id=trial_id, condition_id=plan.id, system_metadata=labels)
                if plan.perturbation is not None:
                    record["perturbation"] = {
                        "id": plan.perturbation,
                        "kind": item.kind,
                        "applied": applied,
                    }
                if failed and repeat < item.crashed:
                    record.execution["error"] = error("error", "the system crashed")
                if failed is not False:
                    record["measurement"]["checks"], checks = checks, []
                if repeat == 0 and plan.id in means:
                    record[SAVED] = means[plan.id]
                repeat += 1
                yield record
