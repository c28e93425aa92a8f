"""A tool that times out, fails or returns garbage."""

from __future__ import annotations

from dataclasses import dataclass

from failrate.experiment.trial import ToolFault, Trial
from failrate.jsondata import Json
from failrate.perturbations.base import Scoped


@dataclass(kw_only=True, eq=False)
class FaultyTool(Scoped):
    """Arms the trial. The fault fires only if the system goes on to make that call."""

    kind = "tool_fault"

    fault: ToolFault

    async def apply(self, input: Json, trial: Trial) -> object:
        trial.fault = self.fault
        return input
