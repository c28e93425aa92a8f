"""A summary's conditions as the rows of a grid, worst first."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from failrate.jsondata import JsonObject
from failrate.records import condition_id_of
from failrate.report.html.data.sample import TrialKey

Summary = Mapping[str, Any]

PASSED, FAILED, INVALID = "PFI"

_Entry = tuple[str, str | None, JsonObject, int]
_STATES_WORST_FIRST = {"failing": 0, "flaky": 0, "unmeasured": 1, "passing": 2}


class Cell(NamedTuple):
    """One trial in a row. Cells sort by repeat."""

    repeat: int
    position: int
    key: TrialKey
    outcome: str


@dataclass(slots=True)
class Row:
    """One condition. `figures` is its entry in the summary's `cases`."""

    id: str
    perturbation: str | None
    figures: JsonObject
    place: int
    """Among the summary's cases, which come in the order that the source first names them."""
    rank: int = 0
    cells: list[Cell] = field(default_factory=list)
    """Its first trials, whatever their outcomes, so that they show its rate fairly."""
    later: list[Cell] = field(default_factory=list)
    """Some of the trials after those, picked because they are worth reading."""
    seen: dict[str, int] = field(default_factory=lambda: {PASSED: 0, FAILED: 0, INVALID: 0})

    @property
    def case_id(self) -> str:
        return self.figures["id"]  # type: ignore[no-any-return]


def blocks_of(summary: Summary) -> dict[str | None, Summary]:
    """The figures of the plain conditions, under None, and those of each perturbation."""
    return {None: summary, **summary["perturbations"]}


def worst_rows(summary: Summary, most: int, decision: Summary | None = None) -> list[Row]:
    """Against a baseline, the worst conditions are those that fell the furthest."""
    falls = _falls(decision) if decision and decision["baseline"] else {}

    def badness(entry: _Entry) -> tuple[float, ...]:
        id, _, case, _ = entry
        state, rate = _STATES_WORST_FIRST[case["state"]], case["failure_rate"] or 0
        return -falls.get(id, 0), state, -rate, -case["failed"], -case["invalid"]

    worst = heapq.nsmallest(most, _conditions(summary), key=badness)
    return [Row(*entry, rank=rank) for rank, entry in enumerate(worst)]


def matching_rows(summary: Summary, others: Sequence[Row]) -> list[Row]:
    """This summary's rows for the conditions of another's."""
    ranks = {row.id: row.rank for row in others}
    return [
        Row(*entry, rank=ranks[entry[0]]) for entry in _conditions(summary) if entry[0] in ranks
    ]


def _conditions(summary: Summary) -> Iterator[_Entry]:
    for name, block in blocks_of(summary).items():
        for place, case in enumerate(block["cases"]):
            yield condition_id_of(case["id"], name), name, case, place


def _falls(decision: Summary) -> dict[str, float]:
    """How far each condition's success fell. One that the gate names outranks all others."""
    falls = {}
    for case in decision["cases"]:
        before, after = case["baseline"], case["candidate"]
        if before and after and before["valid"] and after["valid"]:
            fall = after["failed"] / after["valid"] - before["failed"] / before["valid"]
            if fall > 0:
                falls[case["id"]] = fall + (case["change"] == "regressed")
    return falls
