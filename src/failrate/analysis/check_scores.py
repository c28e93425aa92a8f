"""The mean of the scores that each check gave."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean

from failrate.amounts import SAVED, SCORE, Values, scores_of
from failrate.analysis.shapes.means import CheckScore
from failrate.records import Record


class ScoreCollector:
    """Collects the scores of the valid, unperturbed trials."""

    def __init__(self) -> None:
        self._values: dict[str, dict[str, Values]] = defaultdict(lambda: defaultdict(Values))

    def add(self, record: Record) -> None:
        if record["status"] != "valid" or record.get("perturbation"):
            return
        if "checks" in record["measurement"]:
            for name, score in scores_of(record).items():
                self._values[name][record["condition_id"]].add(1, score, 0, 0)
        if SAVED in record:
            for name, saved in record[SAVED].items():
                if name.startswith(SCORE):
                    self._values[name.removeprefix(SCORE)][record["condition_id"]].add(*saved)

    def block(self) -> dict[str, CheckScore]:
        return {
            name: {
                "mean": fmean(values.moments.mean for values in cases.values()),
                "trials": sum(values.trials for values in cases.values()),
                "cases": len(cases),
            }
            for name, cases in sorted(self._values.items())
        }
