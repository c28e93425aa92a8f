"""The type of a history, and of one line of a history file."""

from typing import Literal, TypedDict

from failrate.analysis.shapes.common import Bounds, HasWarnings, ValidCounts
from failrate.analysis.shapes.gate import Difference
from failrate.jsondata import JsonObject


class RunFacts(TypedDict):
    id: str  # The same for a run however it is read, so that it counts once.
    started_at: str | None
    path: str
    experiment_id: str
    system: str | None
    invalid: int
    incomplete: str | None  # Why it didn't run all its trials.


class HistoryEntry(RunFacts):
    """One line of a history file. It counts only the trials with no perturbation."""

    format: int
    kind: Literal["failrate-history"]
    setup: JsonObject  # Its settings, labels and hashes, with long values shortened.
    cases: dict[str, list[int]]  # For each case: its valid trials, then its failures.


class HistoryRun(RunFacts, ValidCounts):
    failure_rate: float | None  # The mean over cases. None without a valid trial.
    interval: Bounds | None  # On the failure rate of these cases.


class Level(ValidCounts):
    """The runs on one side of a change, on the cases that both sides have."""

    first_run: int
    last_run: int
    failure_rate: float


class ChangeJson(TypedDict):
    run: int  # The index in `runs` of the first run after it. For a slide, the middle one.
    p_value: float
    kind: Literal["step", "slide"]
    case: str | None  # Set if this case changed, and the suite as a whole didn't.
    cases: list[str]  # The cases that clearly changed with the suite.
    before: Level
    after: Level
    differences: list[Difference]  # Between the last run before and the first run after.


class CaseHistory(TypedDict):
    id: str
    valid: list[int]  # One number for each run.
    failed: list[int]


class HistoryJson(HasWarnings):
    format: int
    sentence: str
    runs: list[HistoryRun]  # Oldest first.
    changes: list[ChangeJson]  # Oldest first.
    cases: list[CaseHistory]  # Those that changed first, then by failure rate.
    extra_spread: float | None  # The day-to-day standard deviation that trials don't explain.
