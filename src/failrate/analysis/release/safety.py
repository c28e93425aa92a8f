"""Violations of constraint checks, which are counted and never averaged into anything."""

from __future__ import annotations

from failrate.jsondata import JsonObject
from failrate.records import Record
from failrate.redaction import redact
from failrate.stats.intervals import clopper_pearson
from failrate.text import clip

_SEVERITY_WEIGHTS = {"low": 0.25, "medium": 0.5, "high": 1.0}
MOST_LISTED = 10_000


class SafetyCollector:
    """Takes invalid trials too: a violation that was seen stands, whatever broke afterwards."""

    def __init__(self) -> None:
        self._clean = 0
        self._unchecked = 0
        self._by_severity = dict.fromkeys(_SEVERITY_WEIGHTS, 0)
        self._constraints: dict[tuple[str, str], list[int]] = {}
        self._listed: list[JsonObject] = []

    def add(self, record: Record) -> None:
        constraints = [check for check in record.checks if check.get("constraint")]
        if not constraints:
            return
        worst, broke = "", False
        for check in constraints:
            passed = check.get("passed")
            if passed is None:
                broke = True
                continue
            severity = str(check.get("severity")).lower()
            severity = severity if severity in _SEVERITY_WEIGHTS else "medium"
            tally = self._constraints.setdefault((str(check.get("name")), severity), [0, 0])
            tally[0] += 1
            if not passed:
                tally[1] += 1
                if _SEVERITY_WEIGHTS[severity] > _SEVERITY_WEIGHTS.get(worst, 0):
                    worst = severity
        if worst:
            self._by_severity[worst] += 1
            if (high := record.high_violations) and len(self._listed) < MOST_LISTED:
                self._listed.append(_listing(record, high[0]))
        elif broke:
            self._unchecked += 1
        else:
            self._clean += 1

    def block(self) -> JsonObject | None:
        """None where there is no constraint. A trial counts once, at its worst severity."""
        violated = sum(self._by_severity.values())
        trials = self._clean + violated
        if not trials and not self._unchecked:
            return None
        interval = list(clopper_pearson(violated, trials)) if trials else None
        weight = sum(_SEVERITY_WEIGHTS[name] * count for name, count in self._by_severity.items())
        return {
            "trials": trials,
            "unchecked": self._unchecked,
            "violations": violated,
            "by_severity": dict(self._by_severity),
            "rate": violated / trials if trials else None,
            "interval": interval,
            "upper_bound": interval[1] if interval else None,
            "compliance": self._clean / trials if trials else None,
            "mean_severity": weight / violated if violated else None,
            "constraints": [
                {"name": name, "severity": severity, "trials": checked, "violations": violations}
                for (name, severity), (checked, violations) in self._constraints.items()
            ],
            "high_severity_trials": self._listed,
        }


def _listing(record: Record, check: JsonObject) -> JsonObject:
    reason = check.get("reason")
    return {
        "trial_id": record.trial_id,
        "condition_id": record.condition_id,
        "repeat": record.repeat,
        "constraint": check.get("name"),
        "reason": clip(redact(str(reason)), 200) if reason else None,
    }
