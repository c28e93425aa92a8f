"""Which limits apply to a run: the suite's, and those of its cases and perturbations."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import Rule
from failrate.analysis.gate.limits import LimitRule, SequentialRule
from failrate.analysis.release.robustness import perturbation_specs
from failrate.records import OWN_LIMITS, Source
from failrate.stats.gate import ALPHA
from failrate.text import clip, parse_rate


def has_own_limits(source: Source) -> bool:
    """Whether any case or perturbation carries a limit, which gates the run without a flag."""
    holders = [*source.cases.values(), *perturbation_specs(source).values()]
    return any(item.get(key) is not None for item in holders for key in OWN_LIMITS)


def limit_rules(side: GateCounts, max_failure_rate: float | None, *, alone: bool) -> list[Rule]:
    """`alone` says that there is no baseline to judge as well.

    The limits of cases and perturbations share one false-alarm budget, or a suite with
    twenty of them would be red most days.
    """
    own = [*_case_rules(side), *_perturbation_rules(side)]
    sharing = sum(rule.limit > 0 or rule.plain is not None for rule in own)
    for rule in own:
        rule.alpha = ALPHA / max(1, sharing)
    if max_failure_rate is None:
        return list(own)
    ran_with = side.source.spec_block("gate").get("max_failure_rate", max_failure_rate)
    as_it_ran = side.may_stop_early and alone and parse_rate(ran_with) == max_failure_rate
    if as_it_ran and is_sequential(side.source, max_failure_rate):
        return [SequentialRule(max_failure_rate, side.sequence)]
    plain = [item for item in side.deciding() if item.perturbation is None]
    tables = [side.table(look) for look in range(side.looks)]
    return [LimitRule("limit", "the failure rate", plain, tables, max_failure_rate), *own]


def is_sequential(source: Source, limit: float) -> bool:
    """Whether stopping early means judging after every trial: one condition, and one limit."""
    if len(source.planned) != 1 or not 0 < limit < 1 or has_own_limits(source):
        return False
    return not source.is_advisory(source.planned[0].case_id)


def _case_rules(side: GateCounts) -> Iterator[LimitRule]:
    tables = [side.table(look) for look in range(side.looks)]
    for item in side.deciding():
        limit = side.source.cases.get(item.case_id, {}).get("max_failure_rate")
        if limit is not None and item.perturbation is None:
            subject = f"the failure rate of {clip(item.id, 60)}"
            yield LimitRule("case_limit", subject, [item], tables, parse_rate(limit))


def _perturbation_rules(side: GateCounts) -> Iterator[LimitRule]:
    """A trial in which the fault never fired says nothing about the perturbation."""
    deciding = side.deciding()
    plain_of = {item.case_id: item.id for item in deciding if item.perturbation is None}
    for name, perturbation in perturbation_specs(side.source).items():
        conditions = [item for item in deciding if item.perturbation == name]
        if not conditions:
            continue
        tables = [side.table(look, under=name) for look in range(side.looks)]
        if (limit := perturbation.get("max_failure_rate")) is not None:
            subject = f"the failure rate under {name}"
            yield LimitRule("perturbation_limit", subject, conditions, tables, parse_rate(limit))
        if (drop := perturbation.get("max_drop")) is not None:
            plain = {item.id: plain_of.get(item.case_id, "") for item in conditions}
            subject = f"the drop under {name}"
            yield LimitRule(
                "perturbation_drop", subject, conditions, tables, parse_rate(drop), plain=plain
            )
