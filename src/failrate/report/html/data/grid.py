"""The rows of a page's grid: one for each condition, the worst first."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import CaseRow, SummaryJson, blocks_of
from failrate.records import condition_id_of
from failrate.report.html.data.sample import TrialKey

PASSED, FAILED, INVALID = "PFI"

_Entry = tuple[str, str | None, CaseRow, int]
_STATES_WORST_FIRST = {"failing": 0, "flaky": 0, "unmeasured": 1, "passing": 2}


class Cell(NamedTuple):
    """One trial in a row. Cells sort by repeat."""

    repeat: int
    position: int
    key: TrialKey
    outcome: str


@dataclass(slots=True)
class Row:
    """A row of the grid: one condition. `figures` is its entry in the summary's `cases`."""

    id: str
    perturbation: str | None
    figures: CaseRow
    place: int
    """Its index in the summary's `cases`, which are in the order that the source names them."""
    rank: int = 0
    cells: list[Cell] = field(default_factory=list)
    """Its first trials, whatever their outcomes, so that they show its rate fairly."""
    later: list[Cell] = field(default_factory=list)
    """Some of the trials after those, picked because they are worth reading."""
    seen: dict[str, int] = field(default_factory=lambda: {PASSED: 0, FAILED: 0, INVALID: 0})

    @property
    def case_id(self) -> str:
        return self.figures["id"]


def worst_rows(summary: SummaryJson, most: int, decision: DecisionJson | None = None) -> list[Row]:
    """The rows of the worst conditions. Against a baseline, those fell the furthest."""
    falls = _falls(decision) if decision and decision["baseline"] else {}

    def badness(entry: _Entry) -> tuple[float, ...]:
        id, _, case, _ = entry
        state, rate = _STATES_WORST_FIRST[case["state"]], case["failure_rate"] or 0
        return -falls.get(id, 0), state, -rate, -case["failed"], -case["invalid"]

    worst = heapq.nsmallest(most, _conditions(summary), key=badness)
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


def _falls(decision: DecisionJson) -> dict[str, float]:
    """How far each condition's success fell. One that the gate names outranks all others."""
    falls = {}
    for case in decision["cases"]:
        before, after = case["baseline"], case["candidate"]
        if before and after and before["valid"] and after["valid"]:
            fall = after["failed"] / after["valid"] - before["failed"] / before["valid"]
            if fall > 0:
                falls[case["id"]] = fall + (case["change"] == "regressed")
    return falls
