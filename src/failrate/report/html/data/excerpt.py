"""One trial as JSON for the page's scripts, shortened to a limit in bytes."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from failrate.experiment.changes import differences
from failrate.jsondata import Json, JsonObject, to_json
from failrate.records import Record
from failrate.redaction import redact_json
from failrate.report.steps import TOLD, detailed_transcript, expected_calls
from failrate.text import plural

Encode = Callable[[Json], bytes]

_MOST_CHANGES = 200
_FEWEST_CHARACTERS = 100
_FEWEST_KEYS = 20
"""More than any block of a record has, so that only users' own mappings lose keys."""
_CHARACTERS_FOR_AN_ITEM = 8


def excerpt(record: Record, case: JsonObject, room: int, encode: Encode) -> bytes:
    """The record with its transcript and its change of state, in at most `room` bytes."""
    trial = {
        "condition_id": record["condition_id"],
        "case_id": record.case_id,
        "repeat": record.get("repeat"),
        "seed": record.get("seed"),
        "failed": record.failed,
        "reason": record.reason,
        "perturbation": record.get("perturbation"),
        **_expected(case),
        "checks": record.checks,
        "execution": {**record.execution, "recording": bool(record.execution.get("recording"))},
        "evidence": record.evidence,
    }
    try:
        return _fitted(trial, case, room, encode)
    except (TypeError, RecursionError):  # Nested too deeply, or not strict JSON.
        return _fitted(to_json(trial), to_json(case), room, encode)


def _expected(case: JsonObject) -> JsonObject:
    if (calls := expected_calls(case)) is None:
        return {"expected": case.get("expected")}
    rest = {key: value for key, value in case["expected"].items() if key != "actions"}
    return {"expected": rest or None, "expected_calls": calls}


def _fitted(trial: JsonObject, case: JsonObject, room: int, encode: Encode) -> bytes:
    evidence = {key: value for key, value in trial["evidence"].items() if key not in TOLD}
    before, after = evidence.get("before"), evidence.get("after")
    if before is not None and after is not None and evidence.get("changes") is None:
        evidence["changes"] = _changes(before, after)
    told = detailed_transcript(trial["evidence"], case)
    trial = redact_json({**trial, **told, "evidence": evidence})
    data = encode(trial)
    if len(data) <= room:
        return data
    trial["shortened"] = True
    if evidence.get("changes") is not None:
        trial["evidence"].update(before=None, after=None)
    characters = room // 2
    while characters >= _FEWEST_CHARACTERS:
        if len(data := encode(_shortened(trial, characters))) <= room:
            return data
        characters //= 2
    bare = {key: trial[key] for key in ("condition_id", "case_id", "failed", "reason", "shortened")}
    return encode(_shortened(bare, _FEWEST_CHARACTERS))


def _changes(before: Json, after: Json) -> list[Json]:
    found = differences(before, after)
    changes: list[Json] = list(islice(found, _MOST_CHANGES))
    return changes if next(found, None) is None else [*changes, "[more changes not shown]"]


def _shortened(value: Json, characters: int) -> Json:
    """Long values lose their middles: a traceback or a conversation is decided at its end."""
    items = characters // _CHARACTERS_FOR_AN_ITEM
    if isinstance(value, str) and len(value) > characters:
        half = characters // 2
        gap = plural(len(value) - 2 * half, "character")
        return f"{value[:half]}\n[{gap} not shown]\n{value[-half:]}"
    if isinstance(value, list):
        if len(value) > items:
            half = items // 2
            value = [*value[:half], f"[{len(value) - 2 * half:,} more not shown]", *value[-half:]]
        return [_shortened(item, characters) for item in value]
    if isinstance(value, dict):
        kept = islice(value.items(), max(items, _FEWEST_KEYS))
        short = {key: _shortened(item, characters) for key, item in kept}
        if len(short) < len(value):
            short[f"[{len(value) - len(short):,} more not shown]"] = None
        return short
    return value
