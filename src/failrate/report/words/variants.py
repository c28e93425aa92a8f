"""The ranking of a run's variants as plain text, for any renderer."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.analysis.shapes.summary import SystemsJson
from failrate.analysis.shapes.variants import Measure, RankedVariant
from failrate.report.words.release import money
from failrate.report.words.summary import failed_of, span
from failrate.text import clip, listing, percent

LEAD = (
    "The variants took turns on the same cases, and the most reliable is first. The rate is the "
    "mean over cases, with its 95% range. Cost and latency are means for one trial."
)
HEADS = ("Variant", "failed", "rate", "likely range", "cost", "latency")
_NOTHING_SHOWN = "No variant is shown to be ahead of another, so this order may be chance."
_THE_REST = "Any other difference may be chance."


def cells(report: SystemsJson, row: RankedVariant) -> list[str]:
    """A row's figures, under `HEADS`."""
    currency = report["systems"][row["name"]]["release"]["currency"]
    return [
        row["name"],
        failed_of(row),
        percent(row["failure_rate"]),
        span(row["interval"]),
        "-" if row["cost"] is None else money(row["cost"], currency),
        _latency(row["latency_s"]),
    ]


def ranking_table(report: SystemsJson) -> tuple[list[str], list[list[str]]]:
    """The heads and rows, with each variant's gate if any has one."""
    rows = [cells(report, row) for row in report["ranking"]]
    if not report.get("gates"):
        return list(HEADS), rows
    return [*HEADS, "gate"], [[*row, gate_word(report, row[0])] for row in rows]


def gate_word(report: SystemsJson, name: str) -> str:
    """Where some variants are gated, the only one that isn't is their baseline."""
    return report["gates"][name]["outcome"] if name in report["gates"] else "baseline"


def findings(report: SystemsJson) -> list[str]:
    """A sentence for each variant that is shown to be better than another, and one on the rest."""
    lines = [line for row in report["ranking"] for line in _ahead(row)]
    return [*lines, _THE_REST if lines else _NOTHING_SHOWN]


def _ahead(row: RankedVariant) -> Iterator[str]:
    by_rivals: dict[str, list[Measure]] = {}
    for measure, rivals in row["ahead_of"].items():
        if rivals:
            by_rivals.setdefault(listing([clip(name, 60) for name in rivals]), []).append(measure)
    if by_rivals:
        clauses = (f"than {names} in {listing(what)}" for names, what in by_rivals.items())
        yield f"{clip(row['name'], 60)} is better {', and '.join(clauses)}."


def _latency(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
