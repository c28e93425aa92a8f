"""Print one trial in the terminal: its verdict, transcript and change of state."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from failrate.experiment.changes import differences
from failrate.jsondata import Json, JsonObject, as_list, mapping, objects
from failrate.records import Record
from failrate.redaction import redact
from failrate.report.steps import TOLD, Step, spaced_json, spaced_text, transcript
from failrate.report.terminal.layout import brief, print_hanging, safe
from failrate.text import duration, plural

T = TypeVar("T")

_LABEL_WIDTH = 12
_SLACK = 1.3
"""A value this little over its room is shown whole: the note would save nothing."""
_EMPTY: tuple[Json, ...] = (None, [], {})
_TOLD_EVIDENCE = {*TOLD, "before", "after", "changes", "tool_calls_logged", "commands"}
_TOLD_EXECUTION = {"stage", "started_at", "duration_s", "executed", "error", "printed", "usage"}
_TOLD_EXECUTION |= {"recording", "replay", "user"}
_ENDINGS = {
    "user": "ended the conversation",
    "early": "ended the conversation after one reply",
    "max_turns": "hit max_turns",
    "error": "broke",
}
_VERDICTS = {True: ("pass  ", "green"), False: ("FAIL  ", "bold red"), None: ("BROKE ", "yellow")}


@dataclass(frozen=True)
class Room:
    """How much of one value, and how many items of one list, a reader is shown."""

    characters: int
    lines: int
    items: int


OVERVIEW = Room(characters=800, lines=16, items=24)
CLOSE_UP = Room(characters=8000, lines=150, items=300)
EVERYTHING = Room(sys.maxsize, sys.maxsize, sys.maxsize)


class TrialPrinter:
    """Prints trials. A long value loses its middle, since its end often shows what went wrong."""

    def __init__(self, console: Console, room: Room) -> None:
        self._console = console
        self._room = room
        self._label = ""
        self.shortened = False
        self.lines = 0

    def print(self, number: int, record: Record, case: JsonObject, system: str | None) -> None:
        self._console.print(_heading(number, record, system), soft_wrap=True)
        self._verdicts(record)
        self._error(record.execution.get("error"), record.reason)
        self._exchange(record.evidence, case)
        self._state(record.evidence)
        for ran in objects(record.evidence.get("commands")):
            self._field("Ran", ran.get("command"), "bold")
            for printed in filter(None, (ran.get("stdout"), ran.get("stderr"))):
                self._line(printed)
        for key, value in self._few(_others(record.evidence, _TOLD_EVIDENCE)):
            self._field(key, value)
        self._field("Printed", record.execution.get("printed"))
        self._field("User", _simulated_user(record.execution.get("user")), "dim")
        facts = _others(record.execution, _TOLD_EXECUTION)
        self._field("Details", ", ".join(_facts(record, facts)) or None, "dim")
        self._console.print()

    def _verdicts(self, record: Record) -> None:
        checks = [check for check in record.checks if isinstance(check, dict)]
        error = record.execution.get("error")
        explained = any(check.get("passed") is not True for check in checks)
        if record.reason and (error or not explained):
            self._field("Why", record.reason, "bold")
        elif record.failed is not False and not explained:
            self._field("Why", "no reason was recorded")
        self._label = "Checks"
        for check in self._few(sorted(checks, key=lambda check: check.get("passed") is True)):
            passed = check.get("passed")
            mark, style = _VERDICTS[passed if isinstance(passed, bool) else None]
            words = spaced_text(check.get("name") or "unnamed check")
            if check.get("constraint"):
                words += f" (constraint, {check.get('severity') or 'unstated'} severity)"
            if type(score := check.get("score")) in (int, float):
                words += f" (score {score:g})"
            if check.get("reason"):
                words += f": {spaced_text(check['reason'])}"
            self._line(words, Text(mark, style))
            if passed is not True and check.get("details"):
                self._line(check["details"], " " * len(mark), "dim")

    def _error(self, error: Json, reason: str | None) -> None:
        details = error if isinstance(error, dict) else {"message": error}
        self._label = "Error"
        told = spaced_text(reason or "")
        parts = [spaced_text(details[key]) for key in ("kind", "message") if details.get(key)]
        if any(part not in told for part in parts):
            self._line(parts[0] if parts[-1] in told else ": ".join(parts))
        if details.get("detail"):
            self._line(spaced_text(details["detail"]).rstrip())

    def _exchange(self, evidence: JsonObject, case: JsonObject) -> None:
        told = transcript(evidence, case)
        self._field("Input", told.get("input"))
        self._label = "Steps"
        for step in self._few(told["steps"]):
            self._step(step)
        self._field("Output", told.get("output"))
        self._field("Expected", case.get("expected"))

    def _step(self, step: Step) -> None:
        if step["kind"] == "tool":
            self._line(step["call"], Text("tool: ", "cyan"))
            if "fault" in step:
                self._line(step["fault"], Text("  injected fault: ", "yellow"))
            if "error" in step:
                self._line(step["error"], Text("  error: ", "red"))
            if "result" in step:
                self._line(step["result"], "  gave: ")
        elif step["kind"] == "message":
            self._line(step["content"], Text(f"{brief(step['role'], 20)}: ", "cyan"))
        elif step["kind"] == "log":
            self._line(step["content"], Text("log: ", "cyan"))
        else:
            self._line(step["content"], style="yellow" if step["kind"] == "warning" else "")

    def _state(self, evidence: JsonObject) -> None:
        before, after, given = (evidence.get(key) for key in ("before", "after", "changes"))
        if given is None and (before is None or after is None):
            self._field("Before", before)
            self._field("After", after)
            return
        changes = list(differences(before, after)) if given is None else as_list(given)
        self._label = "State"
        for change in self._few(changes):
            self._line(_change(change))
        if not changes:
            small = (
                after not in _EMPTY
                and len(state := spaced_json(after)) <= self._room.characters / 4
            )
            self._line(f"unchanged: {state}" if small else "unchanged")

    def _field(self, label: str, value: Json, style: str = "") -> None:
        if value is not None:
            self._label = label
            self._line(value, style=style)

    def _line(self, value: Json, mark: str | Text = "", style: str = "") -> None:
        """A section's label goes on its first line only, so an empty section prints nothing."""
        label = Text.assemble((f"  {self._label} ".ljust(_LABEL_WIDTH), "bold"), mark)
        self._label = ""
        text = self._shorten(redact(spaced_text(value)).rstrip("\n")) or '""'
        self.lines += print_hanging(self._console, label, Text(safe(text), style))

    def _shorten(self, text: str) -> str:
        room = self._room
        if len(text) <= room.characters * _SLACK and text.count("\n") < room.lines * _SLACK:
            return text
        self.shortened = True
        head = "\n".join(text[: room.characters // 2].split("\n")[: room.lines // 2])
        rest = text[len(head) :]
        tail = "\n".join(rest[-room.characters // 2 :].split("\n")[-room.lines // 2 :])
        return f"{head}\n[{plural(len(rest) - len(tail), 'character')} not shown]\n{tail}"

    def _few(self, items: Sequence[T]) -> Iterator[T]:
        if len(items) <= self._room.items:
            yield from items
            return
        self.shortened = True
        half = self._room.items // 2
        yield from items[:half]
        self._line(f"[{len(items) - 2 * half:,} more not shown]", style="dim")
        yield from items[-half:]


def _heading(number: int, record: Record, system: str | None) -> Text:
    if not record.valid:
        outcome = f"INVALID at {brief(spaced_text(record.stage), 40)}", "bold yellow"
    else:
        outcome = ("FAILED", "bold red") if record.failed else ("passed", "bold green")
    facts = [f"case {brief(spaced_text(record.case_id), 200)}"]
    if record.repeat is not None:
        facts.append(f"repeat {brief(spaced_text(record.repeat), 20)}")
    if perturbation := record.get("perturbation"):
        idle = " (which had no effect)" if perturbation.get("applied") is False else ""
        facts.append(f"under {brief(spaced_text(record.perturbation_id))}{idle}")
    if system:
        facts.append(f"system {brief(system)}")
    return Text.assemble((f"Trial {number} ", "bold"), outcome, f"  {', '.join(facts)}")


def _facts(record: Record, others: Sequence[tuple[str, Json]]) -> Iterator[str]:
    if isinstance(seconds := record.execution.get("duration_s"), (int, float)):
        yield f"took {duration(seconds)}"
    for key, value in [("seed", record.get("seed")), ("", record.execution.get("usage")), *others]:
        for name, fact in value.items() if isinstance(value, dict) else [(key, value)]:
            if fact not in _EMPTY:
                yield f"{name} {spaced_text(fact)}"


def _simulated_user(user: Json) -> str | None:
    if not isinstance(user, dict):
        return None
    facts = {"messages": user.get("turns"), "seconds": user.get("duration_s")}
    amounts = {**facts, **mapping(user.get("usage"))}.items()
    ending = _ENDINGS.get(str(user.get("ended")), "was cut short")
    return f"simulated, and {ending}; " + ", ".join(f"{k} {spaced_text(v)}" for k, v in amounts)


def _others(mapping: JsonObject, told: set[str]) -> list[tuple[str, Json]]:
    items = ((key, value) for key, value in mapping.items() if key not in told)
    return [
        (brief(key.replace("_", " "), 30), value) for key, value in items if value not in _EMPTY
    ]


def _change(change: Json) -> str:
    if not isinstance(change, dict) or not isinstance(change.get("path"), list):
        return spaced_text(change)
    place = ".".join(map(spaced_text, change["path"]))
    sides = " -> ".join(spaced_json(change[side]) for side in ("before", "after") if side in change)
    kind = "" if change.get("change") == "modified" else f"{change.get('change')} "
    return f"{place}: {kind}{sides}".removeprefix(": ")
