"""What is added to the JSON of several systems when they are the variants of one run."""

from typing import Literal, TypeAlias

from failrate.analysis.shapes.common import Bounds, ValidCounts

Measure: TypeAlias = Literal["reliability", "cost", "latency"]


class RankedVariant(ValidCounts):
    """A row of the ranking. Its figures cover the unperturbed trials."""

    name: str
    failure_rate: float | None  # The mean over cases.
    interval: Bounds | None  # On that failure rate.
    cost: float | None  # The mean for a trial. None unless every valid trial states it.
    latency_s: float | None  # The mean for a trial.
    ahead_of: dict[Measure, list[str]]  # The variants that it is shown to be better than.
