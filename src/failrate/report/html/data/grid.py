"""The rows of a page's grid: one for each condition, the worst first."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from failrate.analysis.shapes.gate import DecisionJson, GatedCase
from failrate.analysis.shapes.summary import CaseRow, SummaryJson, blocks_of
from failrate.records import condition_id_of
from failrate.report.html.data.sample import TrialKey

PASSED, FAILED, INVALID = "PFI"
VIOLATION, HIGH_VIOLATION = "VH"
"""Kinds of trial beside its outcome: it violated a constraint, or one of high severity."""
FAILURES = (HIGH_VIOLATION, VIOLATION, FAILED)
"""The kinds of trial that went wrong, the worst first."""

_Entry = tuple[str, str | None, CaseRow, int]
_STATES_WORST_FIRST = {"failing": 0, "flaky": 0, "unmeasured": 1, "passing": 2}


class Cell(NamedTuple):
    """One trial in a row. Cells sort by repeat."""

    repeat: int
    position: int
    key: TrialKey
    outcome: str
    kind: str
    """Its violation, if it has one, or else its outcome."""


@dataclass(slots=True)
class Row:
    """A row of the grid: one condition. `figures` is its entry in the summary's `cases`."""

    id: str
    perturbation: str | None
    figures: CaseRow
    place: int
    """Its index in the summary's `cases`, which are in the order that the source names them.

    It is -1 for a condition that only the baseline has.
    """
    rank: int = 0
    cells: list[Cell] = field(default_factory=list)
    """Its first trials, whatever their outcomes, so that they show its rate fairly."""
    later: list[Cell] = field(default_factory=list)
    """Some of the trials after those, picked because they are worth reading."""
    seen: dict[str, int] = field(default_factory=dict)
    """How many trials it has of each kind."""

    @property
    def case_id(self) -> str:
        return self.figures["id"]

    @property
    def is_missing(self) -> bool:
        return self.place < 0


def worst_rows(summary: SummaryJson, most: int, decision: DecisionJson | None = None) -> list[Row]:
    """The rows of the worst conditions.

    Those that regressed, violated a constraint of high severity or went missing come first, and
    then those that fell the furthest from a baseline.
    """
    compared = decision["cases"] if decision and decision["baseline"] else []
    rises = {case["id"]: max(0, rise_of(case)) for case in compared}
    regressed = set(decision["regressed_cases"] if decision else ())
    safety = summary["safety"]["high_severity_trials"] if summary["safety"] else []
    violated = {trial["condition_id"] for trial in safety}

    def badness(entry: _Entry) -> tuple[float, ...]:
        id, _, case, place = entry
        named = id not in regressed, id not in violated, place >= 0
        state, rate = _STATES_WORST_FIRST[case["state"]], case["failure_rate"] or 0
        return *named, -rises.get(id, 0), state, -rate, -case["failed"], -case["invalid"]

    worst = heapq.nsmallest(most, chain(_conditions(summary), _missing(compared)), key=badness)
    return [Row(*entry, rank=rank) for rank, entry in enumerate(worst)]


def matching_rows(summary: SummaryJson, others: Sequence[Row]) -> list[Row]:
    """This summary's rows for the conditions of another's."""
    ranks = {row.id: row.rank for row in others}
    return [
        Row(*entry, rank=ranks[entry[0]]) for entry in _conditions(summary) if entry[0] in ranks
    ]


def _conditions(summary: SummaryJson) -> Iterator[_Entry]:
    for name, block in blocks_of(summary).items():
        for place, case in enumerate(block["cases"]):
            yield condition_id_of(case["id"], name), name, case, place


def _missing(compared: Sequence[GatedCase]) -> Iterator[_Entry]:
    for case in compared:
        if case["candidate"] is None:
            figures: CaseRow = {
                "id": case["case_id"],
                "valid": 0,
                "failed": 0,
                "invalid": 0,
                "failure_rate": None,
                "interval": None,
                "state": "unmeasured",
            }
            yield case["id"], case["id"][len(case["case_id"]) + 1 :] or None, figures, -1


def rise_of(case: GatedCase) -> float:
    """How far a condition's failure rate rose. It is 0 unless both runs measured it."""
    before, now = case["baseline"], case["candidate"]
    if not (before and before["valid"] and now and now["valid"]):
        return 0
    return now["failed"] / now["valid"] - before["failed"] / before["valid"]
