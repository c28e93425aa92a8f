"""Each condition's mean cost, tokens, duration and scores, which runs are compared by."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from failrate.jsondata import Json, JsonObject, mapping
from failrate.records import Record
from failrate.stats.means import Moments

USED = ("cost", "tokens", "duration")
"""The quantities that `gate.max_increase` can limit."""

SCORE = "score:"
"""What the name of a check's score begins with. The check's name follows."""

SAVED = "means"
"""The key of a baseline file that holds these, and of the records that are rebuilt from one."""

LARGEST = 1e100  # So that no sum of squares overflows.


def amount(value: Json) -> float | None:
    """A usable quantity. Anything else is unknown, which is not the same as zero."""
    kind = type(value)
    return value if (kind is float or kind is int) and 0 <= value < LARGEST else None


def tokens_of(usage: JsonObject) -> float | None:
    sent, written = amount(usage.get("input_tokens")), amount(usage.get("output_tokens"))
    if sent is None and written is None:
        return amount(usage.get("total_tokens"))
    return (sent or 0) + (written or 0)


def scores_of(record: Record) -> dict[str, float]:
    """A trial's scores, by the name of the check. Checks of one name give their mean."""
    found: dict[str, list[float]] = {}
    for check in record.checks:
        if type(score := check.get("score")) in (float, int) and abs(score or 0) < LARGEST:
            found.setdefault(str(check.get("name") or "score"), []).append(score or 0)
    return {name: sum(each) / len(each) for name, each in found.items()} if found else {}


class Values:
    """The running mean and spread of one quantity in one condition."""

    __slots__ = ("crashes", "mean", "squares", "trials")

    def __init__(self) -> None:
        self.trials = self.crashes = 0
        self.mean = self.squares = 0.0

    def add(self, trials: int, mean: float, sd: float, crashes: int) -> None:
        """Add some trials, of which `crashes` crashed."""
        total, gap = self.trials + trials, mean - self.mean
        self.squares += sd * sd * (trials - 1) + gap * gap * self.trials * trials / total
        self.mean += gap * (trials / total)
        self.trials = total
        self.crashes += crashes

    @property
    def moments(self) -> Moments:
        """Rounded as in a baseline file, so that a run and its file give the same figures."""
        sd = math.sqrt(self.squares / max(1, self.trials - 1))
        return Moments(self.trials, float(f"{self.mean:.7g}"), float(f"{sd:.3g}"))


class Amounts:
    """Collects the quantities of a source's valid trials, failed ones included."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, Values]] = defaultdict(lambda: defaultdict(Values))
        """By quantity, then by condition id."""
        self._crashes: Counter[str] = Counter()

    def add(self, record: Record) -> None:
        if record["status"] != "valid":
            return
        condition, values, execution = record["condition_id"], self.values, record.execution
        if crashed := bool(execution.get("error")) and record.crashed:
            self._crashes[condition] += 1
        if (seconds := amount(execution.get("duration_s"))) is not None:
            values["duration"][condition].add(1, seconds, 0, crashed)
        if usage := execution.get("usage"):
            usage = mapping(usage)
            for name, value in (("cost", amount(usage.get("cost"))), ("tokens", tokens_of(usage))):
                if value is not None:
                    values[name][condition].add(1, value, 0, crashed)
        for name, score in scores_of(record).items():
            values[SCORE + name][condition].add(1, score, 0, crashed)
        if SAVED in record:
            for name, saved in record[SAVED].items():
                values[name][condition].add(*saved)

    def of(self, name: str) -> dict[str, Values]:
        return dict(self.values.get(name, {}))

    @property
    def scores(self) -> list[str]:
        return sorted(name for name in self.values if name.startswith(SCORE))

    def crashes_without(self, name: str, condition: str) -> int:
        """The trials that crashed before they gave this quantity."""
        found = self.values.get(name, {}).get(condition)
        return max(0, self._crashes[condition] - (found.crashes if found else 0))

    def to_save(self) -> Iterator[tuple[str, JsonObject]]:
        """Each quantity's trials, mean, standard deviation and any crashes, by condition."""
        for name in [*(name for name in USED if name in self.values), *self.scores]:
            rows = sorted(self.values[name].items())
            yield name, {key: [*v.moments, *filter(None, [v.crashes])] for key, v in rows}
