"""The tool calls of one captured trial: what the model asked for, and what came of each."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from failrate.events import Event, ToolCall, ToolOutcome, tool_call, tool_calls
from failrate.experiment.trial import ToolFault, Trial
from failrate.jsondata import Json, JsonObject, as_list, as_text, mapping, to_json
from failrate.llm.builtin_tools import BuiltInCall
from failrate.llm.history import History, Result, as_said
from failrate.net.streams import parse_all

# Most protocols have no mark for a tool's error, and the frameworks begin its text like this.
_ERROR = re.compile(r"Error\b[: ]|An error occurred\b")


@dataclass(slots=True, eq=False)
class _Asked:
    event_id: str
    id: Json
    """None if it can be matched only by its name, its arguments and its order."""
    name: str
    arguments: Json
    earlier: int = 0
    """How many results that look like its own come before that in the conversation."""
    outcome: ToolOutcome | None = None
    """What the model was told of it, which is the sign that it ran."""

    @property
    def ran(self) -> bool:
        return self.outcome is not None

    def fits(self, result: Result) -> bool:
        if self.id is not None:
            return bool(result.id == self.id and result.name in (None, self.name))
        return result.name == self.name and (
            result.arguments is None or (_parsed(result.arguments) or {}) == self.arguments
        )

    def is_like(self, other: _Asked) -> bool:
        return (self.id, self.name) == (other.id, other.name) and (
            self.id is not None or self.arguments == other.arguments
        )


class ToolCalls:
    """Logs each call when the model asks for it, and completes it when a request has its result.

    Only a reply can open a call, so calls in a history that the application wrote are never logged.
    """

    def __init__(self, trial: Trial, add: Callable[[Event], str], fault: ToolFault | None) -> None:
        self._trial, self._add, self._fault = trial, add, fault
        self._asked: list[_Asked] = []
        self._waiting: list[_Asked] = []
        self._towards_fault = 0
        self._struck: tuple[_Asked, Json] | None = None

    def ask(
        self, calls: list[tuple[Json, str, Json, str | None]], history: History | None
    ) -> list[_Asked]:
        """Log one reply's calls: each an id, a name, arguments, and any that weren't JSON."""
        added: list[_Asked] = []
        for id, name, arguments, raw in calls:
            event = tool_call(name, arguments)
            if raw is not None:
                event["raw_arguments"] = raw
            call = _Asked(self._add(to_json(event)), id, name, arguments)
            call.earlier = sum(map(call.is_like, added))
            call.earlier += sum(map(call.fits, history.results)) if history else 0
            added.append(call)
        self._asked += added
        self._waiting += added
        return added

    def built_in(self, seen: BuiltInCall, history: History | None) -> None:
        if seen.name is not None:
            found = self.ask([(seen.id, seen.name, seen.arguments, None)], history)
        else:
            found = [call for call in self._waiting if call.id == seen.id]
        if found and seen.outcome is not None:
            self._complete(found[0], seen.outcome)

    def read(self, history: History, protocol: str) -> bool:
        """Take the results that a request carries. Say whether a tool fault has changed it."""
        found: dict[_Asked, Result] = {}
        taken: set[int] = set()
        # A call that was asked for again is the likelier one to have run.
        for call in reversed(self._waiting):
            fitting = [result for result in history.results if call.fits(result)]
            if call.earlier >= len(fitting) or id(result := fitting[call.earlier]) in taken:
                continue
            if result.step == history.steps or not self._twin_ran(call):
                taken.add(id(result))
                found[call] = result
        # An application that shortens its history moves results up. The newest are still new.
        for call in self._waiting:
            for result in history.results if call.earlier and call not in found else ():
                if result.step == history.steps and id(result) not in taken and call.fits(result):
                    taken.add(id(result))
                    found[call] = result
                    break
        for call in [call for call in self._waiting if call in found]:
            self._answer(call, found[call])
        return self.replace(history, protocol)

    def _twin_ran(self, call: _Asked) -> bool:
        return any(
            other.ran and other.earlier == call.earlier and other.is_like(call)
            for other in self._asked
        )

    def _answer(self, call: _Asked, result: Result) -> None:
        content = result.content
        if _is_parts(content) or "image_url" in mapping(content):
            content = as_said(as_list(content))
        failed = result.holder.get("is_error") or (
            isinstance(content, str) and _ERROR.match(content)
        )
        outcome: ToolOutcome = {"result": _parsed(content)}
        if failed or (result.key == "response" and mapping(content).get("error")):
            outcome = {"error": content or "failed"}
        if (fault := self._fault) and fault.tool in (None, call.name) and result.takes_text:
            self._towards_fault += 1
            if self._towards_fault == fault.call and not self._struck_in_the_tool():
                outcome = {**fault.outcome(call.name, content), "fault": fault.kind}
                self._struck = call, result.content
        self._complete(call, outcome)

    def _struck_in_the_tool(self) -> bool:
        """Whether `@failrate.tool` has injected the fault already."""
        return any("fault" in event for event in self._trial.events)

    def _complete(self, call: _Asked, outcome: ToolOutcome) -> None:
        call.outcome = outcome
        self._waiting.remove(call)
        self._trial.amend(call.event_id, outcome)

    def replace(self, history: History, protocol: str) -> bool:
        """Put the fault in place of the struck call's result, if the request carries that."""
        if self._struck is None:
            return False
        call, real = self._struck
        fitting = [result for result in history.results if call.fits(result)]
        if not fitting or (call.earlier >= len(fitting) and fitting[-1].content != real):
            return False
        result = fitting[min(call.earlier, len(fitting) - 1)]
        if call.id is None and result.content != real:
            return False
        told = call.outcome or {}
        text = f"Error: {told['error']}" if "error" in told else told["result"]
        if protocol == "gemini":
            text = {"error": told["error"]} if "error" in told else {"output": text}
        elif protocol == "anthropic":
            result.holder["is_error"] = "error" in told
        result.holder[result.key] = text
        return True

    def close(self) -> None:
        """Count once what the application logged too, and mark what has no sign that it ran."""
        if not self._asked:
            return
        ours = {call.event_id for call in self._asked}
        others = tool_calls(e for e in self._trial.events if e.get("event_id") not in ours)
        logged = [other for other in others if other.get("by") != "user"]
        left = sorted(self._asked, key=lambda call: not call.ran) if logged else self._asked
        for same in (_equal, _agree) if logged else ():
            left = [call for call in left if not self._merge(call, logged, same)]
        for call in left:
            # A result beside a log of other arguments is one run. What was asked for still shows.
            if not call.ran or _take(call, logged, lambda asked, given: True):
                self._trial.amend(call.event_id, {"unconfirmed": True})

    def _merge(
        self, call: _Asked, logged: list[ToolCall], same: Callable[[Json, Json], bool]
    ) -> bool:
        if (twin := _take(call, logged, same)) is not None:
            told = call.outcome or {}
            adds = "fault" in told or not {"result", "error"} & twin.keys()
            self._trial.note(
                "merge", (call.event_id, twin.get("event_id"), to_json(told) if adds else {})
            )
        return twin is not None


def _take(
    call: _Asked, logged: list[ToolCall], same: Callable[[Json, Json], bool]
) -> ToolCall | None:
    for position, other in enumerate(logged):
        if other["tool"] == call.name and same(call.arguments, _parsed(other["arguments"])):
            return logged.pop(position)
    return None


def _equal(asked: Json, given: Json) -> bool:
    return bool(asked == given)


def _agree(asked: Json, given: Json) -> bool:
    """Whether a function got what was asked for, allowing for added values and changed types."""
    if not isinstance(asked, dict) or not isinstance(given, dict):
        return bool(asked == given) or as_text(asked) == as_text(given)
    return all(key in given and _agree(value, given[key]) for key, value in asked.items())


def _is_parts(content: Json) -> bool:
    return isinstance(content, list) and all("type" in mapping(part) for part in content)


def _parsed(value: Json) -> Json:
    """The object or list that a text holds, as tools' results and arguments often do."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        parsed: list[JsonObject] = parse_all([value.encode()])[0]
        return parsed[0] if parsed else value
    return value
