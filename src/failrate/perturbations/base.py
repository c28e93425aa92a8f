"""`Scoped`, the base class of every kind of perturbation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Self

from failrate.experiment.case import Case
from failrate.experiment.parts import Perturbation
from failrate.experiment.trial import Trial
from failrate.kinds import Block, key_types

if TYPE_CHECKING:
    from failrate.blocks import Where


@dataclass(kw_only=True, eq=False)
class Scoped(Perturbation):
    """A perturbation of the cases with one of these ids or tags, or of all if neither is given."""

    Options: ClassVar[type[Block]] = Block
    """The keys of its long form, as in `typos: {rate: 0.2}`. The short form gives the first."""

    cases: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()

    @classmethod
    def long_form(cls, value: Any, where: Where) -> Any:
        """The value of its key as a manifest stores it: validated, with defaults filled in."""
        if value is None or value is True:
            value = {}
        elif not isinstance(value, Mapping):
            value = {next(iter(key_types(cls.Options)), cls.kind): value}
        return {
            name: where.at(name).texts(option) if isinstance(option, list) else option
            for name, option in vars(where.parse(cls.Options, value)).items()
            if option not in (None, [])
        }

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        """Make one from its long form. `fields` holds `id`, `cases`, `tags` and `checks`."""
        return cls(**value, **fields)

    def require_reach(self, is_chat: bool, captured: bool, where: Where) -> None:
        """Raise `where.error` if it can't do its work on such a system."""

    def applies_to(self, case: Case) -> bool:
        if not self.cases and not self.tags:
            return True
        return case.id in self.cases or not self.tags.isdisjoint(case.tags)

    def random(self, trial: Trial) -> Random:
        """The trial's random number generator for this perturbation.

        Not `Random(trial.seed)`: a system that uses that would draw the very same numbers.
        """
        return Random(f"{self.id}:{trial.seed}")
