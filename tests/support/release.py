"""Made-up records for the release table's measures."""

from failrate.analysis.summary import summarise
from failrate.records import Source, outcome_record


def trial(case="a", failed=False, *, under=None, kind="typos", applied=True, tools=None, **keys):
    if tools is not None:
        keys["evidence"] = {"events": [{"type": "tool_call", "tool": name} for name in tools]}
    record = outcome_record(case, failed, **keys)
    if under:
        record["condition_id"] = f"{case}@{under}"
        record["perturbation"] = {"id": under, "kind": kind, "applied": applied}
    return record


def trials(case, passes, total, **keys):
    return [trial(case, index >= passes, **keys) for index in range(total)]


def check(name, passed, severity=None):
    """With a severity, it is a constraint."""
    constraint = {"constraint": True, "severity": severity} if severity else {}
    return {"name": name, "passed": passed, "reason": None if passed else "why", **constraint}


def summary(records, cases=None, **spec):
    for number, record in enumerate(records, 1):
        record["trial_id"] = number
    manifest = {"spec": spec}
    return summarise(
        Source("out", "run", "e", lambda: iter(records), cases=cases or {}, manifest=manifest)
    )
