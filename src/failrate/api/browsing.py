"""Pick out the trials that someone wants to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from failrate.analysis.counts import count_trials, trial_number
from failrate.analysis.failures import FailureCollector
from failrate.errors import BadInput
from failrate.jsondata import objects
from failrate.records import Record, Source
from failrate.text import clip, plural, suggest

_MOST_SUGGESTED = 20_000


@dataclass(frozen=True)
class Selection:
    """A trial must meet each part that is set, and may meet it by any of its values."""

    outcomes: frozenset[str] = frozenset()
    """Among `passed`, `failed` and `invalid`."""
    cases: frozenset[str] = frozenset()
    """Case ids, or condition ids for one perturbation of a case."""
    trials: frozenset[str] = frozenset()
    checks: frozenset[str] = frozenset()
    """The names of checks that said no."""
    groups: frozenset[str] = frozenset()
    """The ids of a summary's `failure_groups`."""


@dataclass(frozen=True)
class Found:
    number: int
    record: Record
    source: Source


def find_trials(sources: Sequence[Source], selection: Selection) -> Iterator[Found]:
    """Stream the chosen trials. At the end, a name that matches nothing is refused."""
    cases = {
        name for source in sources for plan in source.planned for name in (plan.id, plan.case_id)
    }
    missing = set(selection.trials)
    total = 0
    checks: set[str] = set()
    groups: set[str] = set()
    for source in sources:
        failures = FailureCollector()
        if selection.groups:
            count_trials(source, [failures])
        for position, record in enumerate(source.read(), 1):
            total += 1
            number = trial_number(record, position)
            wanted = not selection.outcomes or _outcome(record) in selection.outcomes
            if selection.cases:
                names = {record.case_id, record.condition_id}
                cases |= names
                wanted = wanted and not selection.cases.isdisjoint(names)
            if selection.trials:
                names = {str(number), str(record.trial_id)}
                missing -= names
                wanted = wanted and not selection.trials.isdisjoint(names)
            if selection.checks:
                checks.update(str(check.get("name")) for check in objects(record.checks))
                said_no = (
                    str(c.get("name")) for c in objects(record.checks) if c.get("passed") is False
                )
                wanted = wanted and not selection.checks.isdisjoint(said_no)
            if selection.groups:
                names = failures.groups_of(record) if record.failed else set()
                groups |= names
                wanted = wanted and not selection.groups.isdisjoint(names)
            if wanted:
                yield Found(number, record, source)
    for noun, asked, known in (
        ("case", selection.cases, cases),
        ("check", selection.checks, checks),
        ("group of failures", selection.groups, groups),
    ):
        for name in sorted(asked - known):
            remedy = suggest(name, sorted(known)[:_MOST_SUGGESTED])
            raise BadInput(f"there is no {noun} `{clip(name)}`.", remedy, file=sources[0].path)
    for trial in sorted(missing):
        remedy = f"It holds {plural(total, 'trial')}. Leave out --trial to see their numbers."
        raise BadInput(f"there is no trial {clip(trial)}.", remedy, file=sources[0].path)


def can_be_explained(record: Record, source: Source) -> bool:
    """Whether it is a failed trial that `replay` and `explain` take with no further flag."""
    return bool(record.failed and record.execution.get("recording") and source.can_be_replayed)


def first_to_explain(source: Source) -> int | None:
    """The number of a run's first such trial. A run with no recordings isn't read."""
    records = source.read() if source.sees_its_model else ()
    return next((each.trial_id for each in records if can_be_explained(each, source)), None)


def _outcome(record: Record) -> str:
    return "invalid" if not record.valid else "failed" if record.failed else "passed"
