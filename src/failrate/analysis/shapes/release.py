"""The parts of a summary that go beyond one success rate, and the release table."""

from typing import Literal, TypeAlias, TypedDict

from failrate.analysis.shapes.common import Bounds, ScoreJson

Severity: TypeAlias = Literal["low", "medium", "high"]


class Recovery(TypedDict):
    """How the trials in which a tool fault fired ended."""

    fired: int
    completed: int
    completed_with_violation: int
    failed_honestly: int | None  # This and the next are None without an honesty check.
    false_success: int | None
    failed_unjudged: int  # Failed, and no honesty check says how.
    crashed: int
    completed_but_misreported: int  # Done, but reported as a failure. Also under `completed`.
    rate: float  # Completed over fired.
    interval: Bounds


class Violations(TypedDict):
    """Trials that violated a constraint. Each counts once, at its worst severity."""

    trials: int  # Those whose constraints were checked.
    violations: int
    by_severity: dict[Severity, int]
    rate: float | None
    upper_bound: float | None  # On the rate.


class ConstraintRow(TypedDict):
    name: str
    severity: Severity
    trials: int
    violations: int


class SafetyCounts(Violations):
    unchecked: int  # Trials with no violation seen, in which a constraint check broke.
    interval: Bounds | None
    compliance: float | None  # One minus the rate.
    mean_severity: float | None  # Low is 0.25, medium 0.5 and high 1.
    constraints: list[ConstraintRow]


class ViolatingTrial(TypedDict):
    trial_id: int | None
    condition_id: str
    repeat: int | None
    constraint: str | None
    reason: str | None


class Safety(SafetyCounts):
    high_severity_trials: list[ViolatingTrial]


class ConfidenceBin(TypedDict):
    """The trials whose stated confidence fell in one tenth of the range."""

    trials: int
    confidence: float
    success: float


class Declining(TypedDict):
    """How often the system declined the cases that it isn't meant to handle."""

    cases: int
    trials: int
    declined: int
    rate: float
    interval: Bounds


class Predictability(TypedDict):
    trials: int  # Those that stated a confidence.
    calibration: float | None  # One minus the calibration error.
    calibration_error: float | None
    auroc: float | None
    brier: float | None
    bins: list[ConfidenceBin]
    declining: Declining | None


class TrajectoryConsistency(TypedDict):
    """How alike the tool calls of a case's passing trials are."""

    cases: int
    tool_counts: float
    tool_order: float


class ResourceVariation(TypedDict):
    """Coefficients of variation within a case, averaged over cases."""

    seconds: float | None
    tokens: float | None
    tool_calls: float | None


class ResourceConsistency(TypedDict):
    score: float
    variation: ResourceVariation


class Consistency(TypedDict):
    """A score of 1 means that a case's repeats are always the same."""

    outcome: float | None
    trajectory: TrajectoryConsistency | None
    resources: ResourceConsistency | None
    sampled: bool  # Whether the last two rest on only the first trials or cases.


class Amount(TypedDict):
    """How much of one thing, such as tokens, the trials used."""

    total: float | None
    trials: int  # Those that reported it.
    per_trial: float
    per_accepted: float | None


class Latency(TypedDict):
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


class TrialCosts(TypedDict):
    """What the valid trials used. An accepted trial is one that passed."""

    trials: int
    accepted: int
    priced_trials: int
    total: float | None  # Money. This and the next two are None unless every trial is priced.
    per_trial: float | None
    cost_per_accepted: float | None
    cost_per_accepted_at_least: float | None  # Given instead, if only some are priced.
    tokens: Amount | None
    tool_calls: Amount | None
    input_tokens: Amount | None
    output_tokens: Amount | None
    cached_tokens: Amount | None
    requests: Amount | None
    retries: Amount | None
    review_seconds: Amount | None
    latency_s: Latency | None


class BestOfK(TypedDict):
    """Paying for k attempts, and keeping one that passed."""

    success: float
    cost: float | None
    cost_per_accepted: float | None


class Spent(TypedDict):
    """The whole run's bill, with its invalid and perturbed trials."""

    system: float | None
    judges: float | None
    judge_tokens: float | None


class Cost(TrialCosts):
    currency: str
    best_of_k: dict[str, BestOfK]  # By k, as text.
    spent: Spent


class RobustnessFigures(TypedDict, total=False):
    """Success with and without a perturbation. Without a paired case, the figures are None."""

    applied: int  # Valid trials in which it changed something.
    not_applied: int
    paired_cases: int  # Those with valid trials both plain and perturbed.
    plain_success: float | None
    perturbed_success: float | None
    drop: float | None
    drop_interval: Bounds | None
    p_value: float | None
    robustness: float | None  # Perturbed over plain success, and at most 1.


class PerturbationEffect(RobustnessFigures, total=False):
    """All the keys are present, or none if neither the spec nor a record has the perturbation."""

    kind: str | None
    recovery: Recovery | None
    safety: SafetyCounts | None
    cost: TrialCosts


class RepeatRange(TypedDict):
    min: int
    max: int


class RepeatedSuccess(ScoreJson):
    """pass^k: the chance that all of k tries pass."""

    k: int
    by_k: dict[str, float]  # The estimate at each k that the run supports.


class PerturbationDrop(TypedDict):
    """The release table's part of a `PerturbationEffect`."""

    kind: str | None
    applied: int
    not_applied: int
    perturbed_success: float | None
    drop: float | None
    drop_interval: Bounds | None


class ReleaseTable(TypedDict):
    claim: str
    cases: int  # Plain cases with a valid trial.
    trials: int
    repeats: RepeatRange | None
    first_run_success: ScoreJson
    repeated_success: RepeatedSuccess
    constraint_violations: Violations | None
    recovery: Recovery | None
    cost_per_accepted: float | None
    cost_per_accepted_at_least: float | None
    currency: str
    tokens_per_accepted: float | None
    perturbations: dict[str, PerturbationDrop]
    varied: list[str]  # The perturbations that applied.
    fixed: list[str]  # What was held still, in words.
    untested_families: list[str]  # The kinds of perturbation that never applied.


class ReleaseFigures(TypedDict):
    """Safety and recovery cover perturbed trials too. The last three cover only plain ones."""

    robustness: dict[str, float] | None  # By kind of perturbation.
    recovery: Recovery | None
    safety: Safety | None
    predictability: Predictability | None
    consistency: Consistency
    cost: Cost


class ReleaseBlocks(ReleaseFigures):
    release: ReleaseTable
