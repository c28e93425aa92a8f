"""The figures of one set of conditions: the plain ones, a perturbation's, or a slice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from failrate.analysis.counts import Counts
from failrate.analysis.repeats import independent_counts
from failrate.analysis.shapes.common import MeasuredScore, ScoreJson
from failrate.analysis.shapes.summary import CaseRow, CaseRows, CaseState, Rates, RepeatScores
from failrate.jsondata import JsonObject
from failrate.records import Source
from failrate.stats.intervals import clopper_pearson
from failrate.stats.scores import Count, Score, pass_at_k, pass_hat_k

_STATES: tuple[CaseState, ...] = ("passing", "flaky", "failing", "unmeasured")
_LARGEST_DEFAULT_K = 10


class Figures:
    """Computes rates and scores from counts.

    The counts that it gives are those that were seen. Scores rest only on independent trials.
    """

    def __init__(self, source: Source, counts: Mapping[str, Counts]) -> None:
        self._cases = source.cases
        self._independent = independent_counts(source, counts)

    def case(self, tally: Counts) -> JsonObject:
        """What is known of a condition's case, such as its tags and its weight."""
        return self._cases.get(tally.case_id) or {}

    def count(self, tally: Counts) -> Count:
        """The passes and the trials that a score may rest on."""
        independent = self._independent[tally.id]
        return independent.passed, independent.valid

    def rates(self, tallies: Sequence[Counts]) -> Rates:
        """The counts, the failure rate, and the success rate with its two intervals."""
        plans = [tally.planned for tally in tallies if tally.planned is not None]
        valid = sum(tally.valid for tally in tallies)
        invalid = sum(tally.invalid for tally in tallies)
        failed = sum(tally.failed for tally in tallies)
        stages: Counter[str] = Counter()
        for tally in tallies:
            if tally.invalid:
                stages.update(tally.invalid_by_stage)
        return {
            "trials": {
                "planned": sum(plans) if plans else None,
                "attempted": valid + invalid,
                "valid": valid,
                "invalid": invalid,
                "failed": failed,
            },
            "invalid_by_stage": dict(stages.most_common()),
            "failure_rate": failed / valid if valid else None,
            "success": score_json(pass_hat_k(self._measured(tallies)) if valid else None),
        }

    def repeats(self, tallies: Sequence[Counts], asked: Sequence[int]) -> RepeatScores:
        """pass^k and pass@k. A k that some measured case is too short for is null."""
        counts = self._measured(tallies)
        fewest = min((trials for _, trials in counts), default=0)
        ks = sorted({*range(1, min(fewest, _LARGEST_DEFAULT_K) + 1), *asked})

        def by_k(score: Callable[[list[Count], int], Score]) -> dict[str, MeasuredScore | None]:
            return {str(k): _measured_json(score(counts, k)) if k <= fewest else None for k in ks}

        return {"pass_hat_k": by_k(pass_hat_k), "pass_at_k": by_k(pass_at_k)}

    def cases(self, tallies: Sequence[Counts]) -> CaseRows:
        """One row for each case, and how many are in each state."""
        rows = [self._case_row(tally) for tally in tallies]
        states = Counter(row["state"] for row in rows)
        return {"case_states": {state: states[state] for state in _STATES}, "cases": rows}

    def _measured(self, tallies: Sequence[Counts]) -> list[Count]:
        return [self.count(tally) for tally in tallies if tally.valid]

    def _case_row(self, tally: Counts) -> CaseRow:
        row: CaseRow = {
            "id": tally.case_id,
            "valid": tally.valid,
            "invalid": tally.invalid,
            "failed": tally.failed,
            "failure_rate": tally.failed / tally.valid if tally.valid else None,
            "interval": list(clopper_pearson(*self.count(tally))) if tally.valid else None,
            "state": _state(tally),
        }
        if self.case(tally).get("advisory"):
            row["advisory"] = True
        return row


def score_json(score: Score | None) -> ScoreJson:
    if score is None:
        return {"estimate": None, "these_cases": None, "similar_cases": None}
    return {**_measured_json(score)}


def _measured_json(score: Score) -> MeasuredScore:
    return {
        "estimate": score.estimate,
        "these_cases": list(score.these_cases),
        "similar_cases": list(score.similar_cases) if score.similar_cases else None,
    }


def _state(tally: Counts) -> CaseState:
    if not tally.valid:
        return "unmeasured"
    if not tally.failed:
        return "passing"
    return "flaky" if tally.passed else "failing"
