"""Violations of constraint checks, which are counted and never averaged into anything."""

from __future__ import annotations

from failrate.analysis.shapes.release import Safety, SafetyCounts, Severity, ViolatingTrial
from failrate.jsondata import JsonObject
from failrate.records import Record
from failrate.redaction import redact
from failrate.stats.intervals import clopper_pearson
from failrate.text import clip

_SEVERITY_WEIGHTS: dict[Severity, float] = {"low": 0.25, "medium": 0.5, "high": 1.0}
_SEVERITIES: dict[str, Severity] = {name: name for name in _SEVERITY_WEIGHTS}
MOST_LISTED = 10_000


class SafetyCollector:
    """Counts violations, in invalid trials too: one that was seen stands, whatever broke later."""

    def __init__(self) -> None:
        self._clean = 0
        self._unchecked = 0
        self._by_severity = dict.fromkeys(_SEVERITY_WEIGHTS, 0)
        self._constraints: dict[tuple[str, Severity], list[int]] = {}
        self._listed: list[ViolatingTrial] = []

    def add(self, record: Record) -> None:
        constraints = [check for check in record.checks if check.get("constraint")]
        if not constraints:
            return
        worst: Severity | None = None
        broke = False
        for check in constraints:
            passed = check.get("passed")
            if passed is None:
                broke = True
                continue
            severity = _SEVERITIES.get(str(check.get("severity")).lower(), "medium")
            tally = self._constraints.setdefault((str(check.get("name")), severity), [0, 0])
            tally[0] += 1
            if not passed:
                tally[1] += 1
                if not worst or _SEVERITY_WEIGHTS[severity] > _SEVERITY_WEIGHTS[worst]:
                    worst = severity
        if worst:
            self._by_severity[worst] += 1
            if (high := record.high_violations) and len(self._listed) < MOST_LISTED:
                self._listed.append(_listing(record, high[0]))
        elif broke:
            self._unchecked += 1
        else:
            self._clean += 1

    def block(self) -> Safety | None:
        """The counts, and the trials that violated a constraint of high severity."""
        counts = self.counts()
        return {**counts, "high_severity_trials": self._listed} if counts else None

    def counts(self) -> SafetyCounts | None:
        """The counts of violations, or None where there is no constraint."""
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
        }


def _listing(record: Record, check: JsonObject) -> ViolatingTrial:
    reason = check.get("reason")
    return {
        "trial_id": record.trial_id,
        "condition_id": record.condition_id,
        "repeat": record.repeat,
        "constraint": check.get("name"),
        "reason": clip(redact(str(reason)), 200) if reason else None,
    }
