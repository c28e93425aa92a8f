"""The warnings about how a run went, which follow its counts into a gate or an export."""

from __future__ import annotations

from collections.abc import Sequence

from failrate.analysis.comparability import OrderCollector
from failrate.analysis.completeness import unmeasured_notices
from failrate.analysis.counts import Collector, Counts, count_trials
from failrate.analysis.reuse import ReuseCollector
from failrate.analysis.system_changes import SystemChangeCollector
from failrate.records import Notice, Source


class RunWarnings:
    """Give `collectors` to the pass over the source, and then ask for `notices`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._changes, self._order = SystemChangeCollector(), OrderCollector()
        self.collectors: list[Collector] = [self._changes, self._order] if source.ordered else []
        self.reuse = ReuseCollector() if "reuse" in source.manifest else None
        self.collectors += [self.reuse] if self.reuse else []

    def notices(self, tallies: Sequence[Counts]) -> list[Notice]:
        return [
            *unmeasured_notices(self._source, tallies),
            *self._source.notices,
            *self._changes.notices(),
            *(self._order.notices(tallies) if self._source.ordered else ()),
            *(self.reuse.notices() if self.reuse else ()),
        ]


def run_warnings(source: Source) -> list[Notice]:
    warnings = RunWarnings(source)
    return warnings.notices(list(count_trials(source, warnings.collectors).values()))
