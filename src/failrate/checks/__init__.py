"""The table of the kinds of check. docs/architecture.md says how to add one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from failrate.kinds import Kinds

if TYPE_CHECKING:
    from failrate.experiment.parts import Check

CHECKS: Kinds[Check] = Kinds(
    __name__,
    {
        "equals": "equals:Equals",
        "contains": "contains:Contains",
        "not_contains": "contains:NotContains",
        "regex": "pattern:Regex",
        "number": "number:Number",
        "json_schema": "schema:JsonSchema",
        "expr": "expr:Expr",
        "tool_called": "tool_calls:ToolCalled",
        "tool_not_called": "tool_calls:ToolNotCalled",
        "tool_order": "tool_calls:ToolOrder",
        "unchanged": "state:Unchanged",
        "only_changed": "state:OnlyChanged",
        "command": "command:CommandCheck",
        "python": "python:PythonCheck",
        "judge": "judge.check:JudgeCheck",
    },
)
