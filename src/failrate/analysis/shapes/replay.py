"""The types of what `replay` and `explain` give."""

from typing import Literal, TypedDict

from failrate.analysis.shapes.common import Bounds, HasWarnings
from failrate.jsondata import JsonObject


class DifferenceJson(TypedDict):
    """The first request that the recording lacks, beside the nearest that it has."""

    call: int  # Which of the caller's model calls it is, from 1.
    by: str  # `system`, `judge` or `user`.
    where: str  # The place in the request, such as messages[2].content.
    recorded: str | None  # None if the recording has nothing there.
    sent: str | None
    ignore: list[str]  # Patterns for `replay.ignore` with which the two would match.


class Verdict(TypedDict):
    failure: bool | None
    reason: str | None


class AboutATrial(HasWarnings):
    format: int
    sentence: str
    run: str
    trial: int
    case: str  # The condition's id.
    recorded: Verdict  # What the run says of that trial.
    difference: DifferenceJson | None


class ReplayJson(AboutATrial, Verdict):
    """`failure` is None if the replay stopped at a difference, or couldn't be measured."""

    reproduced: bool  # It ended as the recorded trial did, and the same checks failed.
    replayed: int
    live: int
    unused: int  # Recorded calls that it didn't make.
    diverged_at: int | None
    stopped: bool  # It ended at that difference.
    folder: str | None  # The trial's folder, if it was kept.
    record: JsonObject  # The new trial's record, which is stored nowhere.


class Count(TypedDict):
    failed: int
    trials: int


class HeldRate(Count):
    held: int  # How many of the trial's replies were replayed.
    interval: Bounds


class Action(TypedDict):
    did: str  # The tool calls in a reply, or else its text.
    count: int


class Amount(TypedDict):
    trials: int
    calls: int  # Live model calls.
    tokens: int | None
    cost: float | None
    seconds: float


class Forecast(TypedDict):
    likely: Amount
    most: Amount


Finding = Literal["step", "no_step", "always_fails", "not_held", "not_reproduced", "limit"]


class ExplanationJson(AboutATrial):
    """`before` and `after` count the fresh trials on each side of `tested`."""

    experiment_id: str
    outcome: Finding
    step: int | None  # The deciding model call, from 1.
    tested: int | None  # The likeliest step, whether or not the test confirmed it.
    steps: int  # The model calls that the system made.
    before: Count
    after: Count
    p_value: float | None
    trials: int  # All that were run.
    invalid: int
    rates: list[HeldRate]  # Over all trials, those of the search too.
    actions: list[str]  # What the model did at each step of the recorded trial.
    passing: list[Action]  # What it did at `step` in the continuations that passed.
    forecast: Forecast
    spent: Amount
    currency: str
