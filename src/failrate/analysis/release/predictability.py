"""Whether a system knows its limits: its stated confidence, and declining what it can't do."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Mapping

from failrate.amounts import amount
from failrate.analysis.shapes.release import Declining, Predictability
from failrate.checks.values import structured
from failrate.errors import BadInput
from failrate.jsondata import Json, JsonObject, mapping
from failrate.records import Notice, Record
from failrate.stats.confidence import auroc, brier_score, calibration_bins, calibration_error
from failrate.stats.intervals import clopper_pearson
from failrate.text import parse_rate, plural


class PredictabilityCollector:
    """Collects stated confidence and refusals from the valid trials of the plain conditions.

    `settings` is the spec's `release` block.
    """

    def __init__(self, settings: JsonObject, cases: Mapping[str, JsonObject]) -> None:
        self._path = settings.get("confidence")
        self._stated = _reader(self._path, cases) if self._path else _usual_confidence
        self._passed, self._failed = array("d"), array("d")
        self._unreadable = 0
        self._decline_check = settings.get("decline_check")
        tag = settings.get("unsupported_tag") or "unsupported"
        self._unsupported = {
            name
            for name, case in cases.items()
            if tag in (case.get("tags") or ()) or mapping(case.get("metadata")).get(tag) is True
        }
        self._asked = self._declined = 0

    def add(self, record: Record) -> None:
        if (stated := self._stated(record)) is not None:
            confidence = _share(stated)
            if confidence is None:
                self._unreadable += 1
            else:
                (self._failed if record.failed else self._passed).append(confidence)
        if self._unsupported and record.case_id in self._unsupported:
            self._asked += 1
            self._declined += self._declines(record)

    def _declines(self, record: Record) -> bool:
        """Unless a check is named, the case's own checks are taken to ask for a refusal."""
        if self._decline_check is None:
            return not record.failed
        checks = record.checks
        return any(c.get("name") == self._decline_check and c.get("passed") for c in checks)

    def block(self) -> Predictability | None:
        passed, failed = self._passed, self._failed
        if not (passed or failed or self._asked):
            return None
        bins = calibration_bins(passed, failed)
        error = calibration_error(bins) if bins else None
        return {
            "trials": len(passed) + len(failed),
            "calibration": None if error is None else 1 - error,
            "calibration_error": error,
            "auroc": auroc(passed, failed),
            "brier": brier_score(passed, failed) if bins else None,
            "bins": [
                {"trials": part.trials, "confidence": part.confidence, "success": part.success}
                for part in bins
            ],
            "declining": self._declining(),
        }

    def _declining(self) -> Declining | None:
        if not self._asked:
            return None
        return {
            "cases": len(self._unsupported),
            "trials": self._asked,
            "declined": self._declined,
            "rate": self._declined / self._asked,
            "interval": list(clopper_pearson(self._declined, self._asked)),
        }

    def notices(self) -> list[Notice]:
        readable = bool(self._passed or self._failed)
        if self._unreadable and (readable or self._path):
            message = (
                f"{plural(self._unreadable, 'trial')} stated a confidence that isn't a number "
                "from 0 to 1 or a percentage such as 80%, so calibration leaves them out."
            )
        elif self._path and not readable:
            message = f"No trial has a value at `{self._path}`. Check `release.confidence`."
        else:
            return []
        return [Notice("confidence_unreadable", message)]


def _usual_confidence(record: Record) -> Json:
    """What the system gave to `observe(confidence=)`, or else its output's `confidence`."""
    observed = (record.get("execution_metadata") or {}).get("observed")
    if type(observed) is dict and "confidence" in observed:
        return observed["confidence"]
    output = (record.get("evidence") or {}).get("output")
    if type(output) is str and '"confidence"' in output:
        output = structured(output)
    return output.get("confidence") if type(output) is dict else None


def _reader(path: str, cases: Mapping[str, JsonObject]) -> Callable[[Record], Json]:
    import jmespath

    def read(record: Record) -> Json:
        evidence = {
            **record.evidence,
            "output": structured(record.evidence.get("output")),
            "observed": record.execution.get("observed"),
            "case": cases.get(record.case_id),
        }
        try:
            return jmespath.search(path, evidence)
        except (ValueError, TypeError):
            return None

    return read


def _share(stated: Json) -> float | None:
    """A bare 80 isn't guessed at: it could be a percentage, or a score on any other scale."""
    if isinstance(stated, str):
        try:
            return parse_rate(stated)
        except BadInput:
            return None
    value = amount(stated)
    return value if value is not None and value <= 1 else None
