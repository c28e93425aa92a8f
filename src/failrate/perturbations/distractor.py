"""The `distractor` perturbation: an irrelevant document is added to the request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from failrate.experiment.trial import Trial
from failrate.files.text import read_text
from failrate.jsondata import MAX_SIZE, Json, JsonObject
from failrate.kinds import Block, Key, Names
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import at_path, request, whole

if TYPE_CHECKING:
    from failrate.blocks import Where

_FILE_NAME = re.compile(r"\S+\.(txt|md|rst|html?|json|csv|eml)", re.IGNORECASE)

STOCK_DOCUMENTS = (
    "Building notice: the east stairwell is being repainted this month. The handrails may be "
    "wet in the mornings, and the lift beside the post room runs as usual.",
    "From a gardening newsletter: tomatoes ripen best in steady warmth. Uneven watering splits "
    "the fruit, and a layer of straw keeps the soil from drying out between showers.",
    "Museum guide, upper gallery: the ship models were built by retired sailors. Their rigging "
    "is waxed linen, and the hulls are pear wood, which holds a fine edge.",
)


class DistractorSpec(Block):
    text: Names = Key([], description="The document, or several to draw from.")
    file: Names = Key([], description="A file that holds a document, or several.")
    field: str | None = Key(None, description="The text or list to add the document to.")
    position: Literal["before", "after"] | None = Key(
        None, description="Which side of the request it goes. By default, each trial draws one."
    )


@dataclass(kw_only=True, eq=False)
class Distractor(Scoped):
    """Adds one of `documents` to the request's text, or to a list of documents at `field`."""

    kind = "distractor"
    Options = DistractorSpec

    class Keys(Block):
        distractor: bool | str | list[str] | DistractorSpec | None = Key(
            None,
            description="Adds an irrelevant document to the request. `true` uses stock paragraphs "
            "in English.",
        )

    documents: Sequence[str]
    field: str | None = None
    position: str | None = None
    """`before` or `after`. Without it, each trial draws one."""

    @classmethod
    def long_form(cls, value: Any, where: Where) -> Any:
        is_file = isinstance(value, str) and _FILE_NAME.fullmatch(value)
        return super().long_form({"file": value} if is_file else value, where)

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        placing = {name: value.get(name) for name in ("field", "position")}
        return cls(documents=_documents(value, where), **placing, **fields)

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


def _documents(options: JsonObject, where: Where) -> list[str]:
    files = [read_text(where.path(name), MAX_SIZE).strip() for name in options.get("file", ())]
    documents = [*options.get("text", ()), *(text.replace("\r\n", "\n") for text in files)]
    if not all(document.strip() for document in documents):
        raise where.error("a distractor's document is empty.", "Give it some text, or write true.")
    return documents or list(STOCK_DOCUMENTS)
