"""Gaps: what a trial's evidence is missing, and whether a check may pass in spite of that.

A gap is known in one of two ways. Any part of an experiment may report one with
`Trial.report_gap`, which is stored under `gaps` in the evidence. A value that was cut at a limit
carries a mark in its own text, as it does in older runs and in a spreadsheet's cell.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from failrate.errors import MeasurementError
from failrate.events import tool_calls
from failrate.experiment.case import Evidence, Verdict
from failrate.jsondata import TRUNCATED, Json, JsonObject, dig

Silence = Literal["tool_calls", "events"]
"""What a check passed for the lack of, where nothing is known to report it."""

SILENCE = "failrate_silence"
"""The key of a verdict's details that carries a `Silence` to the record."""

MORE_ROWS = f"{TRUNCATED}: more rows]"
"""What the `query` tool tells the system, in place of the rest of a long result."""

LATE_VIOLATION, UNCHECKED_CALL = "late_violation", "unchecked_call"
"""The codes of the warnings that a `LateCall` broke a constraint, and that it may have broken a
check. The first fails a gate, and the second keeps it from passing."""

_REPR = re.compile(r"<[^<>\n]*(<\w+>[^<>\n]*)* at 0x[0-9a-fA-F]+>")


class LateCall(NamedTuple):
    """A tool call that may be missing from the record of the trial that it was made for."""

    case_id: str | None
    """The case of the trial that left its caller running. None if it could be any trial's."""
    events: list[JsonObject]
    """That trial's events, with the call last."""
    maybe_shared: bool
    """Whether the caller is a thread or task, which may work for other trials too."""


class EvidenceGap(MeasurementError):
    """A check found nothing wrong, but couldn't see all that it had to."""

    def __init__(self, why: str) -> None:
        super().__init__(f"it can't pass, because {why.rstrip('.')}.")


def confirm_absence(
    verdict: Verdict,
    evidence: Evidence,
    parts: Collection[str],
    read: Json = None,
    silence: Silence | None = None,
) -> Verdict:
    """The verdict of a check that passes when it finds nothing, given what it could see.

    A failure stands. A pass raises `EvidenceGap` if there is a gap in one of `parts` (`output`,
    `events`, `state`), or in `read`, the values that the check searched. With a `silence`, a pass
    on a trial that logged no such thing is marked, for `SilenceCollector` to weigh.
    """
    if not verdict.passed:
        return verdict
    if why := next(_gaps(evidence, parts, read), None):
        raise EvidenceGap(why)
    if silence and "events" in parts and not is_reported(silence, evidence):
        details = verdict.details if isinstance(verdict.details, dict) else {}
        return replace(verdict, details={**details, SILENCE: silence})
    return verdict


def is_reported(silence: Silence, evidence: Evidence) -> bool:
    """Whether this trial shows that its system reports tool calls, or events of any sort."""
    if evidence.tool_calls_logged or not _events(evidence):
        return evidence.tool_calls_logged
    return silence == "events" or any(
        call.get("by") != "user" for call in tool_calls(_events(evidence))
    )


def _events(evidence: Evidence) -> list[Json]:
    """Another tool's file may hold anything as the events."""
    return list(evidence.events) if isinstance(evidence.events, (list, tuple)) else []


def _gaps(evidence: Evidence, parts: Collection[str], read: Json) -> Iterator[str]:
    for gap in evidence.gaps:
        text = gap.get("text")
        if gap.get("part") in parts and (not text or any(text in each for each in _texts(read))):
            yield str(gap.get("reason"))
    if "events" in parts and evidence.events:
        last = dig(_events(evidence), -1, "message")
        if not _events(evidence):
            yield "the events aren't a list"
        elif str(last).startswith(TRUNCATED):
            yield "some events were dropped at the limit"
    if isinstance(read, str) and read.startswith("[binary: "):
        yield "it must read a file that isn't text"
    if may_hold_gap(read):
        yield from filter(None, map(_why_unread, _texts(read)))


def _why_unread(text: str) -> str | None:
    """Why a text in the evidence isn't all of what it stands for, if it isn't."""
    if is_marked(text):
        return "part of what it must read was cut at a limit"
    if len(text) < 300 and _REPR.fullmatch(text):
        return f"it must read an object of which only the repr was kept: {text}"
    return None


def is_marked(text: str) -> bool:
    """Whether it bears a limit's mark, other than on a tool's result that the system saw so too."""
    return TRUNCATED in text.replace(MORE_ROWS, "")


def may_hold_gap(value: Json) -> bool:
    """A quick test, which spares most evidence a walk through every value."""
    text = value if isinstance(value, str) else repr(value)
    return TRUNCATED in text or " at 0x" in text


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from _texts(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _texts(item)
