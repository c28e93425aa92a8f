"""The `equals` check."""

from __future__ import annotations

import os
from dataclasses import dataclass

from failrate.checks.builtin import PASSED, BuiltIn
from failrate.checks.values import MISSING, same, shown, shown_around, structured
from failrate.errors import BadInput
from failrate.experiment.case import Verdict
from failrate.experiment.changes import differences, identical
from failrate.jsondata import Json

_FITS_IN_A_REASON = 80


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
    """Long values are shown where they first differ, since their beginnings may be the same."""
    if isinstance(wanted, str) and isinstance(found, str):
        at = len(os.path.commonprefix([wanted, found]))
        if at > _FITS_IN_A_REASON:
            return f"expected {shown_around(wanted, at, at)}, got {shown_around(found, at, at)}"
    elif isinstance(wanted, (dict, list)):
        first = next(differences(wanted, structured(found)), None)
        if first and first["path"]:
            left, right = (shown(first.get(side, MISSING)) for side in ("before", "after"))
            return f"expected {left} at {'.'.join(first['path'])}, got {right}"
    return f"expected {shown(wanted)}, got {shown(found)}"
