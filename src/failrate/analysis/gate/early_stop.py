"""Choose a run's trials batch by batch, and say when its gate's answer is known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from failrate.analysis.completeness import max_invalid
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.analysis.gate.limits import SequentialRule
from failrate.analysis.gate.outcomes import Outcomes
from failrate.records import Record, Source
from failrate.stats.intervals import clopper_pearson
from failrate.stats.stopping import counted
from failrate.text import parse_rate

_SURE = 0.002

Batch = Mapping[str, range]
"""The repeats to run, by condition id."""


class EarlyStop:
    """Runs every slot, unless one trial settles the gate.

    `run` has the plan and the manifest, and no records. Wald's test judges after every trial.
    With `is_over`, the stored run is decided already.
    """

    def __init__(
        self,
        run: Source,
        max_failure_rate: float | None,
        wald: SequentialRule | None = None,
        *,
        is_over: bool = False,
    ) -> None:
        self._run, self._limit, self._wald = run, max_failure_rate, wald
        self._failure: str | None = None
        self._is_over = is_over

    def observe(self, record: Record) -> str | None:
        """A reason to stop at once, given this record and all before it."""
        self._failure = self._failure or self._certain_failure(record)
        if self._wald and not self._failure:
            self._wald.add(record.repeat or 0, record.failed)
            outcome = self._wald.outcome
            return None if outcome == "inconclusive" else f"the gate's answer is {outcome}"
        return self._failure

    def next_batch(self) -> Batch | str:
        """The next trials, or the reason why there are none. All earlier ones have ended."""
        if self._is_over:
            return "the gate is decided"
        self._is_over = True
        return {plan.id: range(plan.trials) for plan in self._run.planned}

    def _certain_failure(self, record: Record) -> str | None:
        case = self._run.cases.get(record.case_id, {})
        if record.failed is False or case.get("advisory"):
            return None
        if record.high_violations:
            return "a constraint of high severity was violated"
        limits = (self._limit, case.get("max_failure_rate"))
        allows_none = any(limit is not None and parse_rate(limit) == 0 for limit in limits)
        if record.failed and allows_none and record.perturbation_id is None:
            return "a trial failed, and the limit allows no failure"
        return None


class Checkpoints(EarlyStop):
    """Runs the trials that the gate's rules ask for, until one fails or none asks for more.

    A resumed run takes the same steps from the start, and finds their slots filled. `watched` are
    the conditions that are run even if they can't get worse, since they could do harm.
    """

    def __init__(
        self,
        run: Source,
        baseline: GateCounts | None,
        max_failure_rate: float | None,
        margin: float,
        watched: Sequence[str] = (),
    ) -> None:
        super().__init__(run, max_failure_rate)
        self._counts = GateCounts(run)
        self._gate = Gate(self._counts, baseline, max_failure_rate, margin)
        assert self._counts.outcomes is not None
        self._outcomes: Outcomes = self._counts.outcomes
        self._dealt = self._outcomes.dealt = dict.fromkeys(self._outcomes.sizes, 0)
        self._watched = watched

    def observe(self, record: Record) -> str | None:
        self._counts.add(record)
        return super().observe(record)

    def next_batch(self) -> Batch | str:
        wanted = self._wanted()
        if isinstance(wanted, str):
            # Trials that an earlier launch ran for another gate count too.
            stored = {key: self._outcomes.reached(key) for key in self._dealt}
            return self._deal(stored) or wanted
        return self._deal(wanted) or "the gate needs no more trials"

    def _wanted(self) -> dict[str, int] | str:
        outcomes, rules = self._outcomes, replace(self._gate).steps
        if any(rule.fails for rule in rules):
            return "the gate fails"
        unfilled, slots = self._unfilled()
        allowed = max_invalid(self._run)
        too_many = unfilled > allowed * slots + 1e-9
        if outcomes.until_decided and too_many and self._is_surely_over(unfilled, slots, allowed):
            return "too many trials could not be measured"
        if suspects := next((rule.wanted for rule in rules if rule.ahead and rule.wanted), None):
            return suspects
        wanted: dict[str, int] = {}
        for rule in rules:
            wanted |= {key: max(n, wanted.get(key, 0)) for key, n in rule.wanted.items()}
        judged = {key for rule in rules for key in rule.conditions}
        if not any(self._dealt.values()):
            first = outcomes.pace.after(0)
            everyone = outcomes.until_decided or not wanted
            wanted |= dict.fromkeys(self._dealt if everyone else (), first)
        elif not wanted and too_many:
            wanted = {key: outcomes.pace.after(self._dealt[key]) for key in judged}
        if not wanted:
            return "the gate needs no more trials"
        # Conditions that no rule judges, such as advisory ones, keep up with the rest.
        rest = (self._dealt.keys() - judged).union(self._watched)
        pace = max(wanted.values())
        return wanted | {key: wanted.get(key, pace) for key in rest}

    @staticmethod
    def _is_surely_over(unfilled: int, slots: int, allowed: float) -> bool:
        return clopper_pearson(unfilled, slots, _SURE)[0] > allowed

    def _unfilled(self) -> tuple[int, int]:
        seen = [self._outcomes[item.id] for item in self._counts.deciding()]
        slots = sum(map(len, seen))
        return slots - sum(counted(each)[1] for each in seen), slots

    def _deal(self, wanted: Mapping[str, int]) -> Batch:
        batch = {
            key: repeats
            for key, count in wanted.items()
            if (repeats := range(self._dealt[key], min(count, self._outcomes.sizes[key][-1])))
        }
        self._dealt.update((key, repeats.stop) for key, repeats in batch.items())
        return batch
