"""Which limits apply to a run: the suite's, and those of its cases and perturbations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from failrate.analysis.counts import Counts
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import Rule
from failrate.analysis.gate.limits import LimitRule, SequentialRule
from failrate.analysis.release.robustness import perturbation_specs
from failrate.records import OWN_LIMITS, Source
from failrate.text import clip, parse_rate


def has_own_limits(source: Source) -> bool:
    """Whether any case or perturbation carries a limit, which gates the run without a flag."""
    holders = [*source.cases.values(), *perturbation_specs(source).values()]
    return any(item.get(key) is not None for item in holders for key in OWN_LIMITS)


def limit_rules(
    candidate: GateCounts, max_failure_rate: float | None, *, alone: bool
) -> list[Rule]:
    """The rules for every limit that applies.

    `alone` says that there is no baseline to judge as well.

    The limits of cases and perturbations share one false-alarm budget, or a suite with
    twenty of them would be red most days.
    """
    own = [*_case_rules(candidate), *_perturbation_rules(candidate)]
    sharing = sum(rule.limit > 0 or rule.plain is not None for rule in own)
    for rule in own:
        rule.alpha = candidate.alpha / max(1, sharing)
    if max_failure_rate is None:
        return list(own)
    ran_with = candidate.source.spec_block("gate").get("max_failure_rate", max_failure_rate)
    as_it_ran = candidate.may_stop_early and alone and parse_rate(ran_with) == max_failure_rate
    if as_it_ran and is_sequential(candidate.source, max_failure_rate):
        return [SequentialRule(max_failure_rate, candidate.sequence)]
    plain = [item for item in candidate.deciding() if item.perturbation is None]
    tables = [candidate.table(look) for look in range(candidate.looks)]
    suite = LimitRule("limit", "the failure rate", plain, tables, max_failure_rate)
    suite.alpha = candidate.alpha
    return [suite, *own]


def is_sequential(source: Source, limit: float) -> bool:
    """Whether stopping early means judging after every trial: one condition, and one limit."""
    if len(source.planned) != 1 or not 0 < limit < 1 or has_own_limits(source):
        return False
    return not source.is_advisory(source.planned[0].case_id)


def _case_rules(candidate: GateCounts) -> Iterator[LimitRule]:
    tables = [candidate.table(look) for look in range(candidate.looks)]
    for item in candidate.deciding():
        limit = candidate.source.cases.get(item.case_id, {}).get("max_failure_rate")
        if limit is not None and item.perturbation is None:
            subject = f"the failure rate of {clip(item.id, 60)}"
            yield LimitRule("case_limit", subject, [item], tables, parse_rate(limit))


def _perturbation_rules(candidate: GateCounts) -> Iterator[LimitRule]:
    """The perturbations' limits, judged only on the trials in which they applied."""
    deciding = candidate.deciding()
    plain_of = {item.case_id: item.id for item in deciding if item.perturbation is None}
    under: defaultdict[str | None, list[Counts]] = defaultdict(list)
    for item in deciding:
        under[item.perturbation].append(item)
    for name, perturbation in perturbation_specs(candidate.source).items():
        conditions = under[name]
        if not conditions or all(perturbation.get(key) is None for key in OWN_LIMITS):
            continue
        plain = {item.id: plain_of.get(item.case_id, "") for item in conditions}
        only = [*plain, *plain.values()]
        tables = [candidate.table(look, under=name, only=only) for look in range(candidate.looks)]
        if (limit := perturbation.get("max_failure_rate")) is not None:
            subject = f"the failure rate under {name}"
            yield LimitRule("perturbation_limit", subject, conditions, tables, parse_rate(limit))
        if (drop := perturbation.get("max_drop")) is not None:
            subject = f"the drop under {name}"
            yield LimitRule(
                "perturbation_drop", subject, conditions, tables, parse_rate(drop), plain=plain
            )
