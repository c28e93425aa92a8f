"""What one rule of a gate found, and the words that all rules share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Protocol, TypeVar

from failrate.analysis.shapes.gate import RuleFigures, RuleJson
from failrate.stats.advice import Extension
from failrate.stats.gate import Look, Outcome
from failrate.text import clip, listing, percent, plural

T = TypeVar("T")

UNDECIDED = "constraint_undecided"
"""The kind of finding for a constraint of high severity that gave no verdict on some trial."""

STANDING_FAILURE = "it failed before more trials were added, and adding trials can't undo that"


@dataclass
class Finding:
    """The outcome of one rule. The gate's outcome is the worst of its rules'."""

    kind: str
    name: str
    outcome: Outcome
    reason: str
    figures: RuleFigures = field(default_factory=RuleFigures)
    cases: Sequence[str] = ()
    """The ids of the cases that need more repeats, where that isn't all of them."""
    extension: Extension | None = None
    """How many repeats would decide."""
    held_back: bool = False
    could_hide_failure: bool = False
    advice: str | None = None
    """What would decide, where more trials wouldn't."""

    @classmethod
    def unmeasured(cls, kind: str, name: str, reason: str) -> Finding:
        """A rule that lacks trials which it needs, and so can never count as green."""
        return cls(kind, name, "inconclusive", reason, held_back=True, could_hide_failure=True)

    def to_dict(self) -> RuleJson:
        return {
            "kind": self.kind,
            "name": self.name,
            "outcome": self.outcome,
            "reason": self.reason,
            **self.figures,
        }


class Rule(Protocol):
    def judge(self) -> Finding: ...

    def clears_early(self, least_p: float) -> bool:
        """Whether the rule holds so clearly that the rest of the run may be skipped."""


def distinct_looks(looks: Iterable[T]) -> list[T]:
    """Leave out the looks at which a rule had no trials, or no new ones."""
    return [look for look, _ in groupby(looks) if look]


def look_figures(look: Look, number: int) -> RuleFigures:
    return {"look": number, "fail_level": look.levels.fail, "pass_level": look.levels.clear}


def points(share: float) -> str:
    """A difference between two rates, in percentage points."""
    number = percent(min(1.0, abs(share)))[:-1]
    return f"{number} point{'' if number == '1' else 's'}"


def ruled_out(drop_upper: float, margin: float) -> str:
    """Why a run passes against its baseline."""
    drop = f"a drop of over {points(drop_upper)}" if drop_upper > 0 else "any real drop"
    return f"{drop} is ruled out (the margin is {points(margin)})"


def tally(failed: int, valid: int) -> str:
    return f"{failed:,} of {plural(valid, 'trial')} failed"


def rate_seen(rate: float | None, failed: int, valid: int) -> str:
    """The clause of a limit's reason that a run's own output leaves out, having just said it."""
    return f"is {percent(rate)} ({tally(failed, valid)}) and "


def names(ids: Sequence[str], most: int = 5) -> str:
    return listing([clip(name, 60) for name in ids], most)


def as_sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."
