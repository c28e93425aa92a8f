"""The `tool_called`, `tool_not_called` and `tool_order` checks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from failrate.checks.builtin import PASSED, BuiltIn, one_or_more
from failrate.checks.calls import CallsIn
from failrate.checks.reading import visible
from failrate.checks.values import MISSING, includes, parts, shown, structured
from failrate.errors import BadInput
from failrate.events import ToolCall, as_tool_call, tool_calls
from failrate.experiment.case import NotYet, Verdict
from failrate.experiment.gaps import EvidenceGap, is_marked
from failrate.jsondata import Json, objects
from failrate.kinds import Block, Key
from failrate.text import clip, listing, plural, suggest

_NO_NAME = re.compile(r"""[;,|*+&、，；()\[\]"'\n\t]|_.* | .*_""")
"""What is in a list of names, or in a pattern, and never in one name."""
_PREFIX = re.compile(r"^.*(__|[./:])")


class _Call(NamedTuple):
    tool: str
    arguments: Json
    error: Json
    rejected: bool
    """It was asked for and never ran, as when a model's arguments are broken."""

    unconfirmed: bool
    """The model asked for it, and there is no sign that it ran."""
    elsewhere: bool
    """It was made in a process that the system started."""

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
        name = fields["tool"] = visible(fields["tool"]).strip()
        if _NO_NAME.search(name):
            raise BadInput(
                f"{shown(name)} isn't a tool's name, so no call could match it.",
                'Give the name alone. For two tools or more, give a list: ["a", "b"], in a '
                "table's cell too.",
            )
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

    def wrong_arguments(self, calls: Sequence[_Call]) -> list[str]:
        """The arguments, as `tool.name`, in which the nearest call of the tool differs."""
        wanted = (self.arguments or {}).items()
        misses = (
            [f"{self.tool}.{k}" for k, value in wanted if not includes({k: value}, call.arguments)]
            for call in calls
            if call.tool == self.tool
        )
        return min(misses, key=len, default=[])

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


def _read(call: ToolCall) -> _Call:
    arguments = structured(call["arguments"] or {})
    if isinstance(arguments, dict) and isinstance(call.get("defaults"), dict):
        arguments = {**call["defaults"], **arguments}
    doubts = bool(call.get("rejected")), bool(call.get("unconfirmed"))
    return _Call(call["tool"], arguments, call.get("error"), *doubts, "process" in call)


def _unmet(wanted: list[_Wanted], calls: list[_Call]) -> list[_Wanted]:
    """Those that are left without a call of their own, when as many as possible have one."""
    owners: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for at, call in enumerate(calls):
            if at not in tried and wanted[index].is_met_by(call):
                tried.add(at)
                if at not in owners or place(owners[at], tried):
                    owners[at] = index
                    return True
        return False

    return [item for index, item in enumerate(wanted) if not place(index, set())]


def _only(names: set[str], arguments: Json) -> Json:
    """The arguments that a check names. The others may be any object, such as a connection."""
    if not isinstance(arguments, dict):
        return arguments
    return {name: value for name, value in arguments.items() if name in names or is_marked(name)}


def _require_own_names(wanted: list[_Wanted], calls: list[_Call]) -> None:
    """Frameworks put a server's name before a tool's, so `mcp__shop__refund` may be `refund`."""
    names = {item.tool for item in wanted}
    for tool in {call.tool for call in calls} - names:
        bare = _PREFIX.sub("", tool).strip().casefold()
        if name := next((name for name in names if name.casefold() == bare), None):
            raise EvidenceGap(
                f"`{clip(tool, 80)}` was called, which may be `{name}`. Give the name as it is "
                "logged"
            )


def _what_was_called(calls: Sequence[_Call]) -> str:
    return f"got {listing([str(call) for call in calls], 4)}" if calls else "no tool was called"


@dataclass(kw_only=True, eq=False)
class ToolCalled(BuiltIn):
    kind = "tool_called"
    default_of = "events"

    class Keys(Block):
        tool_called: Any = Key(
            None,
            description="A tool that must be called: its name, or `{tool, arguments, times, "
            "succeeded}`, or a list of those.",
        )

    def compile(self, wanted: Json) -> list[_Wanted]:
        return [_Wanted.read(item) for item in one_or_more(structured(wanted), "the tool's name")]

    def is_about_tools(self) -> bool:
        return True

    def calls_in(self, found: Json) -> list[_Call]:
        # Among events, a call inside a logged message is usually logged again when it runs.
        is_flat = "events" in self.reads and isinstance(found, (list, tuple))
        return list(map(_read, tool_calls(found) if is_flat else CallsIn.of(found).calls))

    async def decide(self, wanted: list[_Wanted], found: Json) -> Verdict:
        calls = self.calls_in(found)
        problems, too_many = [], False
        for item in wanted:
            if item.times is not None and (count := sum(map(item.is_met_by, calls))) != item.times:
                too_many |= count > item.times
                others = [c for c in calls if c.tool == item.tool and not item.is_met_by(c)]
                made = f"; it called {listing([str(call) for call in others], 3)}" if others else ""
                problems.append(
                    f"expected {plural(item.times, 'call')} of {item}, got {count}{made}"
                )
        for item in _unmet([item for item in wanted if item.times is None], calls):
            near = [call for call in calls if call.tool == item.tool]
            which = "another call" if any(map(item.is_met_by, near)) else "a call"
            problems.append(f"expected {which} of {item}; {_what_was_called(near or calls)}")
        if not problems:
            return PASSED
        wrong = sorted({name for item in wanted for name in item.wrong_arguments(calls)})
        details = {"wrong_arguments": wrong} if wrong else None
        reason = "; ".join(dict.fromkeys(problems))
        return (Verdict if too_many else NotYet)(False, reason, details=details)

    def must_be_whole(self, wanted: list[_Wanted], found: Json) -> Json:
        if self.kind == "tool_called" and all(item.times is None for item in wanted):
            return MISSING
        calls = self.calls_in(found)
        if "events" not in self.reads:
            self._require_read(wanted, CallsIn.of(found).unread)
        else:  # Only an event that says it is a call: a log line may well name a tool.
            said = (event for event in objects(found) if event.get("type") == "tool_call")
            self._require_read(wanted, [event for event in said if not as_tool_call(event)])
            written = (e.get("content") for e in objects(found) if e.get("may_hold_calls"))
            unlogged = [item for item in wanted if all(call.tool != item.tool for call in calls)]
            self._require_read(unlogged, list(written))
        if self.kind == "tool_not_called":
            _require_own_names(wanted, calls)
        narrowed = {item.tool for item in wanted if item.arguments}
        named = {name for item in wanted for name in item.arguments or ()}
        read = [_only(named, call.arguments) for call in calls if call.tool in narrowed]
        if self.kind == "tool_not_called" and not all(isinstance(each, dict) for each in read):
            raise EvidenceGap(f"the arguments of a call of {listing(sorted(narrowed))} aren't JSON")
        return read if "events" in self.reads else found

    def _require_read(self, wanted: list[_Wanted], unread: list[Json]) -> None:
        """What isn't in a known shape can hide a call only if it names the tool."""
        for item in wanted:
            name = re.compile(rf"(?<![\w-]){re.escape(item.tool)}(?![\w-])")
            for piece in unread:
                if any(isinstance(part, str) and name.search(part) for part in parts(piece)):
                    raise EvidenceGap(
                        f"{shown(piece)} names {item.tool}, and isn't a tool call in a known "
                        "shape. Point `of` at the calls, each with a `name` and `arguments`"
                    )


@dataclass(kw_only=True, eq=False)
class ToolNotCalled(ToolCalled):
    kind = "tool_not_called"

    class Keys(Block):
        tool_not_called: Any = Key(
            None,
            description="A tool that must not be called: its name, or `{tool, arguments, "
            "succeeded}`, or a list of those.",
        )

    def compile(self, wanted: Json) -> list[_Wanted]:
        return _uncounted(super().compile(wanted))

    def calls_in(self, found: Json) -> list[_Call]:
        return list(map(_read, CallsIn.of(found).calls))

    async def decide(self, wanted: list[_Wanted], found: Json) -> Verdict:
        made = [call for call in self.calls_in(found) if any(item.matches(call) for item in wanted)]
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
        calls = self.calls_in(found)
        if len({call.elsewhere for call in calls if any(s.matches(call) for s in wanted)}) > 1:
            raise EvidenceGap("the order of calls that were made in different processes is unknown")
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
        return NotYet(False, f"expected {wanted[done]}{after}; {_what_was_called(calls)}")


def _uncounted(calls: list[_Wanted]) -> list[_Wanted]:
    if any(call.times is not None for call in calls):
        raise BadInput("`times` goes only with `tool_called`.", "Remove it.")
    return calls
