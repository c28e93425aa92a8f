"""What repeated judgings of the same outputs say about the judge."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean, stdev

from failrate.analysis.shapes.judges import (
    Hint,
    ScoreSpread,
    SplitExample,
    ThresholdJson,
    UnstableCase,
    VarianceJson,
    VariancePart,
    VotesRow,
)
from failrate.jsondata import JsonObject
from failrate.records import Record
from failrate.stats.planning import majority_passes, safe_threshold, threshold_rejections
from failrate.stats.scores import Count
from failrate.stats.variance import split_variance
from failrate.text import clip

_VOTES = (1, 3, 5)
_RARE_DISSENT = 0.2
FEWEST_FOR_A_HINT = 5
_LONGEST_REASON = 1000
_REMEDIES = {"judge": "more votes", "system": "more repeats", "cases": "more cases"}


@dataclass(frozen=True)
class _Output:
    """How the judgings of one frozen output went."""

    passes: int
    judgings: int
    questions: tuple[Count, ...]
    """Passes and votes of each check, or each criterion of a judge, that didn't always pass."""

    def rate(self, votes: int | None = None) -> float:
        """The chance that it passes as it was measured, or by majorities of so many votes."""
        if votes is None or not self.questions:
            return self.passes / self.judgings
        return math.prod(majority_passes(passes / cast, votes) for passes, cast in self.questions)


_output = cache(_Output)  # A large run has few distinct ones.


@dataclass
class _Unstable:
    case_id: str
    example: SplitExample
    """The output whose verdicts were the most evenly split."""
    example_dissent: int
    outputs: list[_Output] = field(default_factory=list)
    trials: list[int | None] = field(default_factory=list)


class JudgeNoise:
    """Collects the verdicts on each output. Scores cover the plain conditions, as elsewhere."""

    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._cases: dict[str, list[_Output]] = defaultdict(list)
        self._unstable: dict[str, _Unstable] = {}
        self._departures: dict[str, list[float]] = defaultdict(lambda: [0.0] * repeats)
        self._calls_for_one_vote = 0.0

    def add(self, record: Record, judgings: Mapping[int, JsonObject]) -> None:
        self._calls_for_one_vote += max(map(_criteria_asked, judgings.values()), default=0)
        verdicts = {n: each for n, each in judgings.items() if each["failure"] is not None}
        if not verdicts:
            return
        passes = sum(not each["failure"] for each in verdicts.values())
        questions = () if record.crashed else _questions(list(verdicts.values()))
        output = _output(passes, len(verdicts), questions)
        plain = record.perturbation_id is None
        if plain:
            self._cases[record.condition_id].append(output)
        if 0 < passes < len(verdicts):
            self._note_unstable(record, output, list(verdicts.values()))
            # A judging that broke departs by nothing, so it can't pass for the judge's noise.
            for number, each in verdicts.items() if plain else ():
                departure = (not each["failure"]) - output.rate()
                self._departures[record.condition_id][number] += departure

    def _note_unstable(self, record: Record, output: _Output, verdicts: list[JsonObject]) -> None:
        case, dissent = self._unstable.get(record.condition_id), _dissent(output)
        if case is None:
            case = _Unstable(record.case_id, _example(record, verdicts), dissent)
            self._unstable[record.condition_id] = case
        elif dissent > case.example_dissent:
            case.example, case.example_dissent = _example(record, verdicts), dissent
        case.outputs.append(output)
        case.trials.append(record.trial_id)

    def score(self) -> ScoreSpread | None:
        """The score that each repeat gave."""
        if not self._cases:
            return None
        mean, cases = self._mean(None), len(self._cases)
        scores = [mean] * self._repeats
        for name, departures in self._departures.items():
            for number, departure in enumerate(departures):
                scores[number] += departure / len(self._cases[name]) / cases
        scores = [round(score, 12) + 0.0 for score in scores]
        spread = stdev(scores) if len(scores) > 1 else None
        return {
            "mean": mean,
            "sd": spread,
            "min": min(scores),
            "max": max(scores),
            "by_repeat": scores,
        }

    def unstable_cases(self) -> list[UnstableCase]:
        """The conditions in which one and the same output got both verdicts, most split first."""
        rows = [_unstable_row(name, case) for name, case in self._unstable.items()]
        return sorted(rows, key=lambda row: (-row["dissent"], row["id"]))

    def votes(self, per_call: Mapping[str, float], threshold: float | None) -> list[VotesRow]:
        """What a majority of each size would give, and spend, in one pass over these outputs."""
        rows: list[VotesRow] = []
        for votes in _VOTES if self._cases else ():
            calls = votes * self._calls_for_one_vote
            rates = self._rates(votes)
            spent = {name: used * calls for name, used in per_call.items() if calls}
            rows.append(
                {
                    "votes": votes,
                    "score": self._mean(votes),
                    "sd": self._sd(votes),
                    "expected_flips": math.fsum(min(rate, 1 - rate) for rate in rates),
                    "false_rejection_rate": (
                        None if threshold is None else threshold_rejections(rates, threshold)
                    ),
                    "calls": round(calls) or None,
                    "input_tokens": spent.get("input_tokens"),
                    "output_tokens": spent.get("output_tokens"),
                    "cost": spent.get("cost"),
                }
            )
        return rows

    def threshold(self, threshold: float | None) -> ThresholdJson | None:
        """How often the share of passing trials falls below a threshold, on these very outputs."""
        rates = self._rates(None)
        if not rates or threshold is None:
            return None
        return {
            "value": threshold,
            "false_rejection_rate": threshold_rejections(rates, threshold),
            "above_mean": threshold > fmean(rates) + 1e-9,
            "highest_safe": safe_threshold(rates),
        }

    def variance(self) -> VarianceJson | None:
        """Each source's part of the score's variance. One that can't be isolated is null."""
        counts = [[(o.passes, o.judgings) for o in case] for case in self._cases.values()]
        if not (parts := split_variance(counts) if counts else []):
            return None
        total = math.fsum(part.of_score for part in parts)
        rows: list[VariancePart] = [
            {
                "sources": list(part.sources),
                "variance": part.of_score,
                "sd": math.sqrt(part.of_score),
                "share": part.of_score / total if total else None,
                "per_verdict": part.of_verdict,
                "remedy": " or ".join(_REMEDIES[source] for source in part.sources),
            }
            for part in parts
        ]
        alone = {row["sources"][0]: row for row in rows if len(row["sources"]) == 1}
        return {
            "judge": alone.get("judge"),
            "system": alone.get("system"),
            "cases": alone.get("cases"),
            "unseparated": next((row for row in rows if len(row["sources"]) > 1), None),
            "total": total,
        }

    def _rates(self, votes: int | None) -> list[float]:
        alike = Counter(output for case in self._cases.values() for output in case)
        return [rate for output, copies in alike.items() for rate in [output.rate(votes)] * copies]

    def _mean(self, votes: int | None) -> float:
        return fmean(fmean(o.rate(votes) for o in case) for case in self._cases.values())

    def _sd(self, votes: int) -> float:
        variance = math.fsum(
            rate * (1 - rate) / len(case) ** 2
            for case in self._cases.values()
            for rate in (output.rate(votes) for output in case)
        )
        return math.sqrt(variance) / len(self._cases)


def votes_in(check: JsonObject) -> list[JsonObject]:
    """A judge's votes, the broken ones too. Other checks have none."""
    details = check.get("details")
    votes = details.get("votes") if isinstance(details, dict) else None
    cast = votes if isinstance(votes, list) else []
    return [vote for vote in cast if isinstance(vote, dict) and "verdict" in vote]


def _criteria_asked(measurement: JsonObject) -> int:
    checks = measurement.get("checks") or []
    return sum(len({vote.get("criterion") for vote in votes_in(check)}) for check in checks)


def _questions(measurements: Sequence[JsonObject]) -> tuple[Count, ...]:
    answers: dict[tuple[int, object], list[bool]] = defaultdict(list)
    for measurement in measurements:
        for place, check in enumerate(measurement.get("checks") or []):
            votes = [vote for vote in votes_in(check) if vote["verdict"] is not None]
            for vote in votes:
                answers[place, vote.get("criterion")].append(vote["verdict"] == "pass")
            if not votes:
                answers[place, None].append(bool(check["passed"]))
    return tuple(sorted((sum(each), len(each)) for each in answers.values() if not all(each)))


def _dissent(output: _Output) -> int:
    return min(output.passes, output.judgings - output.passes)


def _example(record: Record, verdicts: Sequence[JsonObject]) -> SplitExample:
    """What the check that flipped said each time, about the same criterion."""
    passing = next(each for each in verdicts if not each["failure"])
    failing = next(each for each in verdicts if each["failure"])
    pairs = zip(passing["checks"], failing["checks"], strict=False)
    agreed, objected = next((pair for pair in pairs if not pair[1]["passed"]), (passing, failing))
    reasons = [agreed.get("reason"), objected.get("reason")]
    if votes_in(objected):
        criterion = objected["details"].get("failed_criteria", [None])[0]
        said = {
            (vote.get("criterion"), vote["verdict"]): vote.get("reason")
            for vote in reversed(votes_in(agreed))
        }
        reasons[0] = said.get((criterion, "pass"))
    passing_reason, failing_reason = (text and clip(text, _LONGEST_REASON) for text in reasons)
    return {
        "trial_id": record.trial_id,
        "check": objected.get("name"),
        "passing_reason": passing_reason,
        "failing_reason": failing_reason,
    }


def _unstable_row(name: str, case: _Unstable) -> UnstableCase:
    passed = sum(output.passes for output in case.outputs)
    judgings = sum(output.judgings for output in case.outputs)
    dissent = sum(map(_dissent, case.outputs)) / judgings
    hint: Hint = "ambiguous_rubric" if dissent > _RARE_DISSENT else "rare_flip"
    enough = max(output.judgings for output in case.outputs) >= FEWEST_FOR_A_HINT
    return {
        "id": name,
        "case_id": case.case_id,
        "passed": passed,
        "failed": judgings - passed,
        "judgings": judgings,
        "dissent": dissent,
        "hint": hint if enough else "too_few_repeats",
        **case.example,
        "trials": case.trials,
        "passes_with_votes": {
            str(votes): fmean(output.rate(votes) for output in case.outputs) for votes in _VOTES
        },
    }
