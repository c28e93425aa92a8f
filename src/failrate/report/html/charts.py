"""Plots with two axes: curves with bands, and stacked columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from failrate.report.html.markup import Content, Html, tag
from failrate.report.html.strips import place

_GAP = 0.16
"""The part of each column's room that is left empty."""


class Point(NamedTuple):
    """All three are shares of the plot's width or height."""

    x: float
    y: float
    band: Sequence[float]


class Column(NamedTuple):
    title: str
    parts: Sequence[tuple[str, float]]
    """From the bottom: a kind of outcome, and its share of the plot's height."""


def chart(
    description: str, marks: Content, heights: Sequence[str], ticks: Iterable[tuple[float, str]]
) -> Html:
    """`heights` label evenly spaced lines from the bottom; `ticks` lie along the bottom."""
    rules = []
    for step, words in enumerate(heights):
        y = place(1 - step / (len(heights) - 1))
        rules.append(tag("line.track", x1=0, x2="100%", y1=y, y2=y))
        rules.append(tag("text.height", words, x=-8, y=y, dy=4))
    labels = [tag("text", words, x=place(x), y="100%", dy=19) for x, words in ticks]
    svg = tag(
        "svg", rules, marks, labels, width="100%", height=170, role="img", aria_label=description
    )
    return tag("div.chart", svg)


def curve(kind: str, points: Sequence[Point]) -> Html:
    """The line and its band are stretched with the plot; the dots are not."""
    outline = [(p.x, p.band[1]) for p in points] + [(p.x, p.band[0]) for p in reversed(points)]
    stretched = tag(
        "svg",
        tag("polygon", points=_path(outline)),
        tag("polyline", points=_path((p.x, p.y) for p in points)),
        viewBox="0 0 100 100",
        preserveAspectRatio="none",
    )
    dots = [tag("circle", cx=place(p.x), cy=place(1 - p.y), r=3.5) for p in points]
    return tag(f"g.curve.{kind}", stretched, dots)


def columns(stacks: Sequence[Column]) -> Iterator[Html]:
    room = 1 / len(stacks)
    for index, column in enumerate(stacks):
        x, width, top, parts = place((index + _GAP / 2) * room), place(room * (1 - _GAP)), 0.0, []
        for kind, height in column.parts:
            if height:
                top += height
                parts.append(
                    tag(f"rect.{kind}", x=x, y=place(1 - top), width=width, height=place(height))
                )
        yield tag("g.column", tag("title", column.title), parts)


def legend(*entries: tuple[str, str]) -> Html:
    """Each entry is a kind of mark and what it means."""
    return tag("p.legend", [tag("span", tag(f"i.key.{kind}"), words) for kind, words in entries])


def _path(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x * 100:.2f},{(1 - y) * 100:.2f}" for x, y in points)
