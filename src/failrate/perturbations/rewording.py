"""The same request in other words, which the case itself supplies."""

from __future__ import annotations

from dataclasses import dataclass

from failrate.experiment.case import Case
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, to_json
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import request, whole


@dataclass(kw_only=True, eq=False)
class Rewording(Scoped):
    """Takes a case's rewordings in turn, since drawing them could leave one untried."""

    kind = "rewording"

    field: str | None = None

    def applies_to(self, case: Case) -> bool:
        return bool(case.rewordings) and super().applies_to(case)

    async def apply(self, input: Json, trial: Trial) -> object:
        rewordings = trial.case.rewordings
        wording = to_json(rewordings[trial.repeat % len(rewordings)])
        if isinstance(wording, dict) and isinstance(input, dict):
            return {**input, **wording}
        if not isinstance(wording, str) or not isinstance(input, (dict, list)):
            return wording
        root = whole(input)
        if place := request(root, self.field):
            place.put(wording)
        return root.value
