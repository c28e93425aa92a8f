"""The `equals` check."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from failrate.checks.builtin import IGNORE_CASE, PASSED, STRICT, BuiltIn
from failrate.checks.values import MISSING, contrast, same, structured
from failrate.errors import BadInput
from failrate.experiment.case import Verdict
from failrate.experiment.changes import differences, identical
from failrate.jsondata import Json
from failrate.kinds import Block, Key

if TYPE_CHECKING:
    from failrate.blocks import Where


@dataclass(kw_only=True, eq=False)
class Equals(BuiltIn):
    kind = "equals"

    class Keys(Block):
        equals: Any = Key(None, description="The value, ignoring space around a text.")
        ignore_case: bool = IGNORE_CASE
        strict: bool = STRICT

    ignore_case: bool = False
    strict: bool = False

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        if value is None and where.document.typed.get(where.keys) == "":
            raise BadInput("`equals` has no value.", "Give one. For null, write `equals: null`.")
        return super().build(value, where, **fields)

    def compile(self, wanted: Json) -> Json:
        if wanted in (None, "") and wanted != self.wanted:
            raise BadInput(f"`{self.wanted}` is empty.", "Fill it in.")
        return wanted

    def must_be_whole(self, wanted: Json, found: Json) -> Json:
        return None  # A cut value equals only another one with the same hash.

    async def decide(self, wanted: Json, found: Json) -> Verdict:
        if identical(wanted, found) or (not self.strict and same(wanted, found, self.ignore_case)):
            return PASSED
        return Verdict(False, _difference(wanted, found))


def _difference(wanted: Json, found: Json) -> str:
    place = ""
    if isinstance(wanted, (dict, list)):
        first = next(differences(wanted, structured(found)), None)
        if first and first["path"]:
            place = f" at {'.'.join(first['path'])}"
            wanted, found = first.get("before", MISSING), first.get("after", MISSING)
    left, right = contrast(wanted, found)
    return f"expected {left}{place}, got {right}"
