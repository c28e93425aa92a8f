"""One trial, told so that it is plain why it passed, failed or was invalid."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from failrate.experiment.changes import differences
from failrate.jsondata import Json, JsonObject, as_list
from failrate.records import Record
from failrate.redaction import redact
from failrate.report.terminal.layout import brief, print_hanging, safe
from failrate.text import duration, plural

_LABEL_WIDTH = 12
_SLACK = 1.3
"""A value this little over its room is shown whole: the note would save nothing."""
_EMPTY: tuple[Json, ...] = (None, [], {})
_TOLD_EVIDENCE = {"input", "output", "events", "before", "after", "changes", "turns"}
_TOLD_EXECUTION = {"stage", "started_at", "duration_s", "executed", "error", "printed", "usage"}
_FINISHES = {"length": "the reply was cut at the token limit", "refusal": "the model refused"}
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
    """Long values lose their middles: a traceback or a conversation is decided at its end."""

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
        for key, value in self._few(_others(record.evidence, _TOLD_EVIDENCE)):
            self._field(key, value)
        self._field("Printed", record.execution.get("printed"))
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
            words = _text(check.get("name") or "unnamed check")
            if check.get("constraint"):
                words += f" (constraint, {check.get('severity') or 'unstated'} severity)"
            if check.get("reason"):
                words += f": {_text(check['reason'])}"
            self._line(words, Text(mark, style))
            if passed is not True and check.get("details"):
                self._line(check["details"], " " * len(mark), "dim")

    def _error(self, error: Json, reason: str | None) -> None:
        details = error if isinstance(error, dict) else {"message": error}
        self._label = "Error"
        told = _text(reason or "")
        parts = [_text(details[key]) for key in ("kind", "message") if details.get(key)]
        if any(part not in told for part in parts):
            self._line(parts[0] if parts[-1] in told else ": ".join(parts))
        if details.get("detail"):
            self._line(_text(details["detail"]).rstrip())

    def _exchange(self, evidence: JsonObject, case: JsonObject) -> None:
        """The input, what happened on the way, and the output, with nothing said twice."""
        sent, output = evidence.get("input", case.get("input")), evidence.get("output")
        events, turns = as_list(evidence.get("events")), as_list(evidence.get("turns"))
        if turns:
            events = _with_turns(events, turns)
        else:
            self._field("Input", sent)
            spoken = [event for event in events if _is(event, "message")]
            echoes = [event for event in spoken[:2] if event.get("content") == sent]
            echoes += [event for event in spoken[-1:] if event.get("content") == output]
            events = [event for event in events if not any(event is echo for echo in echoes)]
        self._label = "Steps"
        for event in self._few([event for event in events if not _is_routine(event)]):
            self._event(event)
        said = any(
            _is(event, "message") and event.get("content") == output for event in events[-3:]
        )
        if "output" in evidence and not (turns or (output and said)):
            self._field("Output", "(none)" if output is None else output)
        self._field("Expected", case.get("expected"))

    def _event(self, event: Json) -> None:
        if _is(event, "tool_call"):
            self._tool_call(event)
        elif _is(event, "message"):
            self._line(
                event.get("content"), Text(f"{brief(_text(event.get('role')), 20)}: ", "cyan")
            )
        elif _is(event, "log") and len(event) == 2 and "message" in event:
            self._line(event["message"], Text("log: ", "cyan"))
        elif _is(event, "model_call"):
            finish = _text(event["finish"])
            self._line(_FINISHES.get(finish, f"the reply ended with `{finish}`"), style="yellow")
        else:
            self._line(event)

    def _tool_call(self, event: JsonObject) -> None:
        arguments = event.get("raw_arguments") or event.get("arguments")
        if isinstance(arguments, dict):
            arguments = ", ".join(f"{key}={_json(value)}" for key, value in arguments.items())
        self._line(f"{event.get('tool')}({_text(arguments or '')})", Text("tool: ", "cyan"))
        if event.get("fault"):
            self._line(event["fault"], Text("  injected fault: ", "yellow"))
        if event.get("error") is not None:
            self._line(event["error"], Text("  error: ", "red"))
        elif "result" in event:
            self._line(event["result"], "  gave: ")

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
            small = after not in _EMPTY and len(state := _json(after)) <= self._room.characters / 4
            self._line(f"unchanged: {state}" if small else "unchanged")

    def _field(self, label: str, value: Json, style: str = "") -> None:
        if value is not None:
            self._label = label
            self._line(value, style=style)

    def _line(self, value: Json, mark: str | Text = "", style: str = "") -> None:
        """A section's label goes on its first line only, so an empty section prints nothing."""
        label = Text.assemble((f"  {self._label} ".ljust(_LABEL_WIDTH), "bold"), mark)
        self._label = ""
        text = self._shorten(redact(_text(value)).rstrip("\n")) or '""'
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

    def _few(self, items: Sequence[Json]) -> Iterator[Json]:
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
        outcome = f"INVALID at {brief(_text(record.stage), 40)}", "bold yellow"
    else:
        outcome = ("FAILED", "bold red") if record.failed else ("passed", "bold green")
    facts = [f"case {brief(_text(record.case_id), 200)}"]
    if record.repeat is not None:
        facts.append(f"repeat {brief(_text(record.repeat), 20)}")
    if perturbation := record.get("perturbation"):
        idle = " (which had no effect)" if perturbation.get("applied") is False else ""
        facts.append(f"under {brief(_text(record.perturbation_id))}{idle}")
    if system:
        facts.append(f"system {brief(system)}")
    return Text.assemble((f"Trial {number} ", "bold"), outcome, f"  {', '.join(facts)}")


def _facts(record: Record, others: Sequence[tuple[str, Json]]) -> Iterator[str]:
    if isinstance(seconds := record.execution.get("duration_s"), (int, float)):
        yield f"took {duration(seconds)}"
    for key, value in [("seed", record.get("seed")), ("", record.execution.get("usage")), *others]:
        for name, fact in value.items() if isinstance(value, dict) else [(key, value)]:
            if fact not in _EMPTY:
                yield f"{name} {_text(fact)}"


def _with_turns(events: list[Json], turns: list[Json]) -> list[Json]:
    """Weave a scripted conversation into the events, unless they already tell it."""
    if any(_is(event, "message") for event in events):
        return events
    script: list[Json] = []
    for turn in turns:
        turn = turn if isinstance(turn, dict) else {"input": turn}
        script.append({"type": "message", "role": "user", "content": turn.get("input")})
        script.append({"type": "message", "role": "assistant", "content": turn.get("output")})
    return [*script[:-1], *events, script[-1]]


def _is(event: Json, kind: str) -> bool:
    return isinstance(event, dict) and event.get("type") == kind


def _is_routine(event: Json) -> bool:
    """A model call that ended as usual, or the empty message that goes with a tool call."""
    if _is(event, "model_call"):
        return event.get("finish") in (None, "stop", "tool_calls")
    return _is(event, "message") and event.get("content") in (None, "")


def _others(mapping: JsonObject, told: set[str]) -> list[tuple[str, Json]]:
    items = ((key, value) for key, value in mapping.items() if key not in told)
    return [
        (brief(key.replace("_", " "), 30), value) for key, value in items if value not in _EMPTY
    ]


def _change(change: Json) -> str:
    if not isinstance(change, dict) or not isinstance(change.get("path"), list):
        return _text(change)
    place = ".".join(map(_text, change["path"]))
    sides = " -> ".join(_json(change[side]) for side in ("before", "after") if side in change)
    kind = "" if change.get("change") == "modified" else f"{change.get('change')} "
    return f"{place}: {kind}{sides}".removeprefix(": ")


def _text(value: Json) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: Json) -> str:
    """With spaces, unlike `as_text`, so that a long value has places to wrap."""
    return json.dumps(value, ensure_ascii=False)
