"""The rule against the baseline whose recordings the candidate reused."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from failrate.analysis.gate.baseline import NAME, BaselineRule
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import (
    STANDING_FAILURE,
    Finding,
    look_figures,
    names,
    points,
    ruled_out,
)
from failrate.analysis.shapes.gate import RuleFigures
from failrate.stats.advice import Extension
from failrate.stats.gate import ALPHA
from failrate.stats.reused import Flips, ReusedLook, judge_reused
from failrate.stats.stopping import largest_sizes, rounds_reached
from failrate.text import plural

_MORE_FOR_A_SUSPECT = 5


def are_paired(baseline: GateCounts, candidate: GateCounts) -> bool:
    """Whether each of the candidate's slots had the seed and the replies of the baseline's."""
    old, new = baseline.source, candidate.source
    same_seed = old.manifest.get("seed") == new.manifest.get("seed")
    return "reuse" in new.manifest and same_seed and not (old.counts_only or new.counts_only)


class ReusedRule(BaselineRule):
    """Pairs the two runs slot by slot. For a run that stops by checkpoints, it is also `Steps`."""

    ahead = False

    def __init__(self, baseline: GateCounts, candidate: GateCounts, margin: float) -> None:
        super().__init__(baseline, candidate, margin)
        plans = {plan.id: (*plan.earlier, plan.trials) for plan in candidate.source.planned}
        self.conditions: Sequence[str] = [key for key in self._required if key in plans]
        sizes = largest_sizes([plans[key] for key in self.conditions])
        outcomes, point = candidate.outcomes, None
        if outcomes:
            slots = {key: outcomes[key] for key in self.conditions}
            most = [plans[key][-1] for key in slots]
            reached = rounds_reached([len(each) for each in slots.values()], most)
            point = outcomes.pace.checkpoint(reached, sizes, len(slots), margin, paired=True)
        else:
            slots = candidate.slots
        before = [baseline.slots[key] for key in self._required]
        after = [slots.get(key, b"") for key in self._required]
        self._flips = dict(zip(self._required, map(Flips.of, before, after), strict=True))
        self._found = look = judge_reused(before, after, margin, sizes[:-1], point)
        self._looks_taken = len(sizes)
        self.fails = look is not None and look.outcome == "fail"
        stuck = look is not None and look.held_back and look.could_hide_failure
        self.wanted: dict[str, int] = {}
        if point and (look is None or look.outcome == "inconclusive"):
            onward = {key: min(point.following or 0, plans[key][-1]) for key in self.conditions}
            if not (stuck and point.may_pass and outcomes and outcomes.until_decided):
                self.wanted = {key: n for key, n in onward.items() if n > len(slots[key])}

    def judge(self) -> Finding:
        if (look := self._found) is None:
            return Finding.unmeasured("baseline", NAME, "no case that can decide has a valid trial")
        test = look.test
        rates = [(old[0] / old[1], new[0] / new[1]) for old, new in self.pairs]
        figures: RuleFigures = {
            "p_value": test.p_value,
            "p_suite": test.p_suite,
            "p_case": test.p_case,
            "drop": test.drop,
            "drop_upper": look.drop_upper,
            "margin": self.margin,
            "baseline_success": sum(old for old, _ in rates) / len(rates),
            "candidate_success": sum(new for _, new in rates) / len(rates),
            "paired_cases": len(self.pairs),
            **look_figures(look, self._looks_taken),
        }
        finding = Finding("baseline", NAME, look.outcome, self._in_words(look), figures)
        finding.held_back, finding.could_hide_failure = look.held_back, look.could_hide_failure
        if look.outcome == "inconclusive" and not look.held_back:
            done = max(valid for _, (_, valid) in self.pairs)
            finding.extension = Extension(done + max(done, _MORE_FOR_A_SUSPECT))
        return finding

    def clears_early(self, least_p: float) -> bool:
        return not self.wanted

    @cached_property
    def regressed(self) -> list[str]:
        """If the rule fails, the conditions that got worse several times and never better."""
        flips = self._flips
        return [key for key in self.fallen if flips[key].is_suspect or flips[key].p_value <= ALPHA]

    @cached_property
    def fallen(self) -> list[str]:
        falls = {key: each.worse - each.better for key, each in self._flips.items() if self.fails}
        return sorted((key for key in falls if falls[key] > 0), key=lambda key: -falls[key])

    def case_p_values(self) -> dict[str, float]:
        return {key: self._flips[key].p_value for key in self._paired}

    def _in_words(self, look: ReusedLook) -> str:
        cases, margin = look.test.cases, points(self.margin)
        pairs = plural(sum(case.pairs for case in cases), "trial")
        worse, better = sum(c.worse for c in cases), sum(c.better for c in cases)
        change = f"all {pairs} that repeat the baseline's ended as they did there"
        if worse or better:
            change = f"of {pairs} that repeat the baseline's, {worse:,} went from pass to fail "
            change += f"and {better:,} from fail to pass"
        if alone := sum(case.unpaired[1] for case in cases):
            failed = alone - sum(case.unpaired[0] for case in cases)
            change += f", and {failed:,} of {plural(alone, 'further trial')} failed"
        if look.outcome == "fail":
            why = STANDING_FAILURE if look.failed_look else change
            return f"this run is worse than the baseline: {why}"
        if look.outcome == "pass":
            return f"{change}, and {ruled_out(look.drop_upper, self.margin)}"
        if look.suspects:
            suspects = names([self._required[place] for place in look.suspects])
            return f"{change}; {suspects} only got worse, in too few trials to tell from chance"
        if look.held_back:
            return f"{change}, but this run wouldn't pass if {self._gaps()} had failed"
        return f"{change}, but that is too few trials to rule out a drop of {margin}"
