"""The judge study and the calibration: the JSON of `failrate remeasure` and `calibrate`."""

from typing import Literal, TypeAlias, TypedDict

from failrate.analysis.shapes.common import Bounds, HasWarnings, ValidCounts

VerdictChange: TypeAlias = Literal["now_failing", "now_passing", "rescued", "now_invalid"]
"""A rescued trial was invalid, and now has a verdict."""

Hint: TypeAlias = Literal["ambiguous_rubric", "rare_flip", "too_few_repeats"]


class StudiedTrials(TypedDict):
    measured: int
    unmeasurable: int  # They have no evidence to judge.
    crashed: int  # The system broke, so they fail under any checks.


class Judgings(TypedDict):
    """A judging is one pass of the checks over one trial."""

    made: int
    broken: int  # Made, but gave no verdict.
    missing: int


class StudiedRate(ValidCounts):
    invalid: int
    failure_rate: float | None


class VerdictJson(TypedDict):
    failure: bool | None  # None for an invalid trial.
    reason: str | None


class ChangedTrial(TypedDict):
    trial_id: int | None
    condition_id: str
    case_id: str
    repeat: int | None
    change: VerdictChange
    before: VerdictJson
    after: VerdictJson


class ScoreSpread(TypedDict):
    """The success rates that repeated judgings of the same outputs gave."""

    mean: float
    sd: float | None  # None with one repeat.
    min: float
    max: float
    by_repeat: list[float]


class SplitExample(TypedDict):
    """One output that got both verdicts, and what the check said each time."""

    trial_id: int | None
    check: str | None
    passing_reason: str | None
    failing_reason: str | None


class UnstableCase(SplitExample):
    id: str  # A condition's id.
    case_id: str
    passed: int  # This and the next count judgings.
    failed: int
    judgings: int
    dissent: float  # The share of judgings that went against their output's majority.
    hint: Hint
    trials: list[int | None]
    passes_with_votes: dict[str, float]  # The chance to pass, by the number of votes.


class VotesRow(TypedDict):
    """What one judging of these outputs would give and spend, by a majority of `votes`."""

    votes: int
    score: float
    sd: float
    expected_flips: float  # Outputs that would get their less likely verdict.
    false_rejection_rate: float | None  # None without a threshold.
    calls: int | None
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None


class ThresholdJson(TypedDict):
    value: float
    false_rejection_rate: float  # How often these same outputs would score below it.
    above_mean: bool
    highest_safe: float  # The highest threshold that rejects them at most 5% of the time.


class VariancePart(TypedDict):
    sources: list[str]
    variance: float  # Of the suite's score.
    sd: float
    share: float | None
    per_verdict: float  # The variance of one verdict.
    remedy: str


class VarianceJson(TypedDict):
    """Where the score's variance comes from. A source that can't be isolated is None."""

    judge: VariancePart | None
    system: VariancePart | None
    cases: VariancePart | None
    unseparated: VariancePart | None  # Those sources together.
    total: float


class StudyJson(HasWarnings):
    """What a new measurement of a run changed, and how steady its checks are."""

    format: int
    experiment_id: str
    run: str
    measurement: str
    path: str  # The measurement's folder.
    spec: str | None  # None if the checks are those that the run stored.
    seed: int
    repeats: int  # Judgings of each trial.
    complete: bool
    sentence: str
    trials: StudiedTrials
    judgings: Judgings
    before: StudiedRate
    after: StudiedRate
    changes: dict[VerdictChange, int]
    changed: list[ChangedTrial]
    usage: dict[str, float]  # Totals of whatever the checks reported, such as `cost`.
    currency: str | None
    score: ScoreSpread | None
    unstable_cases: list[UnstableCase] | None  # This and the next two need several repeats.
    votes: list[VotesRow] | None
    threshold: ThresholdJson | None
    variance: VarianceJson | None


class FigureJson(TypedDict):
    estimate: float
    interval: Bounds


class CalibratedTrials(ValidCounts):
    crashed: int


class ConfusionJson(TypedDict):
    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int


class Disagreement(TypedDict):
    trial_id: int
    case_id: str
    label: Literal["pass", "fail"]
    verdict: Literal["pass", "fail"]
    reason: str | None  # The checks'.
    note: str | None  # The labeller's.
    output: str | None


class CalibrationJson(HasWarnings):
    """How well a run's verdicts agree with labels."""

    format: int
    experiment_id: str
    run: str
    measurement: str | None
    sentence: str
    trials: CalibratedTrials
    labelled: int
    positive: Literal["failure"]  # What counts as a positive in the figures below.
    confusion: ConfusionJson
    sensitivity: FigureJson | None
    specificity: FigureJson | None
    agreement: FigureJson | None
    kappa: FigureJson | None
    observed_failure_rate: FigureJson | None
    corrected_failure_rate: FigureJson | None
    refused: str | None  # Why there is no corrected rate.
    disagreements: list[Disagreement]
