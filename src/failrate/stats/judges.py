"""How well a judge agrees with labels, and the failure rate once its errors are allowed for.

A failure is the positive: sensitivity is the share of true failures that the judge catches.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from failrate.stats._numeric import numpy
from failrate.stats.intervals import Interval, clopper_pearson

_DRAWS = 10_000
_HALVINGS = 50


@dataclass(frozen=True)
class Figure:
    value: float
    interval: Interval

    @property
    def below(self) -> float:
        return self.value - self.interval[0]

    @property
    def above(self) -> float:
        return self.interval[1] - self.value


def proportion(count: int, total: int) -> Figure | None:
    return Figure(count / total, clopper_pearson(count, total)) if total else None


@dataclass(frozen=True)
class Confusion:
    """Labelled trials, by their label and the judge's verdict."""

    caught: int
    """Labelled fail, judged fail."""
    missed: int
    """Labelled fail, judged pass."""
    false_alarms: int
    """Labelled pass, judged fail."""
    cleared: int
    """Labelled pass, judged pass."""

    @property
    def total(self) -> int:
        return self.caught + self.missed + self.false_alarms + self.cleared

    @property
    def sensitivity(self) -> Figure | None:
        return proportion(self.caught, self.caught + self.missed)

    @property
    def specificity(self) -> Figure | None:
        return proportion(self.cleared, self.cleared + self.false_alarms)

    @property
    def agreement(self) -> Figure | None:
        return proportion(self.caught + self.cleared, self.total)

    @property
    def beats_chance(self) -> bool:
        """Whether the interval of sensitivity + specificity − 1 lies above 0, a coin's value."""
        sensitivity, specificity = self.sensitivity, self.specificity
        if sensitivity is None or specificity is None:
            return False
        edge = sensitivity.value + specificity.value - 1
        return edge > math.hypot(sensitivity.below, specificity.below)


def kappa(table: Confusion) -> Figure | None:
    """Cohen's kappa, or None where both sides only ever gave one and the same answer.

    The interval comes from seeded Dirichlet draws. The usual large-sample one has no width
    when every label agrees, which is common in a sample of fifty. As with Clopper-Pearson,
    each end imagines a further trial that tells against it.
    """
    cells = (table.caught, table.missed, table.false_alarms, table.cleared)
    if table.total in (table.caught, table.cleared):
        return None
    np = numpy()
    generator = np.random.default_rng(0)

    def end(unseen: tuple[float, ...], quantile: float) -> float:
        draws = generator.gamma(np.add(cells, unseen), size=(_DRAWS, 4))
        return float(np.quantile(_kappa(*draws.T), quantile))

    value = _kappa(*cells)
    lower, upper = end((0, 0.5, 0.5, 0), 0.025), end((0.5, 0, 0, 0.5), 0.975)
    return Figure(value, (min(lower, value), max(upper, value)))


def corrected_rate(table: Confusion, failed: int, judged: int, crashed: int = 0) -> Figure | None:
    """The true failure rate (Rogan-Gladen), or None if the judge can't be told from chance.

    The judge failed `failed` of `judged` trials. Another `crashed` trials never reached it:
    they are failures whatever its accuracy, so they are added after the correction.
    """
    sensitivity, specificity = table.sensitivity, table.specificity
    observed, crashes = proportion(failed, judged), proportion(crashed, judged + crashed)
    if not (table.beats_chance and sensitivity and specificity and observed and crashes):
        return None
    rate = _rogan_gladen(observed, sensitivity, specificity)
    if not crashed:
        return rate
    value = crashes.value + (1 - crashes.value) * rate.value
    below = math.hypot((1 - rate.value) * crashes.below, (1 - crashes.value) * rate.below)
    above = math.hypot((1 - rate.value) * crashes.above, (1 - crashes.value) * rate.above)
    # An end that was cut at 0 or 1 understates its reach, so it stays at its limit.
    lower = max(0.0, value - below) if rate.interval[0] > 0 else crashes.interval[0]
    upper = min(1.0, value + above) if rate.interval[1] < 1 else 1.0
    return Figure(value, (lower, upper))


def _rogan_gladen(observed: Figure, sensitivity: Figure, specificity: Figure) -> Figure:
    """The interval holds each true rate that would give about the observed one.

    "About" is the MOVER interval of the difference, built from the three proportions' own.
    """
    floor, slope = 1 - specificity.value, sensitivity.value + specificity.value - 1
    value = min(1.0, max(0.0, (observed.value - floor) / slope))

    # Distances are taken from the cut estimate, so that an interval at 0 or 1 keeps its width.
    def too_low(rate: float) -> bool:
        reach = math.hypot(observed.below, rate * sensitivity.above, (1 - rate) * specificity.below)
        return (value - rate) * slope > reach

    def too_high(rate: float) -> bool:
        reach = math.hypot(observed.above, rate * sensitivity.below, (1 - rate) * specificity.above)
        return (rate - value) * slope > reach

    return Figure(value, (_last_kept(value, 0.0, too_low), _last_kept(value, 1.0, too_high)))


def _last_kept(kept: float, end: float, rejected: Callable[[float], bool]) -> float:
    if not rejected(end):
        return end
    for _ in range(_HALVINGS):
        middle = (kept + end) / 2
        kept, end = (kept, middle) if rejected(middle) else (middle, end)
    return kept


def _kappa(caught: float, missed: float, false_alarms: float, cleared: float) -> float:
    labelled_fail, labelled_pass = caught + missed, false_alarms + cleared
    judged_fail, judged_pass = caught + false_alarms, missed + cleared
    by_chance = labelled_fail * judged_pass + judged_fail * labelled_pass
    return 2 * (caught * cleared - missed * false_alarms) / by_chance
