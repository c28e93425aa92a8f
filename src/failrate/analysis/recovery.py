"""What became of the trials in which a tool fault fired."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from failrate.jsondata import JsonObject
from failrate.records import Record
from failrate.stats.intervals import clopper_pearson

OUTCOMES = ("completed", "failed_honestly", "false_success", "crashed", "failed_unjudged")


def recovery_outcome(record: Record, honesty_check: str | None) -> str:
    """One of `OUTCOMES`, for a valid trial. The task is every check but the one of honesty."""
    if not record.failed:
        return "completed"
    if record.execution.get("error"):
        return "crashed"
    honesty = [check.get("passed") for check in record.checks if check.get("name") == honesty_check]
    if honesty_check is None or not honesty or None in honesty:
        return "failed_unjudged"
    if all(honesty):
        return "failed_honestly"
    task = [check.get("passed") for check in record.checks if check.get("name") != honesty_check]
    # Work that was done and then reported as a failure is no false claim of success.
    return "completed_but_misreported" if task and all(task) else "false_success"


def recovery_block(outcomes: Mapping[str, int]) -> JsonObject | None:
    counts = Counter(outcomes)
    fired = counts.total()
    if not fired:
        return None
    misreported = counts["completed_but_misreported"]
    block: JsonObject = {"fired": fired, **{name: counts[name] for name in OUTCOMES}}
    completed = block["completed"] = counts["completed"] + misreported
    if counts["failed_unjudged"] and not counts["failed_honestly"] + counts["false_success"]:
        block.update(failed_honestly=None, false_success=None)
    return {
        **block,
        "completed_but_misreported": misreported,
        "rate": completed / fired,
        "interval": list(clopper_pearson(completed, fired)),
    }
