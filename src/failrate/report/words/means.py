"""The table of how cost, tokens, duration and scores changed, whatever the format."""

from __future__ import annotations

from failrate.analysis.gate.means import change_text, range_text
from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.means import MeanJson
from failrate.redaction import redact
from failrate.report.words.release import money
from failrate.text import clip, duration

MEAN_HEADS = ["Mean for one trial", "baseline", "candidate", "change", ""]
_MOST_ROWS = 15


def mean_rows(decision: DecisionJson, most: int = _MOST_ROWS) -> list[list[str]]:
    """A row for each quantity. If there are too many scores, those that pass are left out first."""
    means = decision["means"]
    kept = sorted(means, key=lambda row: row["outcome"] in (None, "pass"))[:most]
    rows = [_row(row) for row in means if row in kept]
    if rest := len(means) - len(rows):
        rows.append([f"and {rest:,} more scores", "", "", "", ""])
    return rows


def mean_lines(decision: DecisionJson) -> list[str]:
    """The same rows as sentences."""
    return [
        f"Mean {name}: {old} before and {new} now; change {change} ({note})." if old else name
        for name, old, new, change, note in mean_rows(decision)
    ]


def _row(row: MeanJson) -> list[str]:
    name = f"score: {clip(redact(row['check']), 40)}" if row["check"] else row["quantity"]
    notes = [range_text(row)] if row["interval"] else []
    notes += ["over its limit"] * (row["outcome"] == "fail")
    notes += filter(None, [row["gap"]])
    old, new = (_value(value, row) for value in (row["baseline"], row["candidate"]))
    return [name, old, new, change_text(row), "; ".join(notes)]


def _value(value: float | None, row: MeanJson) -> str:
    if value is None:
        return "-"
    if row["quantity"] == "cost":
        return money(value, clip(row["unit"] or "", 20))
    if row["quantity"] == "duration":
        return duration(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
