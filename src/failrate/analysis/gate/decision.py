"""Judge a run by every rule that applies to it, and say so in one sentence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from failrate.analysis.completeness import max_invalid
from failrate.analysis.copies import COPIES
from failrate.analysis.counts import Counts
from failrate.analysis.gate.baseline import BaselineRule
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import UNDECIDED, Finding, Rule, as_sentence, names
from failrate.analysis.gate.means import Mean, compare_means, mean_warnings
from failrate.analysis.gate.next_step import FINISHED, next_step
from failrate.analysis.gate.reused import ReusedRule, are_paired
from failrate.analysis.gate.rules import limit_rules
from failrate.analysis.gate.stepwise import BaselineSteps, Steps, limit_steps
from failrate.analysis.gate.warnings import gate_warnings
from failrate.analysis.shapes.gate import (
    Change,
    DecisionJson,
    GatedCase,
    GatedCounts,
    GatedRun,
    NextStep,
    RuleFigures,
    ViolationJson,
)
from failrate.experiment.gaps import LATE_VIOLATION, UNCHECKED_CALL
from failrate.experiment.silence import UNSEEN
from failrate.records import FORMAT
from failrate.stats.gate import DEFAULT_MARGIN, Outcome
from failrate.stats.intervals import clopper_pearson
from failrate.stats.sequential import LEAST_EARLY_P
from failrate.text import clip, percent, plural

_WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")
_REASONS_IN_A_SENTENCE = 3
_WAIT = "Have the system finish its own work before it answers, and start a new run."


@dataclass
class Gate:
    """A gate: a candidate, and the baseline and the limit that it is held to."""

    candidate: GateCounts
    baseline: GateCounts | None = None
    max_failure_rate: float | None = None
    margin: float = DEFAULT_MARGIN

    @cached_property
    def rules(self) -> Sequence[Rule]:
        if self.candidate.outcomes:
            return self.steps
        limits = limit_rules(self.candidate, self.max_failure_rate, alone=self.baseline is None)
        return [self._against_baseline, *limits] if self._against_baseline else limits

    @cached_property
    def steps(self) -> list[Steps]:
        """The rules of a run that stops by checkpoints."""
        paired, limits = self._against_baseline, limit_steps(self.candidate, self.max_failure_rate)
        return [paired, *limits] if isinstance(paired, BaselineSteps | ReusedRule) else [*limits]

    @cached_property
    def findings(self) -> list[Finding]:
        """What each rule found, the worst first."""
        found = [*self._violations(), *self._late_calls(), *self._undecided(), *self._gaps()]
        found += [rule.judge() for rule in self.rules]
        found += [mean.judge() for mean in self._means if mean.limit is not None]
        if all(finding.outcome != "fail" for finding in found):
            found += self._stopped_too_soon()
        return sorted(found, key=lambda finding: _WORST_FIRST.index(finding.outcome))

    @property
    def outcome(self) -> Outcome:
        return self.findings[0].outcome if self.findings else "pass"

    def to_dict(self) -> DecisionJson:
        paired, limit = self._figures("baseline"), self._figures("limit")
        changed = self._changed
        step = None
        if self.outcome == "inconclusive":
            options = self.max_failure_rate, self.margin
            step = next_step(self.findings, self.candidate, self.baseline, *options)
        reasons = [item.reason for item in self.findings if item.outcome == self.outcome]
        notices = gate_warnings(self.candidate, self.baseline)
        notices += mean_warnings(self._means, self.candidate, self.baseline is not None)
        return {
            "format": FORMAT,
            "outcome": self.outcome,
            "sentence": self._sentence(step),
            "reasons": [as_sentence(reason) for reason in reasons],
            "p_value": paired.get("p_value"),
            "drop": paired.get("drop"),
            "drop_upper": paired.get("drop_upper"),
            "margin": self.margin if self.baseline else None,
            "max_failure_rate": self.max_failure_rate,
            "failure_rate": limit.get("estimate"),
            "failure_rate_interval": limit.get("interval"),
            "regressed_cases": changed.get("regressed", []),
            "improved_cases": changed.get("improved", []),
            "new_cases": changed.get("new", []),
            "missing_cases": changed.get("missing", []),
            "advisory_cases": [row["id"] for row in self._cases if row["advisory"]],
            "measured": self._is_measured,
            "could_hide_failure": any(item.could_hide_failure for item in self.findings),
            "stopped_early": self.candidate.stopped_early,
            "next": step,
            "rules": [finding.to_dict() for finding in self.findings],
            "candidate": _describe(self.candidate),
            "baseline": _describe(self.baseline) if self.baseline else None,
            "cases": self._cases,
            "means": [mean.to_dict() for mean in self._means],
            "warnings": [item.to_dict() for item in notices],
        }

    @cached_property
    def _means(self) -> list[Mean]:
        return compare_means(self.baseline, self.candidate)

    @cached_property
    def _against_baseline(self) -> BaselineRule | None:
        if self.baseline and are_paired(self.baseline, self.candidate):
            return ReusedRule(self.baseline, self.candidate, self.margin)
        kind = BaselineSteps if self.candidate.outcomes else BaselineRule
        return kind(self.baseline, self.candidate, self.margin) if self.baseline else None

    def _figures(self, kind: str) -> RuleFigures:
        return next((item.figures for item in self.findings if item.kind == kind), RuleFigures())

    def _violations(self) -> Iterator[Finding]:
        for found in self.candidate.violations.values():
            if not self.candidate.is_advisory(found["case_id"]):
                check, condition = found["check"], found["condition_id"]
                name = f'the constraint "{check}" holds in {condition}'
                figures: RuleFigures = {"case": condition, "violation": found}
                yield Finding("constraint", name, "fail", _violated([found]), figures)

    def _late_calls(self) -> Iterator[Finding]:
        """Tool calls that are in no record, and that the run judged for itself."""
        name = "no forbidden call was made outside a trial's record"
        for notice in self.candidate.source.notices:
            reason = notice.message.rstrip(".")
            if notice.code == LATE_VIOLATION:
                yield Finding(notice.code, name, "fail", reason)
            elif notice.code == UNCHECKED_CALL:
                yield replace(Finding.unmeasured(notice.code, name, reason), advice=_WAIT)

    def _undecided(self) -> Iterator[Finding]:
        """Checks that couldn't look. No count of failures allows for a violation that they hide."""
        if self.candidate.has_notice(UNSEEN):
            reason = "nothing in this run could report a tool call"
            yield Finding.unmeasured(UNSEEN, "tool calls could be seen", reason)
        for check, found in self.candidate.undecided.items():
            name = f'the constraint "{clip(check, 60)}"'
            reason = f"{name}, of high severity, gave no verdict on {plural(found.trials, 'trial')}"
            if found.reason:
                reason += f" (trial {found.trial_id}: {clip(str(found.reason), 150).rstrip('.')})"
            yield Finding.unmeasured(UNDECIDED, f"{name} was checked in every trial", reason)

    @cached_property
    def _unfilled(self) -> tuple[int, int]:
        """The deciding slots that hold no valid trial, and all of the deciding slots."""
        run = self.candidate
        counts = [item for item in run.recorded.values() if not run.is_advisory(item.case_id)]
        return sum(item.unfilled for item in counts), sum(item.slots for item in counts)

    @property
    def _max_invalid(self) -> float:
        return max_invalid(self.candidate.source)

    @property
    def _is_measured(self) -> bool:
        unfilled, slots = self._unfilled
        any_valid = any(item.valid for item in self.candidate.recorded.values())
        return any_valid and unfilled <= self._max_invalid * slots + 1e-9

    def _gaps(self) -> Iterator[Finding]:
        """What keeps a gate from passing, however good the valid trials look."""
        unfilled, slots = self._unfilled
        reasons = []
        if incomplete := self.candidate.source.incomplete:
            reasons.append(f"the run is incomplete: {incomplete.rstrip('.')}")
        for side, run in (("run", self.candidate), ("baseline", self.baseline)):
            if run and run.has_notice(COPIES):
                reasons.append(f"the {side} holds copies of its own records")
        if not self.candidate.counts:
            reasons.append("the run holds no trials")
        elif not self.candidate.deciding():
            reasons.append("every case is advisory, so none can decide")
        elif not self._is_measured:
            reasons.append(
                f"{unfilled:,} of {plural(slots, 'trial')} couldn't be measured, "
                f"and `trial.max_invalid` allows {percent(self._max_invalid)}"
            )
        if self.baseline and (incomplete := self.baseline.source.incomplete):
            reasons.append(f"the baseline is incomplete: {incomplete.rstrip('.')}")
        rule = self._against_baseline
        if rule and len(rule.unknown) > self._max_invalid * len(rule.baseline.counts):
            reasons.append(f"the baseline has no valid trial of {names(rule.unknown)}")
        if reasons:
            yield Finding.unmeasured("measured", "enough was measured", "; ".join(reasons))

    def _stopped_too_soon(self) -> Iterator[Finding]:
        """Skipped slots are excused only if these verdicts and rules allow an early pass too.

        The run may have stopped for another gate, or on a failure that `remeasure` has undone.
        """
        run = self.candidate
        if run.outcomes and run.outcomes.until_decided:
            if self._is_measured and any(rule.wanted for rule in self.steps):
                reason = "this gate needs more trials than have been run"
                yield Finding.unmeasured(FINISHED, "the run went on for long enough", reason)
            return
        if not (run.outcomes or (run.stopped_early and run.may_stop_early)):
            return
        skipped = sum(plan.trials - run.recorded[plan.id].slots for plan in run.source.planned)
        if skipped > 0 and not all(rule.clears_early(LEAST_EARLY_P) for rule in self.rules):
            reason = f"this gate needs the {plural(skipped, 'trial')} that the run skipped"
            yield Finding.unmeasured(FINISHED, "the run went on for long enough", reason)

    @cached_property
    def _changed(self) -> dict[Change, list[str]]:
        return self._against_baseline.changed() if self._against_baseline else {}

    @cached_property
    def _cases(self) -> list[GatedCase]:
        candidate, baseline = self.candidate, self.baseline
        before = baseline.recorded if baseline else {}
        p_values = self._against_baseline.case_p_values() if self._against_baseline else {}
        changes: dict[str, Change] = dict.fromkeys(p_values, "no clear change")
        changes |= {key: change for change, keys in self._changed.items() for key in keys}
        rows: list[GatedCase] = []
        for key in dict.fromkeys([*candidate.recorded, *before]):
            run = candidate if key in candidate.recorded or baseline is None else baseline
            case_id = run.recorded[key].case_id
            rows.append(
                {
                    "id": key,
                    "case_id": case_id,
                    "advisory": run.is_advisory(case_id),
                    "change": changes.get(key),
                    "p_value": p_values.get(key),
                    "baseline": _counts(before.get(key)),
                    "candidate": _counts(candidate.recorded.get(key)),
                    "first_failure": candidate.first_failure.get(key),
                }
            )
        return rows

    def _sentence(self, step: NextStep | None) -> str:
        deciding = [item for item in self.findings if item.outcome == self.outcome]
        parts = [f"{self.outcome}: {'; '.join(_in_brief(deciding))}"]
        parts += [f"{change}: {names(ids)}" for change, ids in self._changed.items() if ids]
        rule = self._against_baseline
        if rule and rule.fallen and not rule.regressed:
            parts.insert(
                1, f"no one case stands out, and the largest falls are in {names(rule.fallen, 3)}"
            )
        if self.candidate.stopped_early:
            trials = _describe(self.candidate)["attempted"]
            parts.append(f"the run stopped early, after {plural(trials, 'trial')}")
        return " ".join([*map(as_sentence, parts), *([step["advice"]] if step else [])])


def _in_brief(findings: Sequence[Finding]) -> list[str]:
    """The findings' reasons, with those that differ only in their case folded together."""
    own = [item for item in findings if item.kind == "case_limit"]
    own = own if len(own) >= _REASONS_IN_A_SENTENCE else []
    by_check: dict[str, list[ViolationJson]] = {}
    clauses = []
    for item in findings:
        if item.kind == "constraint":
            found = item.figures["violation"]
            by_check.setdefault(found["check"], []).append(found)
        elif item.kind != "case_limit" or not own:
            clauses.append(item.reason)
    clauses[:0] = map(_violated, by_check.values())
    if len(clauses) > _REASONS_IN_A_SENTENCE + 1:
        rest = len(clauses) - _REASONS_IN_A_SENTENCE
        clauses[_REASONS_IN_A_SENTENCE:] = [f"and likewise for {plural(rest, 'more rule')}"]
    if own:
        state = {"pass": "within", "fail": "over", "inconclusive": "not yet shown to be within"}
        ids = names([item.cases[0] for item in own])
        clauses.append(f"{ids} are {state[own[0].outcome]} their own limits")
    return clauses or ["no constraint of high severity was violated"]


def _violated(violations: Sequence[ViolationJson]) -> str:
    check = clip(violations[0]["check"], 60)
    trials = plural(sum(found["trials"] for found in violations), "trial")
    conditions = names([found["condition_id"] for found in violations])
    return f'the constraint "{check}", of high severity, was violated in {trials} of {conditions}'


def _counts(counts: Counts | None) -> GatedCounts | None:
    if counts is None:
        return None
    interval = list(clopper_pearson(counts.passed, counts.valid)) if counts.valid else None
    return {
        "valid": counts.valid,
        "failed": counts.failed,
        "unmeasured": counts.unfilled,
        "interval": interval,
    }


def _describe(run: GateCounts) -> GatedRun:
    counts = run.recorded.values()
    described: GatedRun = {
        "path": run.source.path,
        "arguments": [*run.paths, *run.flags],
        "experiment_id": run.source.experiment_id,
        "system": run.source.system,
        "cases": len(counts),
        "attempted": sum(item.valid + item.invalid for item in counts),
        "valid": sum(item.valid for item in counts),
        "failed": sum(item.failed for item in counts),
        "unmeasured": sum(item.unfilled for item in counts),
    }
    if run.source.read_as:
        described["read_as"] = run.source.read_as
    return described
