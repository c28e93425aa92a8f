"""Cost, tokens, duration and scores: their means in one run, and their change between two."""

from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from failrate.stats.gate import Outcome

Quantity: TypeAlias = Literal["cost", "tokens", "duration", "score"]


class CheckScore(TypedDict):
    """The scores that one check gave to the valid, unperturbed trials."""

    mean: float  # Each case counts equally.
    trials: int
    cases: int


class MeanJson(TypedDict):
    """One quantity, over the cases that have it in both runs. Each case counts equally."""

    quantity: Quantity
    check: str | None  # The check that gave a score.
    unit: str | None  # The currency, `tokens` or `s`. None for a score.
    baseline: float | None  # The mean for one trial. None if that run lacks it.
    candidate: float | None
    # A score's is a difference. The others' is relative: 0.2 is 20% more. None from a mean of 0.
    change: float | None
    interval: list[float | None] | None  # On `change`. An end is None if it is unbounded.
    confidence: float  # Two-sided. Under a limit, it is the level at which that was judged.
    paired_cases: int
    gap: str | None  # What wasn't measured, in words.
    limit: float | None  # This and the next are None unless it is gated.
    outcome: "Outcome | None"
