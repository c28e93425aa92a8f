"""How a launch of a run ended: the result of `Launch.run`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import SummaryJson, with_gate
from failrate.errors import RunAborted
from failrate.records import Source


class Status(Enum):
    """The ways in which a launch can end. Where several apply, the first listed is given."""

    ABORTED = auto()
    """Something that every trial needs broke, such as the API key or the disk."""
    INTERRUPTED = auto()
    LIMIT_REACHED = auto()
    """A limit on cost, tokens or time stopped it."""
    TOO_MANY_INVALID = auto()
    """The share of slots with no valid trial is over `trial.max_invalid`."""
    STOPPED_EARLY = auto()
    """The gate's outcome was settled before the last trial."""
    FINISHED = auto()


@dataclass(frozen=True)
class SlotCounts:
    """What the run's slots hold, counting every launch so far."""

    valid: int
    invalid: int
    """Slots that were tried, and hold no valid trial."""
    unmeasured: int
    """Those of the invalid whose result is stored, and which `remeasure` can still judge."""
    remaining: int
    """Slots that a resume would run."""


@dataclass(frozen=True)
class Ending:
    """The result of a launch: how it ended, the stored run, and any gate's decision."""

    status: Status
    reason: str | None
    """Which limit was reached, what settled the gate, or what broke."""
    error: RunAborted | None
    """Set if and only if the run was aborted."""
    slots: SlotCounts
    source: Source
    """The run as it is now stored."""
    decision: DecisionJson | None
    """The gate's decision. None with no gate, and for one shard of several."""

    @property
    def measured(self) -> bool:
        """Whether the figures, and any decision, stand as the run's result.

        A gate that failed on valid trials stands, even if a limit or invalid trials left gaps.
        """
        if self.status in (Status.LIMIT_REACHED, Status.TOO_MANY_INVALID):
            return self.decision is not None and self.decision["outcome"] == "fail"
        return self.status in (Status.FINISHED, Status.STOPPED_EARLY)

    @property
    def saw_a_violation(self) -> bool:
        """Whether the gate failed on a constraint, which no further trial could undo."""
        rules = self.decision["rules"] if self.decision else []
        return any(rule["kind"] == "constraint" for rule in rules)

    @cached_property
    def summary(self) -> SummaryJson:
        from failrate.analysis.summary import summarise

        return summarise(self.source)

    def to_dict(self) -> SummaryJson:
        """The content of summary.json: the summary, with any decision under `gate`."""
        return with_gate(self.summary, self.decision)
