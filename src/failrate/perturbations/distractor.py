"""An irrelevant document beside the request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from failrate.experiment.trial import Trial
from failrate.jsondata import Json
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import at_path, request, whole

STOCK_DOCUMENTS = (
    "Building notice: the east stairwell is being repainted this month. The handrails may be "
    "wet in the mornings, and the lift beside the post room runs as usual.",
    "From a gardening newsletter: tomatoes ripen best in steady warmth. Uneven watering splits "
    "the fruit, and a layer of straw keeps the soil from drying out between showers.",
    "Museum guide, upper gallery: the ship models were built by retired sailors. Their rigging "
    "is waxed linen, and the hulls are pear wood, which holds a fine edge.",
)


@dataclass(kw_only=True, eq=False)
class Distractor(Scoped):
    """Adds one of `documents` to the request's text, or to a list of documents at `field`."""

    kind = "distractor"

    documents: Sequence[str]
    field: str | None = None
    position: str | None = None
    """`before` or `after`. Without it, each trial draws one."""

    async def apply(self, input: Json, trial: Trial) -> object:
        random = self.random(trial)
        document = random.choice(self.documents)
        root = whole(input)
        named = at_path(root, self.field) if self.field else []
        if named and isinstance(items := named[0].value, list):
            ends = {"before": 0, "after": len(items)}
            items.insert(ends.get(self.position or "", random.randint(0, len(items))), document)
        elif place := request(root, self.field):
            before = (self.position or random.choice(("before", "after"))) == "before"
            place.put("\n\n".join((document, place.value) if before else (place.value, document)))
        elif isinstance(input, dict) and input.get(self.field or "document") is None:
            input[self.field or "document"] = document
        return root.value
