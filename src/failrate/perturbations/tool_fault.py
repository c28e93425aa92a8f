"""The `tool_fault` perturbation: a tool call times out, fails or returns garbage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from failrate.experiment.trial import ToolFault, Trial
from failrate.jsondata import Json
from failrate.kinds import Block, Key
from failrate.perturbations.base import Scoped

if TYPE_CHECKING:
    from failrate.blocks import Where


class ToolFaultSpec(Block):
    kind: Literal["timeout", "error", "malformed"] = Key(
        "timeout",
        description="The caller gets a `TimeoutError` at once, a `RuntimeError`, or the first "
        "half of the result as text. A `chat` model gets the error as the tool's "
        "result.",
    )
    tool: str | None = Key(None, description="The tool to break. By default, any tool.")
    call: int = Key(1, ge=1, description="Which call of the tool fails, counted from 1.")
    after_effect: bool | None = Key(
        None, description="Whether the tool does its work first. By default, only if malformed."
    )
    message: str | None = Key(None, description="The error's text, or the malformed result.")


@dataclass(kw_only=True, eq=False)
class FaultyTool(Scoped):
    """Sets the trial's tool fault, which fires only if the system goes on to make that call."""

    kind = "tool_fault"
    Options = ToolFaultSpec

    class Keys(Block):
        tool_fault: bool | str | ToolFaultSpec | None = Key(
            None, description="Breaks one call of a tool."
        )

    fault: ToolFault

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        fault = ToolFault(**{"after_effect": value["kind"] == "malformed", **value})
        return cls(fault=fault, **fields)

    def require_reach(self, is_chat: bool, captured: bool, where: Where) -> None:
        if captured and not is_chat and not self.fault.after_effect:
            raise where.error(
                f"`{self.id}` can't stop a tool from running: capture sees only its result.",
                "Add `after_effect: true` for a lost reply, or use `kind: malformed`.",
            )

    async def apply(self, input: Json, trial: Trial) -> object:
        trial.fault = self.fault
        return input
