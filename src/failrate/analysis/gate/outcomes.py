"""Each condition's outcomes in the order of their repeats, for a run that stops by checkpoints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from failrate.errors import BadInput
from failrate.jsondata import mapping
from failrate.records import Source
from failrate.stats.sequential import WALD
from failrate.stats.stopping import FAILED, PASSED, RULE, Pace

_INVALID = 3


class Outcomes:
    """A byte for each slot that has been reached, so that a million trials take a megabyte."""

    def __init__(self, source: Source) -> None:
        stopping = source.manifest["stopping"]
        self.until_decided = bool(stopping.get("until_decided"))
        self.first: int | None = stopping.get("first_trials")
        deciding = sum(not source.is_advisory(plan.case_id) for plan in source.planned)
        self.pace = Pace(deciding, self.first or 1)
        self.sizes = {plan.id: (*plan.earlier, plan.trials) for plan in source.planned}
        """The most repeats that each condition was allowed, at first and after each extension."""
        self.dealt: dict[str, int] | None = None
        """While a run is going, the slots that it has asked for. Any others are not yet seen."""
        self._slots = {plan.id: bytearray() for plan in source.planned}
        self._aside: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))

    @classmethod
    def of(cls, source: Source) -> Outcomes | None:
        """None for a run that checkpoints didn't end, and for several runs that were pooled."""
        rule = mapping(source.manifest.get("stopping")).get("rule", WALD)
        if rule == WALD or not source.last_launch.get("early_stop"):
            return None
        if rule != RULE:
            cause = f"this run stopped by the rule `{rule}`, which this version doesn't know."
            raise BadInput(cause, "Upgrade failrate.", file=source.path)
        return cls(source)

    def add(self, condition: str, repeat: int, failed: bool | None) -> None:
        slots = self._slots.get(condition)
        if slots is None or not 0 <= repeat < self.sizes[condition][-1]:
            return
        slots.extend(bytes(max(0, repeat + 1 - len(slots))))
        if slots[repeat] not in (PASSED, FAILED):
            slots[repeat] = _INVALID if failed is None else FAILED if failed else PASSED

    def set_aside(self, perturbation: str, condition: str, repeat: int) -> None:
        """Note a trial that says nothing about this perturbation."""
        self._aside[perturbation][condition].add(repeat)

    def aside(self) -> Sequence[tuple[str, str, int]]:
        return [
            (name, condition, repeat)
            for name, conditions in self._aside.items()
            for condition, repeats in conditions.items()
            for repeat in repeats
        ]

    def reached(self, condition: str) -> int:
        """One more than the condition's last repeat that has a record."""
        return len(self._slots[condition])

    def __getitem__(self, condition: str) -> bytes:
        slots = bytes(self._slots[condition])
        if self.dealt is None:
            return slots
        return slots[: self.dealt[condition]].ljust(self.dealt[condition], b"\0")
