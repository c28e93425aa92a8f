"""What the cells of a table's outcome column mean."""

from __future__ import annotations

import re
from enum import IntEnum

from failrate.errors import BadInput
from failrate.files.tables.cells import (
    column_key,
    is_blank,
    read_truth,
    word,
)
from failrate.files.tables.numbers import NumberColumn, Sample
from failrate.files.tables.table import Table
from failrate.jsondata import Json, as_text
from failrate.text import clip


class Outcome(IntEnum):
    PASS = 0
    FAIL = 1
    CRASH = 2
    INVALID = 3
    BLANK = 4
    SKIPPED = 5


def _each(words: str, outcome: Outcome) -> dict[str, Outcome]:
    return dict.fromkeys(words.split(), outcome)


STATES = {
    **_each("error errored err crash crashed exception timeout timedout", Outcome.CRASH),
    **_each("invalid infraerror infrastructureerror gradererror setuperror", Outcome.INVALID),
    **_each("cancelled canceled ratelimit ratelimited throttled", Outcome.INVALID),
    **_each("skip skipped notrun pending xfail xfailed", Outcome.SKIPPED),
}
"""The words, other than a pass or a failure, for how a trial ended."""

# These mean the same under any heading, where `yes` and 1 turn round under `failed`.
_VERDICTS = {
    **_each("pass passed success succeeded correct ok", Outcome.PASS),
    **_each("fail failed failure incorrect wrong", Outcome.FAIL),
}
_INSPECT_LETTERS = {"c": Outcome.PASS, **_each("i p n", Outcome.FAIL)}
_NEGATIVE = re.compile(r"fail|incorrect|wrong|error|unsuccess|unresolved|^not(pass|ok|correct)")
_MOST_REMEMBERED = 10_000


class OutcomeColumn:
    def __init__(self, table: Table, index: int, sample: Sample, threshold: float | None) -> None:
        self.table, self.index, self.threshold = table, index, threshold
        key = column_key(table.columns[index].rpartition(".")[2])
        self.inverted = bool(_NEGATIVE.search(key)) and not re.search("pass.*fail|^no[^t]", key)
        self.known: dict[Json, Outcome] = {}
        """Cells that were read before: a column rarely holds more than a few."""
        self.numbers = NumberColumn(table, sample, index)
        self._number = self.numbers.read
        cells = {as_text(row[index]): row[index] for row in sample if index < len(row)}
        filled = {text for text, cell in cells.items() if not is_blank(cell)}
        self._filled = [
            row[index] for row in sample if index < len(row) and as_text(row[index]) in filled
        ]
        self.words = set(map(word, filled))
        self._letters = {}
        if self.words <= _INSPECT_LETTERS.keys() and self.words & {"c", "i"}:
            self._letters = _INSPECT_LETTERS
        elif not self.words & {"c", "i", "n"}:
            self._letters = {"p": Outcome.PASS}

    @property
    def is_readable(self) -> bool:
        """Whether most of it is outcomes, unlike a `result` column that holds answers."""
        understood = sum(self._meaning(cell) is not None for cell in self._filled)
        return understood > len(self._filled) / 2

    @property
    def is_numeric(self) -> bool:
        numbers = sum(
            self._number(cell) is not None or self.numbers.is_ambiguous(cell)
            for cell in self._filled
        )
        return numbers > len(self._filled) / 2

    @property
    def has_scores(self) -> bool:
        """Whether it holds numbers other than 0 and 1."""
        return self.is_numeric and any(self._number(c) not in (0, 1, None) for c in self._filled)

    @property
    def has_failures(self) -> bool:
        return any(self._meaning(cell) is Outcome.FAIL for cell in self._filled)

    @property
    def has_fractions(self) -> bool:
        """Whether it holds scores that all lie between 0 and 1."""
        return self.has_scores and all(0 <= (self._number(c) or 0) <= 1 for c in self._filled)

    def read(self, cell: Json, line: int | None, row: int) -> Outcome:
        outcome = self._meaning(cell)
        if outcome is None:
            raise self._unreadable(cell, line, row)
        # True equals 1 as a key, but only 1 is held to a threshold.
        kinds = (str, int, float) if self.threshold is None else (str,)
        if isinstance(cell, kinds) and len(self.known) < _MOST_REMEMBERED:
            self.known[cell] = outcome
        return outcome

    def _meaning(self, cell: Json) -> Outcome | None:
        if self.threshold is not None and (score := self._number(cell)) is not None:
            return Outcome((score < self.threshold) != self.inverted)
        if is_blank(cell):
            return Outcome.BLANK
        if self.numbers.is_ambiguous(cell):
            return None
        if isinstance(cell, str):
            key = column_key(word(cell))
            for words in (self._letters, _VERDICTS, STATES):
                if key in words:
                    return words[key]
        number = self._number(cell)
        truth = read_truth(cell if number is None else number)
        return None if truth is None else Outcome(truth == self.inverted)

    def _unreadable(self, cell: Json, line: int | None, row: int) -> BadInput:
        place = "" if line else f" in row {row}"
        said = f"{self.table.names([self.index])} is `{clip(as_text(cell), 40)}`{place}"
        if self._number(cell) is not None:
            cause = f"{said}, a score that doesn't say whether the trial passed."
            return self.table.error(cause, "Give the lowest passing score with --threshold.", line)
        cause, remedy = self.numbers.problem(
            cell,
            "which is neither a pass nor a failure",
            "Write pass or fail (or true, yes, 1 …), or choose with --outcome-column.",
        )
        return self.table.error(f"{said}, {cause}.", remedy, line)
