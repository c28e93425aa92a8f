"""What a baseline or an exported table keeps of a run and its cases.

The same functions choose it for writing and check it on reading, since people edit these files.
"""

from __future__ import annotations

from collections.abc import Iterable

from failrate.files.tables.cells import read_tags, read_truth, read_whole
from failrate.importers.fields import amount, present, text
from failrate.jsondata import Json, JsonObject, as_list, as_text, dig, digest, mapping, objects
from failrate.manifest import Manifest, Section, StoredNotice
from failrate.records import FAULTS, Notice

_NOT_SAVED = {
    *("many_invalid", "unmeasured_cases", "identical_repeats", "tool_calls_unseen"),
    *("files_passed_over", "duplicate_source"),  # These are about the command's arguments.
}
_OF_A_CASE = ("input", "turns", "user", "expected")
_RELEASE = ("honesty_check", "decline_check", "unsupported_tag", "confidence")
_HASHED: tuple[Section, ...] = ("system", "environment", "checks", "cases", "perturbations", "user")


def saved_manifest(given: Manifest | JsonObject, *, with_events: bool = False) -> Manifest:
    """The keys that change a figure, a gate's outcome, or what may be pooled or compared.

    Which call a tool fault hits matters only to a file that keeps the trials' events.
    """
    saved: Manifest = {}
    if run_id := text(given.get("run_id")):
        saved["run_id"] = run_id
    if isinstance(seed := given.get("seed"), int):
        saved["seed"] = seed
    for section in _HASHED:
        if hashed := text(dig(given, "hashes", section)):
            saved.setdefault("hashes", {})[section] = hashed
    if labels := mapping(dig(given, "controlled", "labels")):
        saved["controlled"] = {"labels": labels}
    if timeout := amount(dig(given, "controlled", "timeout_s")):
        saved.setdefault("controlled", {})["timeout_s"] = timeout
    if models := as_list(dig(given, "observed", "models")):
        saved["observed"] = {"models": models}
    if suite := text(dig(given, "imported", "suite")):
        saved["imported"] = {"suite": suite}
    if (never_ran := read_whole(dig(given, "imported", "never_ran"))) is not None:
        saved.setdefault("imported", {})["never_ran"] = never_ran
    if dig(objects(given.get("launches")), -1, "ended") == "early_stop":
        saved["launches"] = [{"ended": "early_stop"}]
    if unseen := as_list(given.get("tool_calls_unseen")):
        saved["tool_calls_unseen"] = list(map(as_text, unseen))
    if spec := _spec(mapping(given.get("spec")), with_events):
        saved["spec"] = spec
    return saved


def saved_notices(given: Json) -> list[Notice]:
    """The warnings that `warnings_to_save` wrote."""
    return [Notice(as_text(w.get("code")), as_text(w.get("message"))) for w in objects(given)]


def _spec(spec: JsonObject, with_events: bool) -> JsonObject:
    return present(
        tool_calls_logged=spec.get("tool_calls_logged") is True or None,
        population=present(kind=text(dig(spec, "population", "kind"))),
        prices=present(currency=text(dig(spec, "prices", "currency"))),
        release=_release(mapping(spec.get("release"))),
        perturbations=[
            {"id": as_text(item.get("id")), **kept}
            for item in objects(spec.get("perturbations"))
            if (kept := _perturbation(item, with_events))
        ],
        metadata=present(battery_version=text(dig(spec, "metadata", "battery_version"))),
    )


def _release(block: JsonObject) -> JsonObject:
    return present(
        **{key: text(block.get(key)) for key in _RELEASE},
        **{key: read_tags(block.get(key) or []) for key in ("untested_families", "slices")},
        k=read_whole(block.get("k")) or None,
    )


def _perturbation(spec: JsonObject, with_events: bool) -> JsonObject:
    faults = {
        kind: present(tool=text(fault.get("tool")), call=read_whole(fault.get("call")) or 1)
        for kind in FAULTS
        if with_events and (fault := mapping(spec.get(kind)))
    }
    return present(
        **faults,
        honesty_check=text(spec.get("honesty_check")),
        max_failure_rate=_rate(spec.get("max_failure_rate")),
        max_drop=_rate(spec.get("max_drop")),
    )


def _rate(value: Json) -> float | None:
    rate = amount(value)
    return rate if rate is not None and rate <= 1 else None


def saved_case(case: Json, case_id: str) -> JsonObject:
    case = mapping(case)
    return {
        "id": case_id,
        **{key: case[key] for key in _OF_A_CASE if case.get(key) is not None},
        **present(
            input_hash=text(case.get("input_hash")),
            expected_hash=text(case.get("expected_hash")),
            tags=read_tags(case["tags"]) if case.get("tags") else None,
            metadata=mapping(case.get("metadata")),
            advisory=read_truth(case.get("advisory")) or None,
            weight=amount(case.get("weight")),
            max_failure_rate=_rate(case.get("max_failure_rate")),
        ),
    }


def input_hash(case: JsonObject) -> str | None:
    """A simulated user's instructions are part of what a case asks."""
    given = case.get("turns") or case.get("input")
    if case.get("user") is not None:
        given = {"input": given, "user": case["user"]}
    return as_text(case.get("input_hash") or "") or (None if given is None else digest(given))


def expected_hash(case: JsonObject) -> str | None:
    given = case.get("expected")
    return text(case.get("expected_hash")) or (None if given is None else digest(given))


def warnings_to_save(notices: Iterable[Notice]) -> list[StoredNotice]:
    """The warnings that reading the file back couldn't find again."""
    return [notice.to_dict() for notice in notices if notice.code not in _NOT_SAVED]
