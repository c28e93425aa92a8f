"""The `equals` check."""

from __future__ import annotations

from dataclasses import dataclass

from failrate.checks.builtin import PASSED, BuiltIn
from failrate.checks.values import MISSING, contrast, same, structured
from failrate.errors import BadInput
from failrate.experiment.case import Verdict
from failrate.experiment.changes import differences, identical
from failrate.jsondata import Json


@dataclass(kw_only=True, eq=False)
class Equals(BuiltIn):
    kind = "equals"

    ignore_case: bool = False
    strict: bool = False

    def compile(self, wanted: Json) -> Json:
        if wanted in (None, "") and wanted != self.wanted:
            raise BadInput(f"`{self.wanted}` is empty.", "Fill it in.")
        return wanted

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
