"""A field that the user left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from failrate.experiment.trial import Trial
from failrate.jsondata import Json
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import at_path, whole


@dataclass(kw_only=True, eq=False)
class DropField(Scoped):
    """Removes every one of `fields` that the input has."""

    kind = "drop_field"

    fields: Sequence[str]

    async def apply(self, input: Json, trial: Trial) -> object:
        root = whole(input)
        found = {
            (id(place.holder), place.key): place
            for field in self.fields
            for place in at_path(root, field)
        }
        # A list's last items go first, so that the others keep their numbers.
        for place in sorted(found.values(), key=lambda p: -p.key if isinstance(p.key, int) else 0):
            del place.holder[place.key]
        return input
