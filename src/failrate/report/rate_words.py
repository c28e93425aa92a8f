"""Rates, their ranges and their questions as plain text, for any renderer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from failrate.stats.scores import complement
from failrate.text import percent


class Answer(NamedTuple):
    """One of the two intervals on success, or why there is none."""

    question: str
    interval: Sequence[float] | None
    words: str


def span(interval: Sequence[float] | None) -> str:
    return "-" if interval is None else " to ".join(map(percent, interval))


def as_failure(success: Sequence[float] | None) -> tuple[float, float] | None:
    return None if success is None else complement((success[0], success[1]))


def failure_range(success: Sequence[float] | None) -> str:
    """An interval on success, as the failure rates that it allows."""
    return span(as_failure(success))


def failed_of(counts: Mapping[str, Any]) -> str:
    return f"{counts['failed']:,} of {counts['valid']:,}"


def answers(summary: Mapping[str, Any]) -> list[Answer]:
    """The two intervals of a summary that has a valid trial, each with the question it answers."""
    these, similar = summary["success"]["these_cases"], summary["success"]["similar_cases"]
    cases, them = ("this case", "it") if len(summary["cases"]) == 1 else ("these cases", "them")
    return [
        Answer(
            f"How often would it fail on many more runs of {cases}?", these, failure_range(these)
        ),
        Answer(
            f"How often would it fail on other cases like {them}?",
            similar,
            failure_range(similar) if similar else "One case can't tell",
        ),
    ]
