"""The summary: summary.json, and the JSON of `failrate report` and `failrate run`."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypeAlias, TypedDict, final

from failrate.analysis.shapes.common import (
    Bounds,
    HasWarnings,
    MeasuredScore,
    ScoreJson,
    ValidCounts,
)
from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.means import CheckScore
from failrate.analysis.shapes.release import PerturbationEffect, ReleaseBlocks
from failrate.analysis.shapes.variants import RankedVariant

if TYPE_CHECKING:
    from failrate.stats.gate import Outcome

CaseState: TypeAlias = Literal["passing", "flaky", "failing", "unmeasured"]


class TrialCounts(ValidCounts):
    planned: int | None  # None if the source doesn't say what it set out to run.
    attempted: int
    invalid: int


class Rates(TypedDict):
    trials: TrialCounts
    invalid_by_stage: dict[str, int]
    failure_rate: float | None  # Failed over valid trials, so each trial counts equally.
    success: ScoreJson  # Here each case counts equally.


class SliceRow(Rates):
    value: str | None  # None for the cases that have no value for the key.
    cases: int


class WeightedScore(ScoreJson):
    """Success in the mix that the cases' weights describe."""

    failure_rate: float | None
    effective_cases: float | None  # How many equally weighted cases would tell as much.
    unmeasured_share: float | None  # The share of the weight on cases with no valid trial.


class RepeatScores(TypedDict):
    """Both are keyed by k, as text. A k that some case has too few trials for gives None."""

    pass_hat_k: dict[str, MeasuredScore | None]  # The chance that all of k tries pass.
    pass_at_k: dict[str, MeasuredScore | None]  # The chance that any of them does.


class CaseRow(ValidCounts):
    id: str
    invalid: int
    failure_rate: float | None
    interval: Bounds | None  # On success, not on the failure rate.
    state: CaseState
    advisory: NotRequired[bool]  # Present only if true.


class CaseRows(TypedDict):
    case_states: dict[CaseState, int]
    cases: list[CaseRow]


class ReasonCount(TypedDict):
    reason: str | None
    count: int
    trials: list[int]  # The numbers of the first few.


class GroupCounts(TypedDict):
    count: int
    cases: int
    trials: list[int]  # The numbers of the first few.
    reasons: list[ReasonCount]  # The commonest first.


@final
class FailureGroup(GroupCounts):
    """Trials that failed one check, or that ended in one kind of error."""

    check: str | None
    error: str | None


@final
class BehaviourGroup(GroupCounts):
    """Those trials of a `FailureGroup` in which the agent did the same thing."""

    id: str  # For `show --group`.
    check: str | None
    error: str | None
    tools: list[str]  # The tools that it called, in order.
    arguments: list[str]  # Those that were wrong, each as `tool.name`.


@final
class InvalidGroup(GroupCounts):
    """Trials that became invalid at one stage."""

    stage: str


CauseGroup: TypeAlias = BehaviourGroup | InvalidGroup


class Causes(TypedDict):
    failures: list[FailureGroup]
    failure_groups: list[BehaviourGroup]
    invalid_reasons: list[InvalidGroup]


class ConditionFigures(Rates, RepeatScores, CaseRows, Causes):
    """The figures of the plain conditions, or of those under one perturbation."""

    unmeasured_slots: int  # Planned slots that hold no valid trial.
    weighted: WeightedScore | None  # None unless some case has a weight.


class PerturbationFigures(ConditionFigures, PerturbationEffect):
    """An entry of a summary's `perturbations`."""


class Population(TypedDict):
    """The spec's `population` block. Its other keys are passed on as they are."""

    kind: str | None


class SimulatedUser(TypedDict):
    """How a simulated user's conversations ended, with or without a perturbation."""

    conversations: int  # Including those that a crash or an error cut short.
    ended_by_user: ValidCounts
    ended_early: ValidCounts  # Those of `ended_by_user` that it ended after one reply.
    hit_max_turns: ValidCounts
    errors: int  # Trials that it made invalid.
    usage: dict[str, float]  # Its own, which is in no figure of the system's.


class HasSimulatedUser(TypedDict):
    simulated_user: NotRequired[SimulatedUser]


class ReuseJson(TypedDict):
    """Model calls: those answered from the baseline's recordings, and those sent to the model."""

    replayed: int
    live: int


class HasReuse(TypedDict):
    reuse: NotRequired[ReuseJson]  # Only for a run with `--reuse`.


class _SummaryKeys(ConditionFigures, HasSimulatedUser, HasReuse, ReleaseBlocks, HasWarnings):
    format: int
    experiment_id: str
    claim: str  # The result in one sentence.
    system: str | None
    population: Population
    read_as: NotRequired[list[str]]  # Which of a table's columns was taken for what.
    trial_unit: str | None
    failure_definition: str | None
    stopped_early: bool
    incomplete: str | None  # Why the run is incomplete, if it is.
    scores: dict[str, CheckScore]  # By the name of the check.
    slices: dict[str, list[SliceRow]]  # By tag or metadata key.
    perturbations: dict[str, PerturbationFigures]


@final  # Which lets mypy tell it from `SystemsJson` by a key, but allows no subclass.
class SummaryJson(_SummaryKeys):
    """One system. The figures at the top level cover only its unperturbed trials."""


class GatedSummaryJson(_SummaryKeys):
    """The summary that `run` stores and prints if a gate was set."""

    gate: DecisionJson


@final
class SystemsJson(TypedDict):
    """Several systems, by name. They are never pooled."""

    format: int
    systems: dict[str, SummaryJson]
    ranking: NotRequired[list[RankedVariant]]  # Present if they are the variants of one run.
    gates: NotRequired[dict[str, DecisionJson]]  # From `run` and `gate`, for variants.
    outcome: NotRequired["Outcome"]  # The worst of those, if there are any.
    sentence: NotRequired[str]


ReportJson: TypeAlias = SummaryJson | SystemsJson
"""What `failrate report` gives. Test `"systems" in report` to tell the two apart."""


def is_advisory(case: CaseRow) -> bool:
    """The row's `advisory`. Readers call this, since mypy lets a misspelt `.get()` through."""
    return case.get("advisory", False)


def with_gate(summary: SummaryJson, decision: DecisionJson | None) -> SummaryJson:
    """The summary as `run` stores and prints it, with any decision under `gate`."""
    if decision is None:
        return summary
    gated: GatedSummaryJson = {**summary, "gate": decision}
    return gated


def blocks_of(summary: SummaryJson) -> dict[str | None, ConditionFigures]:
    """The figures of the plain conditions, under None, and those of each perturbation."""
    return dict([(None, summary), *summary["perturbations"].items()])
