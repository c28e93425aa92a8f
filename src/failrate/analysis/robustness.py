"""Compare each perturbation with the same cases run plain, on the trials where it applied."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean

from failrate.analysis.counts import Counts
from failrate.jsondata import JsonObject
from failrate.records import Record
from failrate.stats.paired import Pair, PairedTest

_FIGURES = ("plain_success", "perturbed_success", "drop", "drop_interval", "p_value", "robustness")


class RobustnessCollector:
    """A perturbation that changed nothing is just another plain trial, so it is set aside."""

    def __init__(self) -> None:
        self._applied: dict[str, dict[str, list[int]]] = defaultdict(dict)
        """For each perturbation and case, the passes and valid trials where it applied."""
        self._not_applied: Counter[str] = Counter()
        self.kinds: dict[str, str | None] = {}

    def add(self, record: Record) -> None:
        perturbation = record.get("perturbation")
        if not perturbation:
            return
        name = perturbation["id"]
        self.kinds[name] = perturbation.get("kind")
        if not record.valid:
            return
        if perturbation.get("applied") is False:
            self._not_applied[name] += 1
        else:
            count = self._applied[name].setdefault(record.case_id, [0, 0])
            count[0] += not record.failed
            count[1] += 1

    def _pairs(self, perturbation: str, counts: Mapping[str, Counts]) -> list[Pair]:
        """The plain and the perturbed counts of each case that has both."""
        applied = self._applied.get(perturbation, {})
        return [
            ((plain.passed, plain.valid), (count[0], count[1]))
            for plain in counts.values()
            if plain.perturbation is None and plain.valid and (count := applied.get(plain.case_id))
        ]

    def block(self, perturbation: str, counts: Mapping[str, Counts]) -> JsonObject:
        pairs = self._pairs(perturbation, counts)
        return {
            "applied": sum(valid for _, valid in self._applied.get(perturbation, {}).values()),
            "not_applied": self._not_applied[perturbation],
            "paired_cases": len(pairs),
            **(_compared(pairs) if pairs else dict.fromkeys(_FIGURES)),
        }


def _compared(pairs: list[Pair]) -> JsonObject:
    test = PairedTest(pairs)
    plain, perturbed = (fmean(s / n for s, n in side) for side in zip(*pairs, strict=True))
    interval = [max(-1.0, test.drop.lower(0.025)), min(1.0, test.drop.upper(0.025))]
    ratio = min(1.0, perturbed / plain) if plain else None
    figures = (plain, perturbed, plain - perturbed, interval, test.p_value, ratio)
    return dict(zip(_FIGURES, figures, strict=True))
