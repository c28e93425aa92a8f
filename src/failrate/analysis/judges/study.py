"""What a new measurement of a run changed and, if it was repeated, how steady it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from failrate.analysis.judges.noise import FEWEST_FOR_A_HINT, JudgeNoise, votes_in
from failrate.analysis.shapes.judges import (
    ChangedTrial,
    StudiedRate,
    StudyJson,
    VerdictChange,
    VerdictJson,
)
from failrate.jsondata import JsonObject
from failrate.records import FORMAT, Notice, Record, Source
from failrate.store.measurements import Measurement, has_evidence, remeasured
from failrate.text import clip, plural
from failrate.usage import add_usage

MOST_LISTED = 1000
_LONGEST_REASON = 500
_CHANGES: tuple[VerdictChange, ...] = ("now_failing", "now_passing", "rescued", "now_invalid")


def study_measurement(
    source: Source, measurement: Measurement, threshold: float | None = None
) -> StudyJson:
    """The JSON of `remeasure`, in one pass over the records and the stored judgings."""
    repeats = measurement.repeats
    tally, noise = _Tally(repeats), JudgeNoise(repeats)
    for record, judgings in measurement.beside(source):
        tally.add(record, judgings)
        noise.add(record, judgings)
    repeated = repeats > 1
    per_call = {name: used / tally.calls for name, used in tally.usage.items() if tally.calls}
    unstable = noise.unstable_cases() if repeated else None
    notices = [*source.notices, *tally.notices(measurement)]
    if unstable and repeats < FEWEST_FOR_A_HINT:
        message = (
            f"In {repeats} repeats any flip looks like an even split, so votes seem to help less "
            f"than they may. Add repeats: {measurement.resume_command} --repeats 10"
        )
        notices.append(Notice("few_judgings", message))
    return {
        "format": FORMAT,
        "experiment_id": source.experiment_id,
        "run": source.path,
        "measurement": measurement.name,
        "path": str(measurement.path),
        "spec": measurement.manifest.get("spec_path"),
        "seed": measurement.manifest["seed"],
        "repeats": repeats,
        "complete": not tally.judgings["missing"],
        "sentence": tally.sentence(),
        "trials": {
            "measured": tally.trials["measured"],
            "unmeasurable": tally.trials["unmeasurable"],
            "crashed": tally.trials["crashed"],
        },
        "judgings": {
            "made": tally.judgings["made"],
            "broken": tally.judgings["broken"],
            "missing": tally.judgings["missing"],
        },
        "before": _rates(tally.before),
        "after": _rates(tally.after),
        "changes": {name: tally.changes[name] for name in _CHANGES},
        "changed": tally.changed,
        "usage": dict(tally.usage),
        "currency": measurement.manifest.get("currency"),
        "score": noise.score(),
        "unstable_cases": unstable,
        "votes": noise.votes(per_call, threshold) if repeated else None,
        "threshold": noise.threshold(threshold) if repeated else None,
        "variance": noise.variance(),
        "warnings": [notice.to_dict() for notice in notices],
    }


class _Tally:
    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        self.trials: Counter[str] = Counter()
        self.judgings: Counter[str] = Counter()
        self.changes: Counter[VerdictChange] = Counter()
        self.changed: list[ChangedTrial] = []
        self.before: Counter[bool | None] = Counter()
        self.after: Counter[bool | None] = Counter()
        self.usage: dict[str, float] = {}
        self.calls = 0
        self.first_breakage: str | None = None

    def add(self, record: Record, judgings: dict[int, JsonObject]) -> None:
        again = remeasured(record, judgings)
        if record.perturbation_id is None:
            self.before[record.failed] += 1
            self.after[again.failed] += 1
        if not has_evidence(record):
            self.trials["unmeasurable"] += 1
            return
        self.trials["measured"] += bool(judgings)
        self.trials["crashed"] += record.crashed
        self.judgings["missing"] += self.repeats - len(judgings)
        self._count(judgings.values())
        if judgings and again.failed != record.failed:
            self._note_change(record, again)

    def _count(self, judgings: Iterable[JsonObject]) -> None:
        for measurement in judgings:
            self.judgings["made"] += 1
            self.calls += sum(len(votes_in(check)) for check in measurement.get("checks") or [])
            add_usage(self.usage, measurement.get("usage") or {})
            if measurement["failure"] is None:
                self.judgings["broken"] += 1
                self.first_breakage = self.first_breakage or measurement["reason"]

    def _note_change(self, old: Record, new: Record) -> None:
        change: VerdictChange
        if old.valid and new.valid:
            change = "now_failing" if new.failed else "now_passing"
        else:
            change = "rescued" if new.valid else "now_invalid"
        self.changes[change] += 1
        if len(self.changed) < MOST_LISTED:
            self.changed.append(
                {
                    "trial_id": old.trial_id,
                    "condition_id": old.condition_id,
                    "case_id": old.case_id,
                    "repeat": old.repeat,
                    "change": change,
                    "before": _verdict(old),
                    "after": _verdict(new),
                }
            )

    def sentence(self) -> str:
        measured = f"{plural(self.trials['measured'], 'trial')} measured again"
        parts = [
            f"{self.changes[name]:,} {name.replace('_', ' ')}"
            for name in _CHANGES
            if self.changes[name]
        ]
        return f"{measured}: {', '.join(parts) or 'no verdict changed'}."

    def notices(self, measurement: Measurement) -> Iterator[Notice]:
        for warning in measurement.manifest.get("warnings", []):
            yield Notice(warning["code"], warning["message"])
        if missing := self.judgings["missing"]:
            yield Notice(
                "measurement_incomplete",
                f"Still to make: {plural(missing, 'judging')}. {measurement.resume_command}",
            )
        if broken := self.judgings["broken"]:
            yield Notice(
                "broken_judgings",
                f"{broken:,} of {plural(self.judgings['made'], 'judging')} gave no verdict. "
                f"The first: {clip(self.first_breakage or '', 200).rstrip('.')}. "
                f"To try those again: {measurement.resume_command}",
            )
        if self.changes.total() > MOST_LISTED:
            yield Notice("changes_cut", f"Only the first {MOST_LISTED:,} changes are listed.")


def _verdict(record: Record) -> VerdictJson:
    reason = record.reason
    return {"failure": record.failed, "reason": reason and clip(reason, _LONGEST_REASON)}


def _rates(outcomes: Counter[bool | None]) -> StudiedRate:
    valid = outcomes[True] + outcomes[False]
    return {
        "valid": valid,
        "invalid": outcomes[None],
        "failed": outcomes[True],
        "failure_rate": outcomes[True] / valid if valid else None,
    }
