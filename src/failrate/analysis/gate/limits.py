"""The rules that hold a failure rate, or a perturbation's drop, to a limit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from failrate.analysis.counts import Counts
from failrate.analysis.gate.counts import Table
from failrate.analysis.gate.finding import (
    STANDING_FAILURE,
    Finding,
    distinct_looks,
    look_figures,
    points,
    rate_seen,
    tally,
)
from failrate.analysis.shapes.gate import RuleFigures
from failrate.stats.advice import Extension, to_decide_limit
from failrate.stats.estimates import Drop, Estimate, FailureRate
from failrate.stats.gate import ALPHA, WHOLE, LimitLook, Outcome, Shares, against_limit
from failrate.stats.planning import detectable_rate
from failrate.stats.scores import Count
from failrate.stats.sequential import (
    clears_limit_early,
    good_rate,
    sequential_cap,
    sequential_test,
)
from failrate.text import percent, plural

# For each condition: its counts, after those of the plain condition that it is compared with.
_Rows = tuple[tuple[Count, ...], ...]


@dataclass
class LimitRule:
    """The mean failure rate of some conditions is at most `limit`.

    With `plain`, which gives each condition's unperturbed twin, it is their drop from those.
    """

    kind: str
    subject: str
    """What is held to the limit, in words: "the failure rate of case x"."""
    conditions: Sequence[Counts]
    tables: Sequence[Table]
    """The counts at each look of the run."""
    limit: float
    alpha: float = ALPHA
    plain: Mapping[str, str] | None = None
    shares: Shares = WHOLE

    def judge(self) -> Finding:
        name = f"{self.subject} is at most {self._amount(self.limit)}"
        rows = self._rows(self.tables[-1])
        if not rows:
            return Finding.unmeasured(self.kind, name, f"no valid trial measures {self.subject}")
        looks = tuple(distinct_looks(map(self._rows, self.tables)))
        now, look, extension = _judged(
            looks, self._worst_case(), self.limit, self.alpha, self.shares
        )
        figures: RuleFigures = {
            "limit": self.limit,
            "estimate": now.value,
            "interval": list(look.interval),
            "valid": sum(row[-1][1] for row in rows),
            "failed": sum(row[-1][1] - row[-1][0] for row in rows),
            **look_figures(look, len(looks)),
        }
        if self.kind == "case_limit":
            figures["case"] = self.conditions[0].id
        reason = self._reason(look, now, figures["failed"], figures["valid"])
        cases = [item.case_id for item in self.conditions] if self.kind == "case_limit" else []
        flags = look.held_back, look.could_hide_failure
        return Finding(self.kind, name, look.outcome, reason, figures, cases, extension, *flags)

    def clears_early(self, least_p: float) -> bool:
        # A drop depends on which trials reached a fault, which a running count doesn't keep.
        return self.plain is None and all(
            rows and clears_limit_early(_estimate(rows), self.limit)
            for rows in (self._rows(self.tables[-1]), self._worst_case())
        )

    def _rows(self, table: Table) -> _Rows:
        if self.plain is None:
            return tuple((table[item.id],) for item in self.conditions if item.id in table)
        return tuple(
            (table[self.plain[item.id]], table[item.id])
            for item in self.conditions
            if item.id in table and self.plain[item.id] in table
        )

    def _worst_case(self) -> _Rows:
        table = self.tables[-1]
        filled = {key: table[key] for key in (self.plain or {}).values() if key in table}
        for item in self.conditions:
            passed, valid = table.get(item.id, (0, 0))
            if valid + item.unfilled:
                filled[item.id] = passed, valid + item.unfilled
        return self._rows(filled)

    def _amount(self, share: float) -> str:
        if self.plain is None:
            return percent(share)
        return "-" * (share < 0) + points(share)

    def _reason(self, look: LimitLook, now: Estimate, failed: int, valid: int) -> str:
        limit, (lower, upper) = self._amount(self.limit), map(self._amount, look.interval)
        seen = f"{self.subject} {rate_seen(now.value, failed, valid)}"
        if self.plain is not None:
            seen = f"{self.subject} is {self._amount(now.value)} ({tally(failed, valid)}) and "
        if look.failed_look:
            return f"{self.subject} is over the limit of {limit}: {STANDING_FAILURE}"
        if look.held_back:
            lost = plural(sum(item.unfilled for item in self.conditions), "unmeasured trial")
            return f"{seen}wouldn't meet the limit of {limit} if the {lost} had failed"
        if self.limit == 0 and self.plain is None:
            if look.outcome == "fail":
                return f"{seen}is over the limit, which allows no failure"
            missed = percent(detectable_rate(now.size))
            return f"{seen}meets the limit of 0, though a rate of up to {missed} could go unseen"
        if look.outcome == "fail":
            return f"{seen}is very likely at least {lower}, which is over the limit of {limit}"
        if look.outcome == "pass":
            return f"{seen}is very likely at most {upper}, which is within the limit of {limit}"
        return f"{seen}could be from {lower} to {upper}, either side of the limit of {limit}"


@lru_cache(maxsize=1024)  # Thousands of cases with limits of their own share a few counts.
def _judged(
    looks: tuple[_Rows, ...], worst_case: _Rows, limit: float, alpha: float, shares: Shares
) -> tuple[Estimate, LimitLook, Extension | None]:
    *earlier, now = map(_estimate, looks)
    look = against_limit(
        now, limit, worst_case=_estimate(worst_case), earlier=earlier, alpha=alpha, shares=shares
    )
    if look.next_levels is None or look.held_back:
        return now, look, None
    return now, look, to_decide_limit(now, limit, look.next_levels)


def _estimate(rows: _Rows) -> Estimate:
    rates = [FailureRate.of(column) for column in zip(*rows, strict=True)]
    return rates[0] if len(rates) == 1 else Drop(*rates)


class SequentialRule:
    """One condition against a limit, judged after every trial.

    Trials are read in the order of their repeats, not the order in which they ended, or quick
    failures would be counted before the slow passes that began with them.
    """

    def __init__(self, limit: float, sequence: Mapping[int, bool | None] | None = None) -> None:
        self.limit = limit
        self._sequence = dict(sequence or {})
        self._start()
        self._advance()

    def add(self, repeat: int, failed: bool | None) -> None:
        self._sequence[repeat] = failed
        if repeat < self._read:  # An invalid slot was filled after all.
            self._start()
        self._advance()

    def judge(self) -> Finding:
        limit, good = percent(self.limit), percent(good_rate(self.limit))
        name, seen = f"the failure rate is at most {limit}", tally(self._failed, self._valid)
        reason = {
            "pass": f"{seen}, which shows a failure rate within the limit of {limit}",
            "fail": f"{seen}, which shows a failure rate over {good}. With --early-stop, it must "
            f"be about that low to pass a limit of {limit}",
            "inconclusive": f"{seen}, which is too few trials to show that the failure rate is "
            f"within the limit of {limit}, or that it is over {good}",
        }[self.outcome]
        figures: RuleFigures = {
            "limit": self.limit,
            "estimate": self._failed / self._valid if self._valid else None,
            "interval": None,
            "valid": self._valid,
            "failed": self._failed,
            "sequential": True,
        }
        finding = Finding("limit", name, self.outcome, reason, figures)
        if self.outcome == "inconclusive":
            worst = self._read - self._valid + self._failed
            finding.could_hide_failure = sequential_test(worst, self._read, self.limit) == "fail"
            finding.extension = Extension(sequential_cap(worst, self._read, self.limit))
        return finding

    def clears_early(self, least_p: float) -> bool:
        return self.outcome == "pass"

    def _start(self) -> None:
        self.outcome: Outcome = "inconclusive"
        self._read = self._valid = self._failed = 0

    def _advance(self) -> None:
        while self.outcome == "inconclusive" and self._read in self._sequence:
            failed = self._sequence[self._read]
            self._read += 1
            if failed is None:
                continue
            self._valid += 1
            self._failed += failed
            unmeasured = self._read - self._valid
            if sequential_test(self._failed, self._valid, self.limit) == "fail":
                self.outcome = "fail"
            elif sequential_test(self._failed + unmeasured, self._read, self.limit) == "pass":
                self.outcome = "pass"
