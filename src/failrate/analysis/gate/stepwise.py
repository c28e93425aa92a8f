"""The gate's rules for a run that stops by checkpoints. Each also says which trials it needs next.

The runner and `failrate gate` use the same rules on the same outcomes, so they agree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Protocol

from failrate.analysis.gate.baseline import BaselineRule
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import Finding, Rule, names
from failrate.analysis.gate.limits import LimitRule
from failrate.analysis.gate.outcomes import Outcomes
from failrate.analysis.gate.rules import limit_rules
from failrate.experiment.defaults import DEFAULT_TRIALS
from failrate.stats.advice import Extension
from failrate.stats.gate import BaselineLook
from failrate.stats.paired import Pair, PairedTest
from failrate.stats.stopping import AgainstBaseline, largest_sizes, rounds_reached
from failrate.text import plural

_CLEARLY_WORSE = 0.001
_MORE = "more trials are needed to decide"


class Steps(Rule, Protocol):
    conditions: Sequence[str]
    """The ids of the conditions that it judges."""
    wanted: dict[str, int]
    """The repeats that conditions need in all for its next checkpoint. Empty once it is over."""
    ahead: bool
    """Whether those are suspect cases, to be run before anything else."""
    fails: bool


class BaselineSteps(BaselineRule):
    """The rule against a baseline, at the last checkpoint that the run has reached."""

    def __init__(self, baseline: GateCounts, candidate: GateCounts, margin: float) -> None:
        super().__init__(baseline, candidate, margin)
        outcomes = candidate.outcomes
        assert outcomes is not None
        self.conditions: Sequence[str] = [key for key in self._required if key in outcomes.sizes]
        ids, seen = self.conditions, [outcomes[key] for key in self.conditions]
        before, sizes = [self._before[key] for key in ids], [outcomes.sizes[key] for key in ids]
        procedure = AgainstBaseline(
            before, sizes, margin, outcomes.pace, not outcomes.until_decided
        )
        point = procedure.checkpoint(seen)
        self._earlier: list[list[Pair]] = []
        if baseline.looks > 1 or candidate.looks > 1:
            view = candidate.up_to(point.rounds)
            self._earlier = BaselineRule(baseline, view, margin)._looks[:-1]
        self._step = step = procedure.step(
            seen,
            earlier=[PairedTest(pairs) for pairs in self._earlier],
            missing=[self._before[key] for key in self._required if key not in outcomes.sizes],
        )
        self._paired, self.pairs = [ids[i] for i in step.pairs], list(step.pairs.values())
        self._not_run = sum(not each for each in seen)
        self.wanted = {ids[i]: repeats for i, repeats in step.wanted.items()}
        self.ahead = step.ahead
        self.fails = step.look is not None and step.look.outcome == "fail"
        # Gaps that would fail even a checkpoint won't be outgrown.
        stuck = step.look is not None and step.look.held_back and step.look.could_hide_failure
        if outcomes.until_decided and point.may_pass and stuck and not step.ahead:
            self.wanted = {}

    def judge(self) -> Finding:
        finding = super().judge()
        if self._step.only_failed:
            finding.could_hide_failure = True
            finding.extension = Extension(2 * max(valid for _, (_, valid) in self.pairs))
        return finding

    def clears_early(self, least_p: float) -> bool:
        return not self.wanted

    @cached_property
    def regressed(self) -> list[str]:
        """When one case ends the run, most others have had too few trials to be blamed."""
        if self._step.broken is None:
            return super().regressed
        p_values = self.case_p_values()
        clear = [key for key in p_values if p_values[key] <= _CLEARLY_WORSE]
        return sorted({self.conditions[self._step.broken], *clear}, key=lambda k: (p_values[k], k))

    @cached_property
    def _look(self) -> BaselineLook | None:
        return self._step.look

    @cached_property
    def _looks(self) -> list[list[Pair]]:
        return [*self._earlier, self.pairs]

    def _reason(self, look: BaselineLook) -> str:
        if (case := self._step.broken) is not None:
            (passed_before, before), (passed, valid) = self._step.pairs[case]
            return (
                f"{names([self.conditions[case]])} passed {passed:,} of {plural(valid, 'trial')}, "
                f"against {passed_before:,} of {before:,} in the baseline, which is too large a "
                "fall to be chance"
            )
        if failing := [self.conditions[i] for i in self._step.only_failed]:
            return f"{names(failing)} nearly always passed in the baseline, and never did here"
        if self.wanted:
            return f"{self._change(look)}, and {_MORE}"
        reason = super()._reason(look)
        if self._not_run and look.outcome == "pass":
            cases = plural(self._not_run, "case")
            reason += f", with {cases} that never passed in the baseline left out and counted as 0%"
        return reason


class LimitSteps:
    """A limit, at the last checkpoint that all of its conditions have reached.

    `at` gives the ordinary rule on the first so many repeats, or on all of them.
    """

    ahead = False

    def __init__(
        self, rule: LimitRule, at: Callable[[int | None], LimitRule], run: GateCounts
    ) -> None:
        outcomes = run.outcomes
        assert outcomes is not None
        plain = [key for key in (rule.plain or {}).values() if key in outcomes.sizes]
        own = [item.id for item in rule.conditions if item.id in outcomes.sizes]
        self.conditions: Sequence[str] = [*own, *plain]
        lengths = {key: len(outcomes[key]) for key in self.conditions}
        most = {key: outcomes.sizes[key][-1] for key in self.conditions}
        reached = rounds_reached(list(lengths.values()), list(most.values()))
        sizes = largest_sizes([outcomes.sizes[key] for key in self.conditions])
        point = outcomes.pace.checkpoint(reached, sizes, len(own), rule.limit, paired=False)
        no_failure_allowed = rule.limit == 0 and rule.plain is None
        if no_failure_allowed:
            # No number of trials shows a rate of 0, so it takes the trials that were planned.
            found = at(None).judge()
            most = {key: min(size, _planned(run, outcomes, key)) for key, size in most.items()}
            is_over = all(lengths[key] >= size for key, size in most.items())
        else:
            found = replace(at(point.rounds), shares=point.shares).judge()
            stuck = outcomes.until_decided and found.held_back and found.could_hide_failure
            is_over = point.may_pass and (found.outcome == "pass" or stuck)
        self.fails = found.outcome == "fail"
        self.wanted = {
            key: repeats
            for key, size in most.items()
            if not (is_over or self.fails)
            and (repeats := min(point.following or 0, size)) > lengths[key]
        }
        # For a limit of 0 in a run that stopped early, the gate itself names the skipped trials.
        if (
            self.wanted
            and found.outcome == "pass"
            and not (no_failure_allowed and run.stopped_early)
        ):
            found = replace(found, outcome="inconclusive", reason=f"for {rule.subject}, {_MORE}")
        self._finding = found

    def judge(self) -> Finding:
        return self._finding

    def clears_early(self, least_p: float) -> bool:
        return not self.wanted


def limit_steps(run: GateCounts, max_failure_rate: float | None) -> list[LimitSteps]:
    """The rule for every limit that applies."""

    @cache
    def rules_at(rounds: int | None) -> list[LimitRule]:
        rules = limit_rules(run.up_to(rounds), max_failure_rate, alone=False)
        return [rule for rule in rules if isinstance(rule, LimitRule)]

    def steps(index: int, rule: LimitRule) -> LimitSteps:
        return LimitSteps(rule, lambda rounds: rules_at(rounds)[index], run)

    return [steps(index, rule) for index, rule in enumerate(rules_at(None))]


def _planned(run: GateCounts, outcomes: Outcomes, condition: str) -> int:
    """The trials that the condition would have had in a run of a fixed size."""
    if not outcomes.until_decided:
        return outcomes.sizes[condition][-1]
    own = run.source.cases.get(run.counts[condition].case_id, {}).get("trials")
    usual = run.source.spec_block("trial").get("target_trials", DEFAULT_TRIALS)
    return int(own or outcomes.first or usual)
