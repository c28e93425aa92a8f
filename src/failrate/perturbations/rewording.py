"""The `rewording` perturbation: the same request in other words, which the case supplies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from failrate.experiment.case import Case
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, to_json
from failrate.kinds import Block, Key
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import request, whole

if TYPE_CHECKING:
    from failrate.blocks import Where


class RewordingSpec(Block):
    field: str | None = Key(None, description="The field that a text rewording replaces.")


@dataclass(kw_only=True, eq=False)
class Rewording(Scoped):
    """Sends a case's rewordings in turn, since drawing them could leave one untried."""

    kind = "rewording"
    Options = RewordingSpec

    class Keys(Block):
        rewording: bool | str | RewordingSpec | None = Key(
            None,
            description="Sends the case's `rewordings` in turn. A mapping is laid over the "
            "input's keys, and a list replaces all the turns. Cases with none are "
            "left out.",
        )

    field: str | None = None

    @classmethod
    def long_form(cls, value: Any, where: Where) -> Any:
        if isinstance(value, (list, tuple)):
            remedy = "List them under the case's `rewordings`, and write `rewording: true` here."
            raise where.error("each case brings its own rewordings.", remedy)
        return super().long_form(value, where)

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
