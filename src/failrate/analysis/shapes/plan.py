"""A plan: the JSON of `failrate plan`."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

Question: TypeAlias = Literal["detect", "prove", "precision", "votes", "threshold", "gate"]


class RunEstimate(TypedDict):
    """What a run of the whole suite would take, judging by a past run."""

    trials: int
    concurrency: int
    seconds: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    currency: str
    judge_calls: NotRequired[int]  # For `votes`, which prices only the judging of the run.


class PlanFigures(TypedDict, total=False):
    """The answer, and the options that it was worked out for. The question decides which."""

    trials: int
    repeats: int  # Of each case.
    confidence: float

    # detect
    fault_rate: float
    miss: float  # The chance of a miss that was allowed.
    miss_chance: float  # The chance that these trials leave.

    # prove
    max_failure_rate: float
    failures: int

    # precision
    half_width: float
    similar_cases: int | None  # The cases needed to know the rate as well for similar ones.

    # votes
    votes: int
    rate: float
    pass_probability: float
    flip: float
    votes_needed: int | None

    # threshold
    threshold: float
    false_rejection_rate: float
    success: float
    safe_threshold: float

    # gate
    drop: float
    cases: int | None
    power: float
    margin: float
    simulated_runs: int
    unchanged: dict[Literal["pass", "fail", "inconclusive"], float]  # If nothing has changed.


class PlanJson(PlanFigures):
    format: int
    question: Question
    sentence: str
    estimate: RunEstimate | None  # None without a past run.
