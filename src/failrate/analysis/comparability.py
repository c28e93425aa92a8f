"""Warn when the order of execution shows that the trials were not repeats of one experiment."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from failrate.analysis.counts import Counts, trial_number
from failrate.records import Notice, Record
from failrate.stats._numeric import numpy
from failrate.stats.comparability import MOST_SHUFFLED, Patterns, find_patterns
from failrate.text import percent


class OrderCollector:
    """Keeps each valid trial's condition, outcome, number and start: 21 bytes a trial."""

    def __init__(self) -> None:
        self._position = 0
        self._indices: dict[str, int] = {}
        self._conditions = array("i")
        self._failures = array("b")
        self._numbers = array("q")
        self._starts: array[float] | None = array("d")

    def add(self, record: Record) -> None:
        self._position += 1
        if record["status"] != "valid":
            return
        indices = self._indices
        self._conditions.append(indices.setdefault(record["condition_id"], len(indices)))
        self._failures.append(record["measurement"]["failure"])
        self._numbers.append(trial_number(record, self._position))
        if self._starts is not None:
            try:
                start = datetime.fromisoformat(record["execution_metadata"]["started_at"])
                self._starts.append(start.timestamp())
            except (KeyError, TypeError, ValueError, OverflowError, OSError):
                self._starts = None

    def notices(self, tallies: Iterable[Counts]) -> list[Notice]:
        if not any(0 < tally.failed < tally.valid for tally in tallies):
            return []
        np = numpy()
        stretches = 1 + np.count_nonzero(np.diff(self._conditions))
        if 1 < stretches == len(self._indices):  # Sorted by case, which says nothing of time.
            return []
        # Records are written as trials end. With several in flight, slow failures would bunch
        # up behind quick passes, so the order that counts is the one in which they started.
        order = slice(None) if self._starts is None else np.argsort(self._starts, kind="stable")
        columns = self._conditions, self._failures, self._numbers
        return list(_describe(*(np.asarray(column)[order] for column in columns)))


@lru_cache(maxsize=2)  # A run's summary and its gate ask the same question.
def _shuffled(conditions: bytes, failures: bytes) -> Patterns:
    return find_patterns(array("i", conditions), array("b", failures))


def _describe(conditions: Any, failures: Any, numbers: Any) -> Iterator[Notice]:
    np = numpy()
    small = len(failures) <= MOST_SHUFFLED
    found = (
        _shuffled(conditions.tobytes(), failures.tobytes())
        if small
        else find_patterns(conditions, failures)
    )
    if found.burst is not None:
        first, last = found.burst
        inside, named = failures[first : last + 1], numbers[first : last + 1]
        outside = np.concatenate([failures[:first], failures[last + 1 :]])
        yield Notice(
            "burst",
            f"Failures came in a burst: {_share(inside)} from trial {named.min()} to trial "
            f"{named.max()}, against {_share(outside)} otherwise. Look for an outage; if there "
            "was one, these failures are one event, so run again.",
        )
    if found.drift is not None:
        yield Notice(
            "drift",
            f"The failure rate moved during the run: {_share(failures[: found.drift])} before "
            f"trial {numbers[found.drift]}, then {_share(failures[found.drift :])}. One rate "
            "describes neither part. Find what changed, and run again.",
        )
    if found.dependence:
        follows = failures[1:]
        yield Notice(
            "dependence",
            f"Outcomes {'come in streaks' if found.dependence > 0 else 'alternate'}: "
            f"{_share(follows[failures[:-1] == 1])} failed after a failure, and "
            f"{_share(follows[failures[:-1] == 0])} after a pass. The intervals assume "
            "independent trials. Look for shared state, a cache or a rate limit.",
        )
    if found.carry_over:
        firsts = np.unique(conditions, return_index=True)[1]
        yield Notice(
            "carry_over",
            f"A case's first trial differs from its repeats: {_share(failures[firsts])} first "
            f"trials failed, against {_share(np.delete(failures, firsts))} later ones. Check "
            "that the reset clears everything, and that no cache answers the repeats.",
        )


def _share(failures: Any) -> str:
    failed, trials = int(failures.sum()), len(failures)
    return f"{failed:,} of {trials:,} ({percent(failed / trials if trials else None)})"
