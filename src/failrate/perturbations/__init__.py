"""The table of the kinds of perturbation. docs/architecture.md says how to add one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from failrate.kinds import Kinds

if TYPE_CHECKING:
    from failrate.perturbations.base import Scoped

PERTURBATIONS: Kinds[Scoped] = Kinds(
    __name__,
    {
        "rewording": "rewording:Rewording",
        "typos": "typos:Typos",
        "drop_field": "drop_field:DropField",
        "distractor": "distractor:Distractor",
        "tool_fault": "tool_fault:FaultyTool",
        "model_fault": "model_fault:FaultyModel",
        "python": "python:PythonPerturbation",
    },
)
