"""The gate's decision and the comparison: the JSON of `failrate gate` and `failrate compare`."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypeAlias, TypedDict, TypeGuard

from failrate.analysis.shapes.common import Bounds, HasWarnings, ValidCounts
from failrate.analysis.shapes.means import MeanJson, Quantity
from failrate.analysis.shapes.release import ReleaseTable

if TYPE_CHECKING:
    from failrate.stats.gate import Outcome

Change: TypeAlias = Literal["regressed", "improved", "new", "missing", "no clear change"]


class ViolationJson(TypedDict):
    """A constraint of high severity that some trials of a condition violated."""

    condition_id: str
    case_id: str
    check: str
    reason: str | None  # This and the next are those of the first such trial.
    trial_id: int | None
    trials: int


class RuleFigures(TypedDict, total=False):
    """The numbers behind a rule's outcome. Which are present depends on its kind."""

    # A look is one judging of the run. Each extension of the run adds another.
    look: int
    fail_level: float  # The significance levels that this look was allowed.
    pass_level: float

    # Against a baseline.
    p_value: float  # Combines the next two.
    p_suite: float  # For a drop across the suite.
    p_case: float  # For a drop in one case.
    drop: float
    drop_upper: float  # The largest drop that isn't ruled out.
    margin: float
    baseline_success: float
    candidate_success: float
    paired_cases: int

    # Against a limit.
    limit: float
    estimate: float | None
    interval: Bounds | None
    valid: int
    failed: int
    sequential: bool  # Whether it was judged after every trial.

    # Against a limit on a mean. The decision's `means` has the figures.
    quantity: Quantity

    # About one case.
    case: str  # A condition's id.
    violation: ViolationJson


class RuleJson(RuleFigures):
    kind: str
    name: str
    outcome: "Outcome"
    reason: str


class StepFigures(TypedDict, total=False):
    """A `NextStep` has all of these, with None for those that don't apply."""

    more_repeats: int | None  # For the case that needs the most.
    repeats: int | None  # In all, with those that have been run.
    baseline_repeats: int | None
    baseline_command: str | None


class NextStep(StepFigures):
    """What would decide an inconclusive gate."""

    advice: str
    command: str | None


class GatedRun(ValidCounts):
    """The candidate or the baseline."""

    path: str
    read_as: NotRequired[list[str]]  # Which of a table's columns was taken for what.
    arguments: list[str]  # What another command needs to open the same source.
    experiment_id: str
    system: str | None
    cases: int
    attempted: int
    unmeasured: int  # Slots that hold no valid trial.


class GatedCounts(ValidCounts):
    unmeasured: int
    interval: Bounds | None  # On success.


class FirstFailure(TypedDict):
    trial_id: int | None
    reason: str | None


class GatedCase(TypedDict):
    id: str  # A condition's id.
    case_id: str
    advisory: bool
    change: Change | None
    p_value: float | None  # For this case's fall, taken by itself.
    baseline: GatedCounts | None
    candidate: GatedCounts | None
    first_failure: FirstFailure | None


class DecisionJson(HasWarnings):
    format: int
    outcome: "Outcome"
    sentence: str
    reasons: list[str]  # Of the rules whose outcome is the gate's.
    p_value: float | None  # This and the next three are None without a baseline.
    drop: float | None
    drop_upper: float | None
    margin: float | None
    max_failure_rate: float | None  # This and the next two are None without a limit.
    failure_rate: float | None
    failure_rate_interval: Bounds | None
    regressed_cases: list[str]
    improved_cases: list[str]
    new_cases: list[str]
    missing_cases: list[str]
    advisory_cases: list[str]
    measured: bool  # Whether enough slots hold a valid trial.
    could_hide_failure: bool  # Whether what wasn't measured could have failed the gate.
    stopped_early: bool
    next: NextStep | None  # Only if it is inconclusive.
    rules: list[RuleJson]  # The worst first.
    candidate: GatedRun
    baseline: GatedRun | None
    cases: list[GatedCase]
    means: list[MeanJson]  # Cost, tokens, duration and scores. Empty without a baseline.


class Difference(TypedDict):
    """One setting that differs between the two runs. Its values may be any JSON."""

    key: str
    baseline: object
    candidate: object


class ReleasePair(TypedDict):
    baseline: ReleaseTable
    candidate: ReleaseTable


class ComparisonJson(DecisionJson):
    differences: list[Difference]
    release: ReleasePair


def is_comparison(decision: DecisionJson) -> TypeGuard[ComparisonJson]:
    return "differences" in decision
