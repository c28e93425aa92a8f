"""Score the battery from its records."""

from __future__ import annotations

from collections import Counter
from statistics import fmean

from failrate.analysis.counts import Counts, count_trials
from failrate.analysis.shapes.probe import Decoding, DimensionScore, ProbeRow
from failrate.probes.battery import DIMENSIONS
from failrate.records import Notice, Record, Source
from failrate.stats.scores import pass_hat_k
from failrate.text import clip, listing, plural


class Tallies:
    """The figures of a battery's run. They mean nothing while any slot is `unfilled`."""

    def __init__(self, source: Source) -> None:
        self._cases = source.cases
        self._reasons: dict[str, str | None] = {}
        self._errors: Counter[str] = Counter()
        self._first_error = ""
        self._cut = 0
        self._unpinned: dict[str, str] = {}
        self.why_invalid: str | None = None
        self._counts = list(count_trials(source, [self]).values())
        self.unfilled = sum(tally.unfilled for tally in self._counts)
        self.repeats = min(tally.valid for tally in self._counts)

    def add(self, record: Record) -> None:
        if not record.valid:
            self.why_invalid = record.reason
            return
        self._unpinned.update(record.execution["observed"].get("unpinned", {}))
        if record.execution["error"]:
            self._errors[record.case_id] += 1
            self._first_error = self._first_error or clip(record.reason or "", 200)
        else:
            self._cut += record.evidence["output"]["cut"]
        if record.failed:
            reason = record.checks[0]["reason"] if record.checks else record.reason
            self._reasons.setdefault(record.case_id, reason)

    def dimensions(self) -> dict[str, DimensionScore]:
        return {
            name: self._dimension([item for item in self._counts if self._tags(item)[0] == name])
            for name in DIMENSIONS
        }

    def _dimension(self, counts: list[Counts]) -> DimensionScore:
        """The interval is over the probes' shares of passes, so repeats can't narrow it."""
        pairs = [(tally.passed, tally.valid) for tally in counts]
        return {
            "passed": sum(passed for passed, _ in pairs),
            "attempted": sum(valid for _, valid in pairs),
            "errors": sum(self._errors[tally.id] for tally in counts),
            "probes": len(pairs),
            "score": fmean(passed / valid for passed, valid in pairs),
            "interval": list(pass_hat_k(pairs).similar_cases or ()),
        }

    def probes(self) -> list[ProbeRow]:
        return [
            {
                "id": tally.id,
                "dimension": self._tags(tally)[0],
                "level": self._tags(tally)[1],
                "passed": tally.passed,
                "attempted": tally.valid,
                "reason": self._reasons.get(tally.id),
            }
            for tally in self._counts
        ]

    def decoding(self) -> Decoding:
        settings = [
            f"{name} not set ({self._unpinned[name]})" if name in self._unpinned else pinned
            for name, pinned in (("temperature", "temperature 0"), ("seed", "a fixed seed"))
        ]
        state = ("pinned", "partly pinned", "not pinned")[len(self._unpinned)]
        return {
            "pinned": not self._unpinned,
            "unpinned": sorted(self._unpinned),
            "description": f"{state}: {', '.join(settings)}",
        }

    def notices(self) -> list[Notice]:
        notices = []
        if errors := self._errors.total():
            message = f"{plural(errors, 'call')} failed with an error. The first: "
            notices.append(Notice("errors", message + self._first_error))
        if self._cut:
            message = (
                f"{plural(self._cut, 'reply', 'replies')} failed at the token limit, which is "
                "ample for a right answer. If the model reasons at length, raise --max-tokens."
            )
            notices.append(Notice("token_limit", message))
        if flaky := [tally.id for tally in self._counts if 0 < tally.failed < tally.valid]:
            message = f"Repeats of the same request disagreed on {listing(flaky, 3)}."
            notices.append(Notice("flaky_probes", message))
        return notices

    def _tags(self, tally: Counts) -> list[str]:
        return list(self._cases[tally.id]["tags"])
