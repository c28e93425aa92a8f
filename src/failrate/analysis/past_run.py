"""What a past run says about the next one: its cases' rates, and what a trial costs."""

from __future__ import annotations

from collections import Counter

from failrate.analysis.counts import count_trials
from failrate.analysis.judges.noise import votes_in
from failrate.analysis.shapes.plan import RunEstimate
from failrate.errors import BadInput
from failrate.jsondata import mapping
from failrate.pricing import currency_of
from failrate.records import Record, Source
from failrate.stats.planning import likely_rates

_SPENDING = ("input_tokens", "output_tokens", "cost")
_FEWEST_REPEATS = 5


class PastRun:
    """A past run's success rates and usage, to plan from.

    Advisory cases and perturbed conditions count towards the usage, but have no rate here.
    """

    def __init__(self, source: Source) -> None:
        self._totals: dict[str, float] = dict.fromkeys(("seconds", *_SPENDING), 0.0)
        self._known: Counter[str] = Counter()
        self._judged: Counter[str] = Counter()
        self._judges_used: dict[str, float] = {}
        counts = count_trials(source, [self]).values()
        measured = [item for item in counts if item.valid and item.perturbation is None]
        deciding = [item for item in measured if not source.is_advisory(item.case_id)]
        if not measured:
            remedy = "Plan from a run that measured something."
            raise BadInput("this run has no valid trial.", remedy, file=source.path)
        seen = [(item.passed, item.valid) for item in deciding or measured]
        self.seen_rates = [passed / valid for passed, valid in seen]
        self.repeats = min(valid for _, valid in seen)
        self.is_short = self.repeats < _FEWEST_REPEATS
        """Whether it has too few repeats for its rates to be taken as true."""
        self.rates = likely_rates(seen) if self.is_short else self.seen_rates
        self.conditions = len(counts)
        self._currency = currency_of(source.spec_block("prices"))
        self._concurrency: int = source.last_launch.get("concurrency") or 1

    def add(self, record: Record) -> None:
        usages = [record.execution.get("usage"), record.measurement.get("usage")]
        self._add("seconds", [record.execution.get("duration_s")])
        for key in _SPENDING:
            self._add(key, [usage.get(key) for usage in usages if isinstance(usage, dict)])
        checks = record.checks
        if votes := sum(len(votes_in(check)) for check in checks):
            questions = sum(len({v.get("criterion") for v in votes_in(c)}) for c in checks)
            self._judged.update(outputs=1, votes=votes, questions=questions)
            for key, used in mapping(record.measurement.get("usage")).items():
                if key in _SPENDING and isinstance(used, (int, float)):
                    self._judges_used[key] = self._judges_used.get(key, 0) + used

    def estimate_judging(self, votes: int) -> RunEstimate | None:
        """What judging this run's outputs by so many votes would take. None if it had no judge."""
        if not self._judged:
            return None
        calls = votes * self._judged["questions"]
        share = calls / self._judged["votes"]
        needed = {key: used * share for key, used in self._judges_used.items()}
        return {**self._estimate(self._judged["outputs"], needed), "judge_calls": calls}

    def estimate(self, trials: int) -> RunEstimate:
        """What so many trials would take.

        The time is the system's, at the past run's concurrency. Tokens and cost include judges'.
        """
        needed = {key: self._totals[key] / count * trials for key, count in self._known.items()}
        if "seconds" in needed:
            needed["seconds"] /= min(self._concurrency, trials)
        return self._estimate(trials, needed)

    def _estimate(self, trials: int, needed: dict[str, float]) -> RunEstimate:
        sent, written = needed.get("input_tokens"), needed.get("output_tokens")
        return {
            "trials": trials,
            "concurrency": self._concurrency,
            "seconds": needed.get("seconds"),
            "input_tokens": None if sent is None else round(sent),
            "output_tokens": None if written is None else round(written),
            "cost": needed.get("cost"),
            "currency": self._currency,
        }

    def _add(self, key: str, amounts: list[object]) -> None:
        if numbers := [amount for amount in amounts if isinstance(amount, (int, float))]:
            self._totals[key] += sum(numbers)
            self._known[key] += 1
