"""A summary's rates, ranges and warnings as plain text, for any renderer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from failrate.analysis.shapes.common import HasWarnings, ValidCounts
from failrate.analysis.shapes.summary import (
    BehaviourGroup,
    CauseGroup,
    FailureGroup,
    InvalidGroup,
    Rates,
    SummaryJson,
)
from failrate.redaction import redact
from failrate.stats.scores import complement
from failrate.text import clip, listing, percent, plural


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


def failed_of(counts: ValidCounts) -> str:
    return f"{counts['failed']:,} of {counts['valid']:,}"


def cause_name(group: BehaviourGroup | FailureGroup | InvalidGroup) -> str | None:
    """The check, the stage or the error that a group of trials has in common."""
    return group["stage"] if "stage" in group else group["check"] or group["error"]


def behaviour(group: CauseGroup, groups: Sequence[CauseGroup]) -> str | None:
    """What the agent did in a group of failures. None if no group of `groups` called a tool."""
    if "stage" in group or not any("tools" in each and each["tools"] for each in groups):
        return None
    wrong = f", with a wrong {listing(group['arguments'])}" if group["arguments"] else ""
    return f"called {' → '.join(group['tools']) or 'no tool'}{wrong}"


def rate_heading(summary: SummaryJson) -> tuple[str, str]:
    """The headline figure, and the words that follow it."""
    plain = "unperturbed " if summary["perturbations"] else ""
    if not summary["trials"]["valid"]:
        return f"No valid {plain}trial", ""
    return percent(summary["failure_rate"]), f" of {plain}trials failed"


def high_severity_words(summary: SummaryJson) -> str:
    """The sentence on violations of high severity, or empty if there was none."""
    if not (count := summary["safety"] and summary["safety"]["by_severity"]["high"]):
        return ""
    return f"{plural(count, 'trial')} violated a high-severity constraint, which fails any gate."


def answers(summary: SummaryJson) -> list[Answer]:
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


def mean_failure(block: Rates) -> float | None:
    estimate = block["success"]["estimate"]
    return None if estimate is None else 1 - estimate


def ranked_systems(systems: Mapping[str, SummaryJson]) -> list[str]:
    """The systems' names: the most reliable first, and those with no valid trial last."""
    rates = {name: mean_failure(summary) for name, summary in systems.items()}
    return sorted(rates, key=lambda name: (rates[name] is None, rates[name]))


def shared_warnings(systems: Mapping[str, SummaryJson]) -> list[str]:
    """The systems' warnings, each kind once, so that fifty don't give fifty paragraphs."""
    by_code: dict[str, dict[str, str]] = {}
    for name, summary in systems.items():
        for warning in summary["warnings"]:
            messages = by_code.setdefault(warning["code"], {})
            messages.setdefault(clip(redact(name), 60), warning["message"])
    lines = []
    for messages in by_code.values():
        (first, message), *others = messages.items()
        likewise = f" Likewise {listing([name for name, _ in others], 2)}." if others else ""
        lines.append(f"{first}: {message}{likewise}")
    return lines


def warnings_of(*results: HasWarnings | None) -> list[str]:
    """The results' warnings, once each, since a gate repeats some of its summary's."""
    found = (warning["message"] for result in results if result for warning in result["warnings"])
    return list(dict.fromkeys(found))
