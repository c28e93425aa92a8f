"""The `tool_called`, `tool_not_called` and `tool_order` checks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from failrate.checks.builtin import PASSED, BuiltIn, one_or_more, verdict_on
from failrate.checks.values import MISSING, includes, shown, structured
from failrate.errors import BadInput
from failrate.events import tool_calls
from failrate.experiment.case import Verdict
from failrate.jsondata import Json
from failrate.kinds import Block, Key
from failrate.text import clip, listing, plural, suggest


class _Call(NamedTuple):
    tool: str
    arguments: Json
    error: Json
    rejected: bool
    """It was asked for and never ran, as when a model's arguments are broken."""

    unconfirmed: bool
    """The model asked for it, and there is no sign that it ran."""

    @property
    def ran(self) -> bool:
        return not (self.rejected or self.unconfirmed)

    def __str__(self) -> str:
        if self.unconfirmed and not self.rejected:
            asked = ", which the model asked for, with no sign that it ran"
            return _call_text(self.tool, self.arguments) + asked
        outcome = "was rejected" if self.rejected else "failed"
        failed = f", which {outcome} ({shown(self.error, 60)})" if self.error else ""
        return _call_text(self.tool, self.arguments) + failed


@dataclass(frozen=True)
class _Wanted:
    tool: str
    arguments: Json = None
    times: int | None = None
    succeeded: bool | None = None

    @classmethod
    def read(cls, value: Json) -> _Wanted:
        fields = dict(value) if isinstance(value, dict) else {"tool": value}
        if unknown := sorted(fields.keys() - cls.__annotations__):
            remedy = suggest(unknown[0], cls.__annotations__)
            raise BadInput(f"unknown key `{unknown[0]}` in a tool call.", remedy)
        if not isinstance(fields.get("tool"), str) or not fields["tool"].strip():
            raise BadInput("a tool call has no tool's name.", "Write {tool: NAME, arguments: ...}.")
        for key, kind, remedy in (
            ("arguments", dict, "Give a mapping of names to values."),
            ("times", int, "Give a whole number."),
            ("succeeded", bool, "Give true or false."),
        ):
            if key in fields and type(structured(fields[key])) is not kind:
                raise BadInput(f"`{key}` can't be {shown(fields[key])}.", remedy)
        return cls(**{key: structured(item) for key, item in fields.items()})

    def matches(self, call: _Call) -> bool:
        return (
            call.tool == self.tool
            and (not self.arguments or includes(self.arguments, call.arguments))
            and self.succeeded in (None, not call.error)
        )

    def is_met_by(self, call: _Call) -> bool:
        return call.ran and self.matches(call)

    def __str__(self) -> str:
        outcome = {None: "", True: " that succeeds", False: " that fails"}[self.succeeded]
        return (_call_text(self.tool, self.arguments) if self.arguments else self.tool) + outcome


def _call_text(tool: str, arguments: Json) -> str:
    if not isinstance(arguments, dict):
        return f"{tool}({shown(arguments, 60)})"
    pairs = ", ".join(f"{name}={shown(value, 40)}" for name, value in arguments.items())
    return f"{tool}({clip(pairs, 100)})"


def _calls(events: Json) -> list[_Call]:
    events = structured(events)
    calls = []
    for call in tool_calls(events if isinstance(events, (list, tuple)) else [events]):
        arguments = structured(call["arguments"])
        if isinstance(arguments, dict) and isinstance(call.get("defaults"), dict):
            arguments = {**call["defaults"], **arguments}
        doubts = bool(call.get("rejected")), bool(call.get("unconfirmed"))
        calls.append(_Call(call["tool"], arguments, call.get("error"), *doubts))
    return calls


def _what_was_called(calls: Sequence[_Call]) -> str:
    return f"got {listing([str(call) for call in calls], 4)}" if calls else "no tool was called"


@dataclass(kw_only=True, eq=False)
class ToolCalled(BuiltIn):
    kind = "tool_called"
    default_of = "events"

    class Keys(Block):
        tool_called: Any = Key(None, description="A name, or {tool, arguments, times, succeeded}.")

    def compile(self, wanted: Json) -> list[_Wanted]:
        return [_Wanted.read(item) for item in one_or_more(structured(wanted), "the tool's name")]

    async def decide(self, wanted: list[_Wanted], found: Json) -> Verdict:
        calls = _calls(found)
        return verdict_on(filter(None, (self._problem(item, calls) for item in wanted)))

    def must_be_whole(self, wanted: list[_Wanted], found: Json) -> Json:
        if self.kind == "tool_called" and all(item.times is None for item in wanted):
            return MISSING
        if self.of not in (None, "events"):
            return found
        narrowed = {item.tool for item in wanted if item.arguments}
        return [call.arguments for call in _calls(found) if call.tool in narrowed]

    def _problem(self, wanted: _Wanted, calls: list[_Call]) -> str | None:
        count = sum(map(wanted.is_met_by, calls))
        if wanted.times is not None and count != wanted.times:
            return f"expected {plural(wanted.times, 'call')} of {wanted}, got {count}"
        if wanted.times is None and not count:
            near = [call for call in calls if call.tool == wanted.tool]
            return f"expected a call of {wanted}; {_what_was_called(near or calls)}"
        return None


@dataclass(kw_only=True, eq=False)
class ToolNotCalled(ToolCalled):
    kind = "tool_not_called"

    class Keys(Block):
        tool_not_called: Any = Key(None, description="A name, or {tool, arguments, succeeded}.")

    def compile(self, wanted: Json) -> list[_Wanted]:
        return _uncounted(super().compile(wanted))

    async def decide(self, wanted: list[_Wanted], found: Json) -> Verdict:
        made = [call for call in _calls(found) if any(item.matches(call) for item in wanted)]
        if made:
            return Verdict(False, f"called {listing([str(call) for call in made], 3)}")
        return PASSED


@dataclass(kw_only=True, eq=False)
class ToolOrder(ToolCalled):
    """The `tool_order` check: each is first called after the one before. Others may intervene."""

    kind = "tool_order"

    class Keys(Block):
        tool_order: Any = Key(None, description="Tools that must be called, in this order.")

    def compile(self, wanted: Json) -> list[_Wanted]:
        steps = _uncounted(super().compile(wanted))
        if len(steps) < 2 and wanted == self.wanted:
            raise BadInput("an order needs two tools or more.", "Write [first_tool, second_tool].")
        return steps

    async def decide(self, wanted: list[_Wanted], found: Json) -> Verdict:
        calls = _calls(found)
        done = 0
        for call in (call for call in calls if call.ran):
            if done < len(wanted) and wanted[done].matches(call):
                done += 1
            elif not any(step.matches(call) for step in wanted[:done]) and any(
                step.matches(call) for step in wanted[done:]
            ):
                return Verdict(False, f"called {call} before {wanted[done]}")
        if done == len(wanted):
            return PASSED
        after = f" after {wanted[done - 1]}" if done else ""
        return Verdict(False, f"expected {wanted[done]}{after}; {_what_was_called(calls)}")


def _uncounted(calls: list[_Wanted]) -> list[_Wanted]:
    if any(call.times is not None for call in calls):
        raise BadInput("`times` goes only with `tool_called`.", "Remove it.")
    return calls
