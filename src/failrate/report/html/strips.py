"""Plots one line high: a value with its range, a bar, and a move between two values.

Places are given in percent, so that a plot fills any width while its marks keep their size.
Each stands beside the same figures in words, so screen readers skip it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from failrate.report.html.data.histograms import round_up
from failrate.report.html.markup import Content, Html, tag
from failrate.text import percent


def place(share: float) -> str:
    return f"{max(0.0, min(share, 1.0)) * 100:.2f}%"


@dataclass(frozen=True)
class Scale:
    """One axis, shared by strips that are to be compared."""

    low: float = 0.0
    high: float = 1.0
    words: Callable[[float], str] = percent

    @classmethod
    def fitting(cls, intervals: Iterable[Sequence[float] | None]) -> Scale:
        """From 0% to just past the highest of these rates."""
        highest = max((max(interval) for interval in intervals if interval), default=0)
        return cls(0, 1 if highest > 0.6 or highest <= 0 else round_up(highest))

    def axis(self) -> Html:
        ticks = (self.low, (self.low + self.high) / 2, self.high)
        return tag("div.axis", [tag("span", self.words(t)) for t in ticks], aria_hidden="true")

    def range(self, estimate: float | None, interval: Sequence[float] | None) -> Html | None:
        if estimate is None:
            return None
        band = self._line("band", interval[0], interval[1]) if interval else None
        return self._strip(band, tag("circle.dot", cx=self._at(estimate), cy=10, r=4.5))

    def bar(self, value: float) -> Html:
        width = place(max(value / self.high, 0.005))
        return _svg(tag("rect.bar", x=0, y=5, width=width, height=10, rx=2))

    def move(self, before: float, after: float) -> Html:
        """From a ring to a dot. More failures are worse."""
        way = "worse" if after > before else "better"
        return self._strip(
            self._line(f"move.{way}", before, after),
            tag("circle.ring", cx=self._at(before), cy=10, r=4.5),
            tag(f"circle.dot.{way}", cx=self._at(after), cy=10, r=4.5),
        )

    def _at(self, value: float) -> str:
        return place((value - self.low) / (self.high - self.low))

    def _line(self, kind: str, start: float, end: float) -> Html:
        return tag(f"line.{kind}", x1=self._at(start), x2=self._at(end), y1=10, y2=10)

    def _strip(self, *marks: Content) -> Html:
        ticks = [tag("line.tick", x1=x, x2=x, y1=5, y2=15) for x in ("0%", "50%", "100%")]
        return _svg(self._line("track", self.low, self.high), ticks, marks)


def _svg(*marks: Content) -> Html:
    return tag("svg.strip", marks, height=20, width="100%", aria_hidden="true")
