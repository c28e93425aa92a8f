"""The rule that the candidate is no worse than a baseline, case by case."""

from __future__ import annotations

from functools import cached_property, partial

from failrate.analysis.gate.counts import GateCounts, Table
from failrate.analysis.gate.finding import (
    STANDING_FAILURE,
    Finding,
    distinct_looks,
    look_figures,
    points,
    ruled_out,
)
from failrate.analysis.repeats import battery_version
from failrate.analysis.shapes.gate import Change, RuleFigures
from failrate.stats.advice import to_decide_baseline
from failrate.stats.gate import BaselineLook, against_baseline
from failrate.stats.paired import Pair, PairedTest
from failrate.stats.sequential import clears_baseline_early
from failrate.text import percent, plural

NAME = "no worse than the baseline"


class BaselineRule:
    """The rule against a baseline. Conditions are paired by id, and need trials in both runs."""

    def __init__(self, baseline: GateCounts, candidate: GateCounts, margin: float) -> None:
        self.baseline, self.candidate, self.margin = baseline, candidate, margin
        self._before, self._after = baseline.table(), candidate.table()
        self._expected = [key for key in baseline.counts if not self._is_advisory(key)]
        self._required = [key for key in self._expected if key in self._before]
        self._paired = [key for key in self._required if key in self._after]
        self.new = [key for key in candidate.counts if key not in baseline.counts]
        self.missing = [key for key in baseline.counts if key not in candidate.counts]
        self.unknown = [key for key in self._expected if key not in self._before]
        """Conditions that the baseline lists but has no valid trial of."""
        self.pairs = self._pairs(self._before, self._after)

    def judge(self) -> Finding:
        look = self._look
        if look is None:
            reason = "no case that can decide has valid trials in both runs"
            return Finding.unmeasured("baseline", NAME, reason)
        test = look.test
        figures: RuleFigures = {
            "p_value": test.p_value,
            "p_suite": test.p_suite,
            "p_case": test.p_case,
            "drop": test.drop.value,
            "drop_upper": look.drop_upper,
            "margin": self.margin,
            "baseline_success": 1 - test.baseline.value,
            "candidate_success": 1 - test.candidate.value,
            "paired_cases": len(self.pairs),
            **look_figures(look, len(self._looks)),
        }
        finding = Finding("baseline", NAME, look.outcome, self._reason(look), figures)
        finding.held_back, finding.could_hide_failure = look.held_back, look.could_hide_failure
        if look.next_levels and not look.held_back:
            finding.extension = to_decide_baseline(test, self.margin, look.next_levels)
        return finding

    def clears_early(self, least_p: float) -> bool:
        return bool(self.pairs) and all(
            clears_baseline_early(pairs, least_p, self.margin)
            for pairs in (self.pairs, self._worst_case() or self.pairs)
        )

    @cached_property
    def regressed(self) -> list[str]:
        """The conditions that got worse, if the rule fails. Otherwise one may do so by chance."""
        if self._look is None or self._look.outcome != "fail":
            return []
        return [self._paired[i] for i in self._look.test.worse_cases()]

    @cached_property
    def fallen(self) -> list[str]:
        """When the rule fails, every condition whose success rate fell, the furthest first."""
        if self._look is None or self._look.outcome != "fail":
            return []
        falls = {
            key: s0 / n0 - s1 / n1
            for key, ((s0, n0), (s1, n1)) in zip(self._paired, self.pairs, strict=True)
        }
        return sorted((key for key in falls if falls[key] > 0), key=lambda key: -falls[key])

    @cached_property
    def improved(self) -> list[str]:
        """The conditions that got better, by the test of `regressed` with the runs swapped."""
        if not self.pairs:
            return []
        mirror = PairedTest([(after, before) for before, after in self.pairs])
        shown = mirror.p_value <= self.candidate.alpha
        return [self._paired[i] for i in mirror.worse_cases()] if shown else []

    def changed(self) -> dict[Change, list[str]]:
        """The ids of the conditions that changed, by how."""
        return {
            "regressed": self.regressed,
            "improved": self.improved,
            "new": self.new,
            "missing": self.missing,
        }

    def case_p_values(self) -> dict[str, float]:
        """For each paired condition, the p-value of its fall taken by itself."""
        p_values = self._look.test.case_p_values() if self._look else []
        return dict(zip(self._paired, p_values, strict=True))

    @cached_property
    def _look(self) -> BaselineLook | None:
        if not self.pairs:
            return None
        test = partial(PairedTest, pinned=battery_version(self.candidate.source) is not None)
        *earlier, now = map(test, self._looks)
        filled = self._worst_case()
        worst_case = test(filled) if filled else None
        return against_baseline(
            now, self.margin, worst_case=worst_case, earlier=earlier, alpha=self.candidate.alpha
        )

    @cached_property
    def _looks(self) -> list[list[Pair]]:
        """Each look of the candidate against the baseline of its day, then any later baseline."""
        baseline, candidate = self.baseline, self.candidate
        looks = [(baseline.look_when(candidate, i), i) for i in range(candidate.looks)]
        then, last = looks[-1]
        looks += [(later, last) for later in range(then + 1, baseline.looks)]
        earlier = (self._pairs(baseline.table(i), candidate.table(j)) for i, j in looks[:-1])
        return distinct_looks([*earlier, self.pairs])

    def _pairs(self, before: Table, after: Table) -> list[Pair]:
        return [(before[key], after[key]) for key in self._paired if key in before and key in after]

    def _worst_case(self) -> list[Pair] | None:
        pairs = []
        for key in self._required:
            before, counts = self._before[key], self.candidate.counts.get(key)
            after = (counts.passed, counts.slots) if counts and counts.slots else (0, before[1])
            pairs.append((before, after))
        return None if pairs == self.pairs else pairs

    def _is_advisory(self, key: str) -> bool:
        run = self.candidate if key in self.candidate.counts else self.baseline
        return run.is_advisory(run.counts[key].case_id)

    def _change(self, look: BaselineLook) -> str:
        test = look.test
        before, after = percent(1 - test.baseline.value), percent(1 - test.candidate.value)
        way = "fell" if test.drop.value > 0 else "rose"
        change = f"success {way} from {before} in the baseline to {after}"
        if before == after:
            change = f"success stayed at the baseline's {after}"
        if len(self.pairs) < len(self.baseline.counts) + len(self.new):
            change += f" on the {plural(len(self.pairs), 'case')} compared"
        return change

    def _reason(self, look: BaselineLook) -> str:
        change, test = self._change(look), look.test
        fell = change.startswith("success fell")
        if look.failed_look:
            return f"this run is worse than the baseline: {STANDING_FAILURE}"
        if look.outcome == "fail":
            if fell and (len(self.pairs) == 1 or test.p_suite <= test.p_case):
                return f"{change}, which is too much to be chance"
            return f"{change}, {'and' if fell else 'but'} a case fell by too much to be chance"
        if look.outcome == "pass":
            return f"{change}, {'but' if fell else 'and'} {ruled_out(look.drop_upper, self.margin)}"
        if look.held_back:
            return f"{change}, but this run wouldn't pass if {self._gaps()} had failed"
        drop = f"{points(look.drop_upper)} (the margin is {points(self.margin)})"
        if fell:
            return (
                f"{change}, but there are too few trials to tell that from chance. "
                f"The real drop could be up to {drop}"
            )
        return f"{change}, but there are too few trials to rule out a drop of {drop}"

    def _gaps(self) -> str:
        counts = self.candidate.counts
        slots = sum(counts[key].unfilled for key in self._required if key in counts)
        cases = sum(key not in counts for key in self._required)
        gaps = [(slots, "unmeasured trial"), (cases, "missing case")]
        return "its " + " and ".join(plural(count, noun) for count, noun in gaps if count)
