"""A case, the evidence of one trial of it, and a check's verdict on that evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from failrate.events import without_id
from failrate.jsondata import Json, JsonObject, objects


@dataclass(frozen=True)
class Case:
    """One situation that the system is tried in, again and again.

    With `turns` it is a scripted conversation, and `input` is that list of messages. `user` holds
    a simulated user's private instructions.
    """

    id: str
    input: Json = None
    expected: Json = None
    _: KW_ONLY
    metadata: Mapping[str, Json] = field(default_factory=dict)
    tags: Sequence[str] = ()
    turns: Sequence[Json] | None = None
    trials: int | None = None
    checks: Sequence[Any] = ()
    advisory: bool = False
    weight: float | None = None
    rewordings: Sequence[Json] = ()
    max_failure_rate: float | str | None = None
    user: Json = None

    def to_dict(self) -> JsonObject:
        """The keys that are set, as a spec would write them."""
        result: JsonObject = {"id": self.id}
        for name in _OPTIONAL:
            value = getattr(self, name)
            unset = value is None or (name in _EMPTY_BY_DEFAULT and not value)
            if not unset and not (name == "input" and value == self.turns):
                result[name] = list(value) if isinstance(value, tuple) else value
        return result


_OPTIONAL = [item.name for item in fields(Case)][1:]
_EMPTY_BY_DEFAULT = {"metadata", "tags", "checks", "advisory", "rewordings"}


@dataclass(frozen=True)
class Evidence:
    """All that a check may read. It is what the record stores, so a run can be measured again."""

    case: Case
    output: Json = None
    events: Sequence[JsonObject] = ()
    before: Json = None
    after: Json = None
    input: Json = None
    """The input as it was sent, which a perturbation may have changed."""
    changes: Json = None
    """What differs between `before` and `after`, where the environment can tell."""
    turns: Sequence[JsonObject] | None = None
    """Each `input` and `output` of a conversation."""
    _: KW_ONLY
    gaps: Sequence[JsonObject] = ()
    """What was dropped or couldn't be read: each has a `part` and a `reason`."""
    tool_calls_logged: bool = False
    """Whether the system is known to report its tool calls, even if it made none."""
    duration_s: float | None = None
    """The seconds that the system took."""
    usage: Mapping[str, float] = field(default_factory=dict)
    """What the system used, as far as that is known: `input_tokens`, `output_tokens`, `cost`."""
    commands: Sequence[JsonObject] = ()
    """In a stored trial, the exit code and output of each `command` check."""

    @classmethod
    def stored(
        cls, case: Case, evidence: JsonObject, execution: JsonObject | None = None
    ) -> Evidence:
        """From a record's `evidence` and `execution_metadata`.

        Events lose their ids here, so that no check can match on one by accident.
        """
        get, execution = evidence.get, execution or {}
        events = get("events") or []
        output, turns = get("output"), get("turns")
        if turns and output == [turn.get("output") for turn in objects(turns)]:
            output = output[-1]  # Older runs hold every reply here.
        return cls(
            case,
            output,
            [*map(without_id, events)] if isinstance(events, list) else events,
            get("before"),
            get("after"),
            get("input", case.input),
            get("changes"),
            turns,
            gaps=objects(get("gaps")) if "gaps" in evidence else (),
            tool_calls_logged=get("tool_calls_logged") is True,
            duration_s=execution.get("duration_s"),
            usage=execution.get("usage") or {},
            commands=objects(get("commands")) if "commands" in evidence else (),
        )

    def to_dict(self) -> JsonObject:
        """What a JMESPath expression sees."""
        return {**vars(self), "case": self.case.to_dict()}


@dataclass(frozen=True)
class Verdict:
    """A check's answer, and why."""

    passed: bool
    reason: str | None = None
    details: JsonObject | None = field(default=None, kw_only=True)
    """Anything more to keep in the record, such as a judge's votes."""
    score: float | None = field(default=None, kw_only=True)
    """A number to report and compare beside the verdict. Higher is better."""

    def __bool__(self) -> bool:
        return bool(self.passed)


class NotYet(Verdict):
    """A failure only because something hasn't happened. In a trial cut short it is no violation."""
