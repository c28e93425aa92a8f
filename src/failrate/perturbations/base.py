"""What every kind of perturbation shares: the cases that it covers, and its random numbers."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from failrate.experiment.case import Case
from failrate.experiment.parts import Perturbation
from failrate.experiment.trial import Trial


@dataclass(kw_only=True, eq=False)
class Scoped(Perturbation):
    """A perturbation of the cases with one of these ids or tags, or of all if neither is given."""

    cases: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()

    def applies_to(self, case: Case) -> bool:
        if not self.cases and not self.tags:
            return True
        return case.id in self.cases or not self.tags.isdisjoint(case.tags)

    def random(self, trial: Trial) -> Random:
        """Not `Random(trial.seed)`: a system that uses that would draw the very same numbers."""
        return Random(f"{self.id}:{trial.seed}")
