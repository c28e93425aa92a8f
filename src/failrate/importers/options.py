"""Import options: the flags that settle a file that can be read in more than one way."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass

from failrate.errors import BadInput

_AS_FAILURES = ("failure", "failures", "fail", "failed")
_DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The flags of every command that takes a source, and the keywords of `load`."""

    system: str | None = None
    errors: str | None = None
    case_column: str | None = None
    outcome_column: str | None = None
    repeat_column: str | None = None
    system_column: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    threshold: float | None = None
    scorer: str | None = None
    measurement: str | None = None

    def __post_init__(self) -> None:
        if self.errors not in (None, "invalid", *_AS_FAILURES):
            raise BadInput(f"--errors can't be `{self.errors}`.", "Use `failure` or `invalid`.")
        if self.decimal not in (None, *_DECIMAL_MARKS):
            raise BadInput(f"--decimal can't be `{self.decimal}`.", "Use `point` or `comma`.")
        limit = self.threshold
        if limit is not None and not (isinstance(limit, (int, float)) and math.isfinite(limit)):
            raise BadInput(f"--threshold can't be `{limit}`.", "Give the lowest passing score.")

    @property
    def decimal_mark(self) -> str | None:
        return _DECIMAL_MARKS.get(self.decimal or "")

    @property
    def columns(self) -> list[str]:
        """The columns that the user named."""
        named = (self.case_column, self.outcome_column, self.repeat_column, self.system_column)
        return [name for name in named if name]

    def flags(self) -> list[str]:
        """As they would be typed, so that a suggested command reads a source in the same way."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
