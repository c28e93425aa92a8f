"""The `drop_field` perturbation: fields are removed from the input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from failrate.experiment.trial import Trial
from failrate.jsondata import Json
from failrate.kinds import Block, Key, Names
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import at_path, whole

if TYPE_CHECKING:
    from failrate.blocks import Where


class DropFieldSpec(Block):
    field: Names = Key(
        min_length=1,
        description="Keys to remove. `to.zip` reaches into a mapping, `items.size` into each item "
        "of a list, and `items.0` into the first.",
    )


@dataclass(kw_only=True, eq=False)
class DropField(Scoped):
    """Removes every one of `fields` that the input has."""

    kind = "drop_field"
    Options = DropFieldSpec

    class Keys(Block):
        drop_field: str | list[str] | DropFieldSpec | None = Key(
            None, description="Removes fields from the input."
        )

    fields: Sequence[str]

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        return cls(fields=value["field"], **fields)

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
