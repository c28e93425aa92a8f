"""The parts that several kinds of result share."""

from typing import TypeAlias, TypedDict

from failrate.manifest import StoredNotice

Bounds: TypeAlias = list[float]
"""A 95% confidence interval: its lower end, then its upper end."""


class HasWarnings(TypedDict):
    warnings: list[StoredNotice]


class ValidCounts(TypedDict):
    valid: int
    failed: int  # Among the valid trials.


class ScoreJson(TypedDict):
    """A success rate that is the mean over cases. All three are None without a valid trial."""

    estimate: float | None
    these_cases: Bounds | None  # For many more repeats of the same cases.
    similar_cases: Bounds | None  # For other cases like them. One case gives None.


class MeasuredScore(TypedDict):
    """A `ScoreJson` that is known to rest on valid trials."""

    estimate: float
    these_cases: Bounds
    similar_cases: Bounds | None
