"""How many of a run's model calls were answered from a baseline's recordings."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.analysis.shapes.summary import ReuseJson
from failrate.jsondata import mapping
from failrate.records import Notice, Record
from failrate.text import plural


class ReuseCollector:
    def __init__(self) -> None:
        self.calls: ReuseJson = {"replayed": 0, "live": 0}

    def add(self, record: Record) -> None:
        tally = mapping(record.execution.get("replay"))
        self.calls["replayed"] += tally.get("replayed") or 0
        self.calls["live"] += tally.get("live") or 0

    def notices(self) -> Iterator[Notice]:
        replayed, live = self.calls["replayed"], self.calls["live"]
        yield Notice(
            "reused",
            f"{replayed:,} of {plural(replayed + live, 'model call')} were replayed from the "
            f"baseline, and {live:,} went to the model. A replayed reply can't show a change in "
            "the model itself, so run without --reuse now and then.",
        )
