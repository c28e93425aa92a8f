"""A baseline for git: each case's counts on a line of its own, and no transcripts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from failrate.amounts import SAVED, Amounts
from failrate.experiment.silence import SilenceCollector
from failrate.importers.baseline import KIND
from failrate.importers.fields import present
from failrate.importers.saved_run import expected_hash, input_hash, saved_manifest, warnings_to_save
from failrate.jsondata import JsonObject, dump_json
from failrate.records import FORMAT, Notice, Record, Source, high_undecided, is_waived


class _Tally:
    def __init__(self) -> None:
        self.kind: str | None = None
        self.planned: int | None = None
        self.counts: Counter[str] = Counter()
        self.not_applied: Counter[str] = Counter()
        self.stages: Counter[str] = Counter()
        self.violated: set[str] = set()
        self.undecided: set[str] = set()

    def add(self, record: Record) -> None:
        perturbation = record.get("perturbation") or {}
        self.kind = self.kind or perturbation.get("kind")
        self.violated.update(str(check.get("name")) for check in record.high_violations)
        self.undecided.update(
            str(c.get("name")) for c in high_undecided(record) if not is_waived(c)
        )
        if record.failed is None:
            self.stages[record.stage] += 1
            return
        outcome = {"valid": 1, "failed": int(record.failed)}
        self.counts.update(outcome)
        self.counts["crashed"] += record.crashed
        if perturbation.get("applied") is False:
            self.not_applied.update(outcome)

    def to_dict(self) -> JsonObject:
        return present(
            kind=self.kind,
            planned=self.planned,
            valid=self.counts["valid"],
            failed=self.counts["failed"],
            invalid=self.stages.total(),
            crashed=self.counts["crashed"] or None,
            invalid_by_stage=dict(sorted(self.stages.items())),
            not_applied=dict(self.not_applied),
            violated=sorted(self.violated),
            undecided=sorted(self.undecided),
        )


def baseline_of(source: Source, warnings: Iterable[Notice] = ()) -> JsonObject:
    """Sorted by id, so that a diff shows only the cases whose counts changed."""
    tallies: dict[str, dict[str | None, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    for plan in source.planned:
        tallies[plan.case_id][plan.perturbation].planned = plan.trials
    silence, amounts = SilenceCollector(source), Amounts()
    for record in source.read():
        amounts.add(record)
        silence.add(record)
        tallies[record.case_id][record.perturbation_id].add(record)
    return {
        "format": FORMAT,
        "kind": KIND,
        **present(
            experiment_id=source.experiment_id, system=source.system, incomplete=source.incomplete
        ),
        **saved_manifest({**source.manifest, "tool_calls_unseen": silence.checks()}),
        **present(warnings=warnings_to_save(warnings)),
        "cases": [_case(id, source.cases.get(id, {}), tallies[id]) for id in sorted(tallies)],
        **present(means=dict(amounts.to_save())),
    }


def _case(case_id: str, case: JsonObject, tallies: dict[str | None, _Tally]) -> JsonObject:
    return {
        "id": case_id,
        **tallies[None].to_dict(),
        **present(
            advisory=bool(case.get("advisory")) or None,
            **{key: case.get(key) for key in ("weight", "max_failure_rate", "tags")},
            input_hash=input_hash(case),
            expected_hash=expected_hash(case),
            perturbations={name: tallies[name].to_dict() for name in sorted(filter(None, tallies))},
        ),
    }


def baseline_text(baseline: JsonObject) -> bytes:
    """Means differ in every run, so each quantity has one line, apart from the cases' counts."""
    blocks = []
    for key, value in baseline.items():
        text = dump_json(value)
        if key == "cases":
            text = b"[\n%s\n  ]" % b",\n".join(b"    " + dump_json(case) for case in value)
        elif key == SAVED:
            lines = (b"    %s: %s" % (dump_json(k), dump_json(v)) for k, v in value.items())
            text = b"{\n%s\n  }" % b",\n".join(lines)
        blocks.append(b"  %s: %s" % (dump_json(key), text))
    return b"{\n%s\n}\n" % b",\n".join(blocks)
